// A loop that fills a buffer on one queue and reads it on another. It needs a dependency in each direction.
#include "case.h"

int main(int argc, char **argv) {
    int back = is_variant(argc, argv, "both"), forth = back || is_variant(argc, argv, "forth");
    static int results[4][256];
    Setup s = setup();
    cl_command_queue one = in_order(s), other = in_order(s);
    cl_mem buffer = clCreateBuffer(s.context, CL_MEM_READ_WRITE, sizeof *results, NULL, NULL);
    cl_event filled, read;
    for (int pass = 0; pass < 4; pass++) {
        int waits = back && pass > 0;
        OK(clEnqueueFillBuffer(one, buffer, &pass, sizeof pass, 0, sizeof *results, waits, waits ? &read : NULL, &filled));
        OK(clFlush(one));
        OK(clEnqueueReadBuffer(other, buffer, CL_FALSE, 0, sizeof *results, results[pass], forth, forth ? &filled : NULL, &read));
        OK(clFlush(other));
    }
    OK(clFinish(one));
    OK(clFinish(other));
    return 0;
}
