// A kernel fills device USM, which a second queue copies out. USM is not reference-counted, and has no maps.
// ordered: clean
// no_wait_list: missing-dependency
// other_half: clean
// freed_early: free-while-in-use
// blocking_free: clean
// beyond-pocl: cl_intel_unified_shared_memory
#include "extension.h"

enum { N = 16 };

int main(int argc, char **argv) {
    Setup s = setup();
    require(s, "cl_intel_unified_shared_memory");
    FETCH(s, void *, clDeviceMemAllocINTEL, cl_context, cl_device_id, const cl_ulong *, size_t, cl_uint, cl_int *);
    FETCH(s, cl_int, clMemFreeINTEL, cl_context, void *);
    FETCH(s, cl_int, clMemBlockingFreeINTEL, cl_context, void *);
    FETCH(s, cl_int, clSetKernelArgMemPointerINTEL, cl_kernel, cl_uint, const void *);
    FETCH(s, cl_int, clEnqueueMemcpyINTEL, cl_command_queue, cl_bool, void *, const void *, size_t, WAITS);
    cl_command_queue compute = in_order(s), copy = in_order(s);
    cl_kernel kernel = kernel_from(s, "kernel void fill(global int *out, int value) { out[get_global_id(0)] = value; }", "fill");
    cl_int status, value = 7, result[N];
    int *memory = clDeviceMemAllocINTEL(s.context, s.device, NULL, 2 * sizeof result, 0, &status);
    OK(status);

    size_t n = N;
    cl_event filled;
    OK(clSetKernelArgMemPointerINTEL(kernel, 0, is_variant(argc, argv, "other_half") ? memory + N : memory));
    SET_ARG(kernel, 1, value);
    OK(clEnqueueNDRangeKernel(compute, kernel, 1, NULL, &n, NULL, 0, NULL, &filled)); // here
    OK(clFlush(compute));
    if (is_variant(argc, argv, "freed_early")) {
        sleep(1); // The kernel has ended by now, but the program does not know that.
        OK(clMemFreeINTEL(s.context, memory)); // here: freed_early
    } else if (is_variant(argc, argv, "blocking_free")) {
        sleep(1);
        OK(clMemBlockingFreeINTEL(s.context, memory));
    } else {
        cl_uint waits = is_variant(argc, argv, "ordered");
        OK(clEnqueueMemcpyINTEL(copy, CL_TRUE, result, memory, sizeof result, waits, waits ? &filled : NULL, NULL)); // here: no_wait_list
    }
    OK(clFinish(compute));
}
