// SVM_PTRS and USM_PTRS_INTEL are two lists: setting one leaves the other.
// svm_only: missing-dependency
// both: missing-dependency
// beyond-pocl: cl_intel_unified_shared_memory
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    void *(*host_alloc)(cl_context, const cl_ulong *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
    if (!host_alloc) skip("no USM");
    cl_command_queue a = in_order(s), b = in_order(s);
    cl_kernel poke = kernel_from(s, "typedef struct { global int *p; } Box;\n"
                                    "kernel void poke(global Box *box) { box->p[0] = 1; }", "poke");
    int *target = clSVMAlloc(s.context, CL_MEM_READ_WRITE, 64, 0), zero = 0;
    void *other = host_alloc(s.context, NULL, 64, 0, NULL);
    cl_mem box = clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, sizeof target, &target, NULL);
    SET_ARG(poke, 0, box);
    OK(clSetKernelExecInfo(poke, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof target, &target));
    if (is_variant(argc, argv, "both")) OK(clSetKernelExecInfo(poke, 0x4203, sizeof other, &other));
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(a, poke, 1, NULL, &one, NULL, 0, NULL, NULL)); // here
    OK(clEnqueueSVMMemFill(b, target, &zero, sizeof zero, 64, 0, NULL, NULL)); // here
    OK(clFinish(a));
    OK(clFinish(b));
}
