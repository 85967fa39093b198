// Sets a kernel up once, launches it COUNT times, and only then makes a race. Its status is 7.
// With a second argument, the race waits for the end of the input.
#include "case.h"

static const char *SOURCE = "kernel void count(global int *counts) { counts[get_global_id(0)]++; }";

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue queue = in_order(s), other = in_order(s);
    cl_mem buffer = clCreateBuffer(s.context, CL_MEM_READ_WRITE, 256, NULL, NULL); // makes
    cl_program program = clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "count", NULL);
    OK(clReleaseProgram(program));
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    int counts[16] = {0};
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof counts, counts, 0, NULL, NULL));

    size_t items = 16;
    for (int i = 0; i < atoi(argv[1]); i++) {
        cl_event event;
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
        OK(clReleaseEvent(event));
        if (i % 100 == 0) OK(clFinish(queue));
    }
    OK(clFinish(queue));

    // The test may go on, and says when this program may.
    puts("ready");
    fflush(stdout);
    if (argc > 2) getchar();
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL)); // writes
    OK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, sizeof counts, counts, 0, NULL, NULL)); // reads
    OK(clFinish(queue));
    getchar();
    return 7;
}
