// Prints the sum of its kernels' times, as it reads them from its own profiling events.
#include "case.h"

static const char *SOURCE =
    "kernel void scale(global const int *in, global int *out, constant int *table, local int *scratch, int factor) {\n"
    "  out[get_global_id(0)] = in[get_global_id(0)] * factor + table[0];\n"
    "}";

static inline __attribute__((always_inline)) cl_event launch(cl_command_queue queue, cl_kernel kernel, size_t n) {
    cl_event done;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &n, NULL, 0, NULL, &done)); // here
    return done;
}

int main(void) {
    Setup s = setup();
    cl_command_queue queue = queue_on(s, s.device, CL_QUEUE_PROFILING_ENABLE);
    cl_kernel kernel = kernel_from(s, SOURCE, "scale");
    for (cl_uint i = 0; i < 3; i++) {
        cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 1024);
        SET_ARG(kernel, i, buffer);
    }
    OK(clSetKernelArg(kernel, 3, 256, NULL));
    cl_ulong total = 0, start, end;
    for (int factor = -2; factor < 3; factor++) {
        SET_ARG(kernel, 4, factor);
        cl_event done = launch(queue, kernel, 256);
        OK(clWaitForEvents(1, &done));
        OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        total += end - start;
    }
    printf("%lu\n", total);
}
