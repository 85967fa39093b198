// With system SVM a kernel takes memory from malloc.
// racy: missing-dependency
// fixed: clean
// beyond-pocl: system SVM
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_device_svm_capabilities svm = 0;
    clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
    if (!(svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)) skip("no system SVM");
    cl_command_queue a = in_order(s), b = in_order(s);
    cl_kernel add = kernel_from(s, "kernel void add(global int *p) { p[get_global_id(0)] += 1; }", "add");
    int *memory = calloc(256, sizeof(int));
    size_t n = 256;
    OK(clSetKernelArgSVMPointer(add, 0, memory));
    OK(clEnqueueNDRangeKernel(a, add, 1, NULL, &n, NULL, 0, NULL, NULL)); // here: racy
    if (is_variant(argc, argv, "fixed")) OK(clFinish(a));
    OK(clEnqueueNDRangeKernel(b, add, 1, NULL, &n, NULL, 0, NULL, NULL)); // here: racy
    OK(clFinish(a));
    OK(clFinish(b));
}
