// A fill and a kernel are recorded once and run twice, and then another queue reads the result.
// in_order: clean
// sync_point: clean
// no_sync_point: missing-dependency
// read_does_not_wait: missing-dependency
// argument_changed_later: clean
#include "extension.h"

#define SYNC cl_uint, const cl_uint *, cl_uint *, void *
#define FILL cl_mem, const void *, size_t, size_t, size_t, SYNC

int main(int argc, char **argv) {
    Setup s = setup();
    int takes_properties = require(s, "cl_khr_command_buffer") >= CL_MAKE_VERSION(0, 9, 5);
    FETCH(s, void *, clCreateCommandBufferKHR, cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *);
    FETCH(s, cl_int, clCommandFillBufferKHR, void *, cl_command_queue, const cl_ulong *, FILL);
    cl_int (CL_API_CALL * old_fill)(void *, cl_command_queue, FILL) = fetch(s, "clCommandFillBufferKHR");
    FETCH(s, cl_int, clCommandNDRangeKernelKHR, void *, cl_command_queue, const cl_ulong *, cl_kernel, cl_uint,
          const size_t *, const size_t *, const size_t *, SYNC);
    FETCH(s, cl_int, clFinalizeCommandBufferKHR, void *);
    FETCH(s, cl_int, clEnqueueCommandBufferKHR, cl_uint, cl_command_queue *, void *, WAITS);
    FETCH(s, cl_int, clReleaseCommandBufferKHR, void *);

    cl_uint points = is_variant(argc, argv, "sync_point"), filled;
    cl_command_queue queue = points || is_variant(argc, argv, "no_sync_point") ? out_of_order(s) : in_order(s);
    cl_command_queue reader = in_order(s);
    cl_kernel kernel = kernel_from(s, "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }", "twice");
    cl_int status, three = 3, result[64];
    cl_mem buffer = clCreateBuffer(s.context, CL_MEM_READ_WRITE, sizeof result, NULL, NULL);
    cl_mem other = zeroed(s, CL_MEM_READ_WRITE, sizeof result);
    void *commands = clCreateCommandBufferKHR(1, &queue, NULL, &status);
    if (status) skip("no command buffer for this kind of queue");

    size_t n = 64;
    OK(takes_properties ? clCommandFillBufferKHR(commands, NULL, NULL, buffer, &three, 4, 0, sizeof result, 0, NULL, &filled, NULL) : old_fill(commands, NULL, buffer, &three, 4, 0, sizeof result, 0, NULL, &filled, NULL)); // here: no_sync_point
    SET_ARG(kernel, 0, buffer);
    OK(clCommandNDRangeKernelKHR(commands, NULL, NULL, kernel, 1, NULL, &n, NULL, points, points ? &filled : NULL, NULL, NULL)); // here
    OK(clFinalizeCommandBufferKHR(commands));
    if (is_variant(argc, argv, "argument_changed_later")) {
        SET_ARG(kernel, 0, other);
        OK(clEnqueueFillBuffer(reader, other, &three, 4, 0, sizeof result, 0, NULL, NULL));
    }

    cl_event done;
    for (int run = 0; run < 2; run++) {
        OK(clFinish(queue));
        OK(clEnqueueCommandBufferKHR(run, run ? &queue : NULL, commands, 0, NULL, run ? &done : NULL)); // here
    }
    OK(clFlush(queue));
    cl_uint waits = !is_variant(argc, argv, "read_does_not_wait");
    OK(clEnqueueReadBuffer(reader, buffer, CL_TRUE, 0, sizeof result, result, waits, waits ? &done : NULL, NULL)); // here: read_does_not_wait
    OK(clFinish(queue));
    OK(clReleaseCommandBufferKHR(commands));
    return is_variant(argc, argv, "in_order") && result[63] != 6;
}
