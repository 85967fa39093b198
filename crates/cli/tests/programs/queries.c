// Prints the answers that a tracer could disturb, and what bad arguments give. Traced or not, the output is the same.
#include "case.h"
#include <stdatomic.h>

static const char *SOURCE = "kernel void k(global const int *in, global int *out) { out[0] = in[0]; }";
#define NOWHERE ((void *)8)

static void queues(Setup s) {
    const cl_queue_properties *lists[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        (cl_queue_properties[]){0x7777, 1, 0},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        cl_int status;
        cl_command_queue queue = clCreateCommandQueueWithProperties(s.context, s.device, lists[i], &status);
        printf("queue %zu: %d", i, status);
        if (queue) {
            cl_ulong flags = 0, list[8] = {0}, stamp;
            size_t size = 0;
            cl_event done;
            cl_uint events, queues;
            clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
            status = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
            printf(", flags %lu, array %d %zu %lu %lu", flags, status, size, list[0], list[1]);
            printf(", no room %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, list, NULL));
            OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
            OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &done));
            OK(clFinish(queue));
            printf(", profiling %d", clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL));
            // The runtime's own threads let go of their references a little after the wait returns.
            for (int tries = 0; tries < 2000; tries++, usleep(1000)) {
                OK(clGetEventInfo(done, CL_EVENT_REFERENCE_COUNT, sizeof events, &events, NULL));
                OK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof queues, &queues, NULL));
                if (events == 1 && queues <= 2) break;
            }
            printf(", references %u %u", events, queues);
            OK(clReleaseEvent(done));
            OK(clReleaseCommandQueue(queue));
        }
        puts("");
    }
}

static void describe(Setup s, cl_program program) {
    char options[64] = "", name[64] = "";
    size_t size = 0;
    cl_int status = clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, &size);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    printf("options %d [%s] %zu", status, options, size);
    status = clGetKernelArgInfo(kernel, 1, CL_KERNEL_ARG_NAME, sizeof name, name, NULL);
    printf(", name %d [%s], bad index %d\n", status, name, clGetKernelArgInfo(kernel, 9, CL_KERNEL_ARG_NAME, 0, NULL, &size));
}

static void builds(Setup s) {
    const char *options[] = {NULL, "", "-DA=1 -w", "-cl-kernel-arg-info"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        cl_program program = clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL);
        OK(clBuildProgram(program, 0, NULL, options[i], NULL, NULL));
        describe(s, program);
        if (i % 2) continue;
        program = clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL);
        OK(clCompileProgram(program, 1, &s.device, options[i], 0, NULL, NULL, NULL, NULL));
        describe(s, clLinkProgram(s.context, 1, &s.device, NULL, 1, &program, NULL, NULL, NULL));
    }
}

static void bad_arguments(Setup s) {
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    cl_event untouched = NOWHERE;
    cl_int status;
    char host[64];
    printf("no list %d\n", clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 64, host, 2, NULL, NULL));
    printf("no count %d\n", clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 64, host, 0, NOWHERE, NULL));
    printf("no queue %d\n", clEnqueueReadBuffer(NULL, buffer, CL_TRUE, 0, 64, host, 1u << 31, NOWHERE, NULL));
    printf("no queue %d\n", clEnqueueReadBufferRect(NULL, buffer, CL_FALSE, NOWHERE, NOWHERE, NOWHERE, 0, 0, 0, 0, host, 0, NULL, NULL));
    status = clEnqueueReadBuffer(queue, buffer, CL_FALSE, 60, 64, host, 0, NULL, &untouched);
    printf("past the end %d, event untouched %d\n", status, untouched == NOWHERE);
    printf("no program %d\n", clBuildProgram(NULL, 0, NULL, NOWHERE, NULL, NULL));
    printf("no kernel %d\n", clSetKernelArg(NULL, 0, 8, NOWHERE));
    printf("no event %d\n", clEnqueueMarker(queue, NULL));
    printf("no events %d\n", clWaitForEvents(0, NOWHERE));
    printf("no outputs %d\n", clGetPlatformIDs(0, NULL, NULL));
    printf("no context %d", clCreateProgramWithSource(NULL, 1, NOWHERE, NOWHERE, &status) == NULL);
    printf(" %d\n", status);
    printf("no size %d\n", clCreateBuffer(s.context, 0, 0, NULL, NULL) == NULL);
}

typedef struct { int value; int *buffer; } Block;
static atomic_int called;

static void CL_CALLBACK store(void *args) { ((Block *)args)->buffer[0] = ((Block *)args)->value; }
static void CL_CALLBACK on_event(cl_event event, cl_int status, void *step) { (void)event; called += *(int *)step + status; }
static void CL_CALLBACK on_build(cl_program program, void *step) { called += *(int *)step * (program != NULL); }

static void callbacks(Setup s) {
    static int one = 1, ten = 10;
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    Block block = {42, NULL};
    const void *place = &block.buffer;
    int result = 0;
    cl_event read;
    printf("native kernel %d", clEnqueueNativeKernel(queue, store, &block, sizeof block, 1, &buffer, &place, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, on_event, &one));
    OK(clBuildProgram(clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL), 0, NULL, NULL, on_build, &ten));
    for (int tries = 0; tries < 20000 && called != 11; tries++) usleep(1000);
    printf(", result %d, callbacks %d\n", result, called);
}

int main(void) {
    Setup s = setup();
    queues(s);
    builds(s);
    bad_arguments(s);
    callbacks(s);
}
