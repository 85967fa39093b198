// Only a semaphore orders one queue's upload before another's download.
// signalled_after: clean
// signalled_before: missing-dependency
// used_again: clean
// second_signal_early: missing-dependency
// beyond-pocl: cl_khr_semaphore
#include "extension.h"

enum { SEMAPHORE_TYPE = 0x203D, BINARY = 1 };

int main(int argc, char **argv) {
    Setup s = setup();
    require(s, "cl_khr_semaphore");
    FETCH(s, void *, clCreateSemaphoreWithPropertiesKHR, cl_context, const cl_ulong *, cl_int *);
    FETCH(s, cl_int, clEnqueueSignalSemaphoresKHR, cl_command_queue, cl_uint, void *const *, const cl_ulong *, WAITS);
    FETCH(s, cl_int, clEnqueueWaitSemaphoresKHR, cl_command_queue, cl_uint, void *const *, const cl_ulong *, WAITS);
    FETCH(s, cl_int, clReleaseSemaphoreKHR, void *);
    cl_command_queue up = in_order(s), down = in_order(s);
    cl_int status, data[16] = {0}, result[16];
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, sizeof data);
    void *semaphore = clCreateSemaphoreWithPropertiesKHR(s.context, (cl_ulong[]){SEMAPHORE_TYPE, BINARY, 0}, &status);
    if (status) skip("a semaphore must come from another API");

    int rounds = is_variant(argc, argv, "used_again") || is_variant(argc, argv, "second_signal_early") ? 2 : 1;
    for (int round = 0; round < rounds; round++) {
        int is_early = is_variant(argc, argv, round ? "second_signal_early" : "signalled_before");
        if (is_early) OK(clEnqueueSignalSemaphoresKHR(up, 1, &semaphore, NULL, 0, NULL, NULL));
        OK(clEnqueueWriteBuffer(up, buffer, CL_FALSE, 0, sizeof data, data, 0, NULL, NULL)); // here
        if (!is_early) OK(clEnqueueSignalSemaphoresKHR(up, 1, &semaphore, NULL, 0, NULL, NULL));
        OK(clFlush(up));
        OK(clEnqueueWaitSemaphoresKHR(down, 1, &semaphore, NULL, 0, NULL, NULL));
        OK(clEnqueueReadBuffer(down, buffer, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL)); // here
    }
    OK(clFinish(up));
    OK(clReleaseSemaphoreKHR(semaphore));
}
