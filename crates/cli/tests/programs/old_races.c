// Two races, and a third that the tests switch on.
#include "case.h"

static Setup s;
static cl_command_queue upload, fetch;
static int zero, result;

static cl_mem filled(void) {
    cl_mem mem = clCreateBuffer(s.context, CL_MEM_READ_WRITE, sizeof result, NULL, NULL);
    clEnqueueFillBuffer(upload, mem, &zero, sizeof zero, 0, sizeof result, 0, NULL, NULL);
    return mem;
}

static void first(void) {
    clEnqueueReadBuffer(fetch, filled(), CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
}

static void second(void) {
    clEnqueueWriteBuffer(fetch, filled(), CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
}

static void third(void) {
    clEnqueueReadBuffer(fetch, filled(), CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
}

int main(void) {
    s = setup();
    upload = clCreateCommandQueue(s.context, s.device, 0, NULL);
    fetch = clCreateCommandQueue(s.context, s.device, 0, NULL);
    if (0) third();
    first();
    second();
    clFinish(upload);
}
