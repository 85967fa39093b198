// Three programs with a known stall, each with its real fix, to hold the estimates against.
//
//   cc -O2 -g -pthread stalls.c -o stalls -lOpenCL
//   stalls waits|transfers|lazy [fixed]
//
// waits      finishes the queue after each kernel, and then plans the next; the fix only flushes
// transfers  uploads, computes and downloads in turn; the fix has two sets of buffers and three queues
// lazy       saves a result after enqueuing the next, which Oclgrind does not start; the fix saves on a thread
//
// The last line is the loop's time in nanoseconds.
#include <pthread.h>
#include <time.h>

#include "case.h"

static const char *SOURCE = "kernel void churn(global const uint *in, global uint *out, int rounds) {\n"
                            "  uint x = in[get_global_id(0)];\n"
                            "  for (int i = 0; i < rounds; i++) x = (x ^ x >> 15) * 1664525u + 1013904223u;\n"
                            "  out[get_global_id(0)] = x;\n"
                            "}";
enum { STEPS = 40 };

static Setup s;
static cl_kernel churn;
static size_t items;
static int rounds;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// It sleeps, so that it takes no core from a device that is the CPU.
static void *host_work(void *microseconds) {
    usleep((size_t)microseconds);
    return NULL;
}

static void launch(cl_command_queue queue, cl_mem in, cl_mem out, cl_uint count, cl_event *waits, cl_event *event) {
    SET_ARG(churn, 0, in);
    SET_ARG(churn, 1, out);
    SET_ARG(churn, 2, rounds);
    OK(clEnqueueNDRangeKernel(queue, churn, 1, NULL, &items, NULL, count, waits, event));
}

static cl_uint *pinned(cl_command_queue queue, size_t bytes) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(s.context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &status);
    OK(status);
    void *memory = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &status);
    OK(status);
    return memset(memory, 0, bytes);
}

int main(int argc, char **argv) {
    s = setup();
    cl_device_type type;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    int is_fixed = argc > 2, is_gpu = type == CL_DEVICE_TYPE_GPU;
    int is_lazy = is_variant(argc, argv, "lazy"), is_streaming = is_variant(argc, argv, "transfers");
    items = is_lazy ? 64 : is_gpu ? 1 << 25 : is_streaming ? 1 << 21 : 1 << 14;
    rounds = is_lazy || is_gpu ? 600 : is_streaming ? 4 : 1000;
    size_t bytes = items * sizeof(cl_uint);
    cl_command_queue queue = in_order(s), up = in_order(s), down = in_order(s);
    churn = kernel_from(s, SOURCE, "churn");
    cl_mem in[2], out[2];
    cl_uint *source = pinned(queue, bytes), *results[2], first;
    for (int i = 0; i < 2; i++) {
        in[i] = zeroed(s, CL_MEM_READ_WRITE, bytes);
        out[i] = zeroed(s, CL_MEM_READ_WRITE, bytes);
        results[i] = pinned(queue, bytes);
        launch(queue, in[i], out[i], 0, NULL, NULL);
        OK(clEnqueueReadBuffer(queue, out[i], CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    }

    cl_event sent[STEPS], computed[STEPS], fetched[STEPS];
    long long start = now();
    for (int step = 0; step < STEPS; step++) {
        int i = step % 2;
        if (is_streaming && is_fixed) {
            int is_reused = step >= 2;
            OK(clEnqueueWriteBuffer(up, in[i], CL_FALSE, 0, bytes, source, is_reused,
                                    is_reused ? &computed[step - 2] : NULL, &sent[step]));
            cl_event waits[] = {sent[step], is_reused ? fetched[step - 2] : NULL};
            launch(queue, in[i], out[i], 1 + is_reused, waits, &computed[step]);
            OK(clEnqueueReadBuffer(down, out[i], CL_FALSE, 0, bytes, results[i], 1, &computed[step], &fetched[step]));
            OK(clFlush(up) | clFlush(queue) | clFlush(down));
        } else if (is_streaming) {
            OK(clEnqueueWriteBuffer(queue, in[0], CL_TRUE, 0, bytes, source, 0, NULL, NULL));
            launch(queue, in[0], out[0], 0, NULL, NULL);
            OK(clEnqueueReadBuffer(queue, out[0], CL_TRUE, 0, bytes, results[0], 0, NULL, NULL));
        } else if (is_lazy) {
            pthread_t saver;
            if (is_fixed) pthread_create(&saver, NULL, host_work, (void *)20000);
            launch(queue, in[0], out[0], 0, NULL, NULL);
            if (!is_fixed) host_work((void *)20000);
            OK(clEnqueueReadBuffer(queue, out[0], CL_TRUE, 0, bytes, results[0], 0, NULL, NULL));
            if (is_fixed) pthread_join(saver, NULL);
        } else {
            launch(queue, in[0], out[0], 0, NULL, NULL);
            OK(is_fixed ? clFlush(queue) : clFinish(queue));
            host_work((void *)(size_t)(is_gpu ? 1500 : 8000));
        }
    }
    OK(clFinish(down));
    OK(clEnqueueReadBuffer(queue, out[0], CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    printf("%lld\n", now() - start);
}
