// Launches the kernel `dispatch` of kernels.cl once for each line of launches.txt, and prints the bytes that it changed
// in its two output buffers. A line holds the dimensions, three each of offset, global size and local size, and the
// kernel's four numbers.
#include "case.h"
#include "changes.h"

#define BYTES 65536

int main(void) {
    static char source[1 << 22];
    static unsigned char zeros[BYTES], after[BYTES];
    FILE *kernels = fopen("kernels.cl", "r"), *launches = fopen("launches.txt", "r");
    if (!kernels || !launches || !fread(source, 1, sizeof source - 1, kernels)) abort();

    Setup s = setup();
    cl_command_queue queue = in_order(s);
    cl_kernel kernel = kernel_from(s, source, "dispatch");
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) buffers[i] = zeroed(s, 0, BYTES), SET_ARG(kernel, i, buffers[i]);
    static cl_int data[BYTES / sizeof(cl_int)];
    for (size_t i = 0; i < BYTES / sizeof(cl_int); i++) data[i] = (i * 5 + i / 3) % 8;
    OK(clEnqueueWriteBuffer(queue, buffers[2], CL_TRUE, 0, BYTES, data, 0, NULL, NULL));

    cl_uint dimensions;
    while (fscanf(launches, "%u", &dimensions) == 1) {
        size_t sizes[9];
        for (int i = 0; i < 9; i++)
            if (fscanf(launches, "%zu", &sizes[i]) != 1) abort();
        for (int i = 3; i < 7; i++) {
            cl_int number;
            if (fscanf(launches, "%d", &number) != 1) abort();
            SET_ARG(kernel, i, number);
        }
        for (int i = 0; i < 2; i++)
            OK(clEnqueueWriteBuffer(queue, buffers[i], CL_TRUE, 0, BYTES, zeros, 0, NULL, NULL));
        OK(clEnqueueNDRangeKernel(queue, kernel, dimensions, sizes, sizes + 3, sizes + 6, 0, NULL, NULL));
        for (int i = 0; i < 2; i++) {
            OK(clEnqueueReadBuffer(queue, buffers[i], CL_TRUE, 0, BYTES, after, 0, NULL, NULL));
            print_changes(stdout, zeros, after, BYTES);
            putchar('\n');
        }
    }
    fclose(kernels), fclose(launches);
}
