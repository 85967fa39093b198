// Two functions race through the same wrappers, and one of them has two callers.
#include "case.h"

static cl_command_queue first, second;
static int one = 1, result;

static void up(cl_mem buffer) { OK(clEnqueueFillBuffer(first, buffer, &one, sizeof one, 0, sizeof one, 0, NULL, NULL)); }
static void down(cl_mem buffer) { OK(clEnqueueReadBuffer(second, buffer, CL_TRUE, 0, sizeof one, &result, 0, NULL, NULL)); }

static void known(cl_mem buffer) {
    up(buffer);
    down(buffer);
}

static void fresh(cl_mem buffer) {
    up(buffer);
    down(buffer);
}

int main(void) {
    Setup s = setup();
    first = in_order(s), second = in_order(s);
    known(zeroed(s, CL_MEM_READ_WRITE, sizeof one));
    fresh(zeroed(s, CL_MEM_READ_WRITE, sizeof one));
    fresh(zeroed(s, CL_MEM_READ_WRITE, sizeof one));
    OK(clFinish(first));
}
