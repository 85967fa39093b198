// Launches two kernels, in chains and side by side, on an in-order and an out-of-order queue. Prints each launch's name
// and time, as it reads them from its own profiling events.
#include "case.h"

enum { LAUNCHES = 40, ITEMS = 64 };

static const char *SOURCE =
    "kernel void brief(global uint *out) { out[get_global_id(0)] = 1; }\n"
    "kernel void lengthy(global uint *out) {\n"
    "  uint x = out[get_global_id(0)] + 1;\n"
    "  for (int i = 0; i < 20000; i++) x = x * x + i;\n"
    "  out[get_global_id(0)] = x;\n"
    "}";
static const char *NAMES[2] = {"brief", "lengthy"};

int main(void) {
    Setup s = setup();
    cl_command_queue queues[2] = {
        queue_on(s, s.device, CL_QUEUE_PROFILING_ENABLE),
        queue_on(s, s.device, CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    cl_kernel kernels[2] = {kernel_from(s, SOURCE, NAMES[0]), kernel_from(s, SOURCE, NAMES[1])};
    cl_event gate = clCreateUserEvent(s.context, NULL), done[LAUNCHES];
    size_t items = ITEMS;
    for (int i = 0; i < LAUNCHES; i++) {
        cl_mem out = zeroed(s, CL_MEM_READ_WRITE, ITEMS * sizeof(cl_uint));
        cl_command_queue queue = queues[i % 4 != 0];
        SET_ARG(kernels[i % 2], 0, out);
        // Three launches wait for each of the in-order queue's.
        const cl_event *after = i % 4 ? &done[i - i % 4] : &gate;
        OK(clEnqueueNDRangeKernel(queue, kernels[i % 2], 1, NULL, &items, &items, 1, after, &done[i]));
        OK(clFlush(queue));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(LAUNCHES, done));
    for (int i = 0; i < LAUNCHES; i++) {
        cl_ulong start, end;
        OK(clGetEventProfilingInfo(done[i], CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        OK(clGetEventProfilingInfo(done[i], CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        printf("%s %lu\n", NAMES[i % 2], end - start);
    }
}
