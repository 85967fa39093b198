// With cl_intel_exec_by_local_thread, an enqueue on such a queue runs the command before it returns.
// local: clean
// beyond-pocl: cl_intel_exec_by_local_thread
#include "case.h"

int main(void) {
    Setup s = setup();
    char extensions[8192] = "";
    clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL);
    if (!strstr(extensions, "cl_intel_exec_by_local_thread")) skip("no cl_intel_exec_by_local_thread");
    cl_int status;
    cl_command_queue a = clCreateCommandQueue(s.context, s.device, 1ull << 31, &status), b = in_order(s);
    OK(status);
    cl_kernel set = kernel_from(s, "kernel void set(global int *p) { p[get_global_id(0)] = 1; }", "set");
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 1024);
    SET_ARG(set, 0, buffer);
    size_t n = 256;
    int result[256];
    OK(clEnqueueNDRangeKernel(a, set, 1, NULL, &n, NULL, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(b, buffer, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
    printf("%d\n", result[255]);
}
