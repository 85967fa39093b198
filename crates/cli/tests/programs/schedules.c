// Races for `confirm` to try, and commands for --serialize to wait for. The first argument picks one.
#include <signal.h>
#include <time.h>

#include "unseen_wait.h"

#define IS(name) is_variant(argc, argv, name)

static void fill(cl_command_queue queue, cl_mem buffer, int value, cl_event gate) {
    OK(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, 64, !!gate, gate ? &gate : NULL, NULL));
}

static int read_back(cl_command_queue queue, cl_mem buffer) {
    int words[16];
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    return words[0];
}

static void CL_CALLBACK crash(void *arguments) { raise(SIGKILL); }

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue a = in_order(s), b = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64), other = zeroed(s, CL_MEM_READ_WRITE, 64);
    int seen = 0, two = 2;

    if (IS("equal") || IS("unequal") || IS("random") || IS("both")) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        fill(a, buffer, IS("random") ? now.tv_nsec : IS("unequal") ? 1 : 2, NULL);
        OK(clEnqueueFillBuffer(b, buffer, IS("random") ? (int *)&now.tv_nsec : &two, sizeof two, 0, 64, 0, NULL, NULL));
        OK(clFinish(a) | clFinish(b));
        read_back(a, buffer);
    }
    if (IS("both")) {
        OK(clEnqueueFillBuffer(a, other, &two, sizeof two, 0, 64, 0, NULL, NULL));
        read_back(b, other);
    } else if (IS("status")) {
        // The host looks at its own memory, and reads nothing back.
        static _Alignas(4096) int words[16];
        cl_mem borrowed = clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, sizeof words, words, NULL);
        fill(a, borrowed, 1, NULL);
        OK(clEnqueueFillBuffer(b, borrowed, &two, sizeof two, 0, 64, 0, NULL, NULL));
        OK(clFinish(a) | clFinish(b));
        return words[0] != 2;
    } else if (IS("spins")) {
        cl_event filled;
        cl_command_queue timed = queue_on(s, s.device, CL_QUEUE_PROFILING_ENABLE);
        OK(clEnqueueFillBuffer(timed, buffer, &two, sizeof two, 0, 64, 0, NULL, &filled));
        OK(clFlush(timed));
        wait_unseen(filled);
        read_back(b, buffer);
    } else if (IS("gated")) {
        cl_event gate = clCreateUserEvent(s.context, NULL);
        fill(a, buffer, 1, gate);
        fill(a, buffer, 2, NULL);
        fill(b, other, 3, NULL);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        seen = read_back(a, buffer);
    } else if (IS("slow")) {
        cl_kernel slow = kernel_from(s,
                                     "kernel void slow(global uint *out) { uint x = 1;"
                                     "  for (int i = 0; i < 1 << 26; i++) x = x * x + i; out[0] = x | 1; }",
                                     "slow");
        SET_ARG(slow, 0, buffer);
        OK(clEnqueueTask(a, slow, 0, NULL, NULL));
        seen = read_back(b, buffer) != 0;
    } else if (IS("crash")) {
        fill(a, buffer, 1, NULL);
        OK(clEnqueueNativeKernel(a, crash, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
        for (int i = 0; i < 10; i++) fill(a, buffer, i, NULL);
    }
    OK(clFinish(a) | clFinish(b));
    printf("%d\n", seen);
}
