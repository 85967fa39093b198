// The null driver with extensions that PoCL 3.1 lacks, each of which does nothing. NUMBER tells copies of it apart.
#define clGetExtensionFunctionAddress plain_lookup
#include "null_driver.c"
#undef clGetExtensionFunctionAddress

#ifndef NUMBER
#define NUMBER 0
#endif

static cl_int device_info(Object *o, cl_uint name, ANSWER) {
    if (name == CL_DEVICE_QUEUE_PROPERTIES) return VALUE(cl_command_queue_properties, CL_QUEUE_PROFILING_ENABLE);
    return name == CL_DEVICE_EXTENSIONS ? TEXT("cl_khr_semaphore cl_intel_unified_shared_memory") : info(o, name, room, out, size);
}

// The times that rusticl 22 gives.
static cl_int false_times(Object *o, cl_uint name, ANSWER) { return VALUE(cl_ulong, name - CL_PROFILING_COMMAND_QUEUED); }

static void *allocate(Object *c, Object *d, void *properties, size_t size, cl_uint alignment, cl_int *status) {
    if (status) *status = CL_SUCCESS;
    return calloc(1, size);
}

static cl_int free_number(void) { return -NUMBER; }
static void *new_semaphore(Object *c, void *properties, cl_int *status) { return create(status); }
static void *new_queue_with(Object *c, Object *d, cl_ulong *list, cl_int *status) { return new_queue(c, d, list && *list ? list[1] : 0, status); }
static cl_int copy(Object *queue, cl_bool blocks, void *to, void *from, size_t size, cl_uint n, void *waits, Object **event) { return complete(queue, event); }
static cl_int signal_or_wait(Object *queue, cl_uint count, void *list, void *payloads, cl_uint n, void *waits, Object **event) { return complete(queue, event); }
static cl_int skip_launch(Object *queue, Object *kernel, cl_uint dims, void *offset, void *global, void *local, cl_uint n, void *waits, Object **event) { return complete(queue, event); }

static void *extension(Object *p, const char *name) {
    const struct { const char *name; void *function; } known[] = {
        {"clDeviceMemAllocINTEL", allocate}, {"clMemFreeINTEL", free_number}, {"clMemBlockingFreeINTEL", succeed},
        {"clSetKernelArgMemPointerINTEL", succeed}, {"clEnqueueMemcpyINTEL", copy},
        {"clCreateSemaphoreWithPropertiesKHR", new_semaphore}, {"clReleaseSemaphoreKHR", release},
        {"clEnqueueSignalSemaphoresKHR", signal_or_wait}, {"clEnqueueWaitSemaphoresKHR", signal_or_wait},
        {"clCreateCommandQueueWithPropertiesKHR", new_queue_with}, {"clEnqueueVendorFenceXYZ", complete},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (!strcmp(name, known[i].name)) return known[i].function;
    return lookup(name);
}

void *clGetExtensionFunctionAddress(const char *name) { return lookup(name); }

__attribute__((constructor)) static void extend_table(void) {
    fill_table();
    if (getenv("FALSE_TIMES")) SET(GetEventProfilingInfo, false_times);
    SET(GetDeviceInfo, device_info), SET(GetExtensionFunctionAddressForPlatform, extension), SET(EnqueueNDRangeKernel, skip_launch);
}
