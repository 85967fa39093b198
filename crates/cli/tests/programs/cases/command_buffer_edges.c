// What a command buffer needs alive, and which queues it runs on.
// argument_released: use-after-release api-error?
// svm_freed: use-after-release api-error?
// two_queues: clean
// two_queues_finished: clean
// beyond-pocl: command buffers of several queues
#include "case.h"

#define FETCH(name) cl_int (*name)() = clGetExtensionFunctionAddressForPlatform(platform, #name "KHR")

int main(int argc, char **argv) {
    Setup s = setup();
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    void *(*create)(cl_uint, cl_command_queue *, void *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
    if (!create) skip("no command buffers");
    FETCH(clCommandNDRangeKernel); FETCH(clFinalizeCommandBuffer); FETCH(clEnqueueCommandBuffer);
    int has_two = argv[1][0] == 't', zero = 0;
    cl_command_queue queues[2] = {in_order(s), in_order(s)};
    cl_int status;
    void *commands = create(1 + has_two, queues, NULL, &status);
    if (status) skip("no command buffers of several queues");
    // A real store to freed memory would corrupt the heap, and could crash either run.
    const char *source = is_variant(argc, argv, "svm_freed") ? "kernel void set(global int *p) { if (p[get_global_id(0)] == 12345) p[get_global_id(0)] = 1; }"
                                                             : "kernel void set(global int *p) { p[get_global_id(0)] = 1; }";
    cl_kernel set = kernel_from(s, source, "set");
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 1024);
    void *svm = clSVMAlloc(s.context, CL_MEM_READ_WRITE, 1024, 0);
    if (is_variant(argc, argv, "svm_freed")) OK(clSetKernelArgSVMPointer(set, 0, svm)); else SET_ARG(set, 0, buffer);
    size_t n = 256;
    OK(clCommandNDRangeKernel(commands, has_two ? queues[1] : NULL, NULL, set, 1, NULL, &n, NULL, 0, NULL, NULL, NULL));
    OK(clFinalizeCommandBuffer(commands));
    if (is_variant(argc, argv, "argument_released")) OK(clReleaseMemObject(buffer)); // here: argument_released
    if (is_variant(argc, argv, "svm_freed")) clSVMFree(s.context, svm); // here: svm_freed
    if (is_variant(argc, argv, "two_queues")) OK(clEnqueueFillBuffer(queues[1], buffer, &zero, 4, 0, 1024, 0, NULL, NULL));
    OK(clEnqueueCommandBuffer(0, NULL, commands, 0, NULL, NULL)); // here
    OK(clFinish(queues[1]));
    int result[256];
    if (is_variant(argc, argv, "two_queues_finished"))
        OK(clEnqueueReadBuffer(queues[1], buffer, CL_TRUE, 0, 1024, result, 0, NULL, NULL));
    OK(clFinish(queues[0]));
}
