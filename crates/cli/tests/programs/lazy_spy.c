// A preload that stands below the shim and counts the status queries about commands that nobody has flushed, and the
// flushes and waits that the program did not make. On some runtimes either would hide a missing flush.
#define _GNU_SOURCE
#include "case.h"
#include <dlfcn.h>
#include <stdatomic.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#ifdef SPY
static atomic_int flushes, early_queries;

cl_int clFlush(cl_command_queue queue) { return flushes++, REAL(clFlush)(queue); }
cl_int clFinish(cl_command_queue queue) { return flushes++, REAL(clFinish)(queue); }

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t room, void *value, size_t *size) {
    early_queries += flushes == 1;
    return REAL(clGetEventInfo)(event, name, room, value, size);
}

__attribute__((destructor)) static void report(void) {
    if (flushes) printf("flushes %d, early queries %d\n", flushes, early_queries);
}
#else
int main(void) {
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    OK(clFlush(queue));  // starts the shim's thread
    for (int i = 0; i < 20; i++, usleep(5000)) OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    OK(clFinish(queue));
}
#endif
