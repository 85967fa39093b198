// PoCL compiles each kernel at its first launch. That gap is not the wait's fault: with clFlush in place of
// clFinish the run takes as long.
// finish: clean !needless-wait
// flush: clean !needless-wait
// env: POCL_KERNEL_CACHE=0
#include "case.h"

enum { STAGES = 5 };

int main(int argc, char **argv) {
    size_t items = 64;
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    cl_mem data = zeroed(s, CL_MEM_READ_WRITE, items * sizeof(float));
    cl_kernel stages[STAGES];
    for (int i = 0; i < STAGES; i++) {
        char source[200];
        snprintf(source, sizeof source, "kernel void stage(global float *a) { a[get_global_id(0)] += sin(a[get_global_id(0)] + %d); }", i);
        stages[i] = kernel_from(s, source, "stage");
        SET_ARG(stages[i], 0, data);
    }
    for (int i = 0; i < STAGES; i++) {
        OK(clEnqueueNDRangeKernel(queue, stages[i], 1, NULL, &items, NULL, 0, NULL, NULL));
        OK(is_variant(argc, argv, "flush") ? clFlush(queue) : clFinish(queue));
    }
    float result[64];
    OK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
}
