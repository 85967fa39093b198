// The null driver with extensions that PoCL 3.1 lacks, each of which does nothing. NUMBER tells copies of it apart.
#define clGetExtensionFunctionAddress plain_lookup
#include "null_driver.c"
#undef clGetExtensionFunctionAddress

#ifndef NUMBER
#define NUMBER 0
#endif

#define EXTENSIONS "cl_khr_semaphore cl_intel_unified_shared_memory cl_intel_exec_by_local_thread cl_khr_command_buffer_mutable_dispatch"
static const cl_name_version VERSIONS[] = {
    {CL_MAKE_VERSION(0, 9, 6), "cl_khr_command_buffer"}, {CL_MAKE_VERSION(0, 9, 3), "cl_khr_command_buffer_mutable_dispatch"},
};

static cl_int device_info(Object *o, cl_uint name, ANSWER) {
    switch (name) {
    case CL_DEVICE_EXTENSIONS: return TEXT(EXTENSIONS);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return answer(VERSIONS, sizeof VERSIONS, room, out, size);
    case CL_DEVICE_ADDRESS_BITS: return VALUE(cl_uint, 64);
    case CL_DEVICE_SVM_CAPABILITIES: return VALUE(cl_bitfield, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM);
    case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES: return VALUE(cl_bitfield, CL_DEVICE_QUEUE_SUPPORTED);
    default: return info(o, name, room, out, size);
    }
}

// A buffer keeps its size in its first word, and has no contents.
static void *sized_buffer(Object *c, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    Object *buffer = create(status);
    buffer->words[0] = size;
    return buffer;
}

static void *buffer_with(Object *c, void *properties, cl_mem_flags flags, size_t size, void *host, cl_int *status) { return sized_buffer(c, flags, size, host, status); }

static cl_int buffer_info(Object *o, cl_uint name, ANSWER) {
    if (name == 0x5001 /* CL_MEM_DEVICE_ADDRESS_EXT */) return VALUE(cl_ulong, (cl_ulong)o << 8);
    return name == CL_MEM_SIZE ? VALUE(size_t, o->words[0]) : info(o, name, room, out, size);
}

static char source[4096];

static void *keep_source(Object *c, cl_uint n, const char **texts, void *lengths, cl_int *status) {
    snprintf(source, sizeof source, "%s", *texts);
    return create(status);
}

// A kernel's parameters are counted by their commas in the latest source.
static cl_int kernel_info(Object *o, cl_uint name, ANSWER) {
    char start[64];
    snprintf(start, sizeof start, " %s(", o->name);
    const char *at = strstr(source, start);
    if (name != CL_KERNEL_NUM_ARGS || !at) return info(o, name, room, out, size);
    cl_uint count = 1;
    for (; *at != ')'; at++) count += *at == ',';
    return VALUE(cl_uint, count);
}

// As on Intel's runtime, a context's handle dies with the program's last reference, whatever its queues hold.
static int context_references = 1;
static cl_int retain_context(void) { return context_references > 0 ? !++context_references : CL_INVALID_CONTEXT; }
static cl_int release_context(void) { return context_references--, CL_SUCCESS; }

// The times that rusticl 22 gives.
static cl_int false_times(Object *o, cl_uint name, ANSWER) { return VALUE(cl_ulong, name - CL_PROFILING_COMMAND_QUEUED); }

static void *allocate(Object *c, Object *d, void *properties, size_t size, cl_uint alignment, cl_int *status) {
    if (status) *status = CL_SUCCESS;
    return calloc(1, size);
}

static cl_int free_number(void) { return -NUMBER; }
static void *new_semaphore(Object *c, void *properties, cl_int *status) { return create(status); }
static void *svm_allocate(Object *c, cl_bitfield flags, size_t size, cl_uint alignment) { return calloc(1, size); }
static void *host_allocate(Object *c, void *properties, size_t size, cl_uint alignment, cl_int *status) { return allocate(c, NULL, properties, size, alignment, status); }
static void *new_command_buffer(cl_uint n, Object **queues, void *properties, cl_int *status) { return new_queue(NULL, NULL, 0, status); }

static void *new_queue_with(Object *c, Object *d, cl_ulong *list, cl_int *status) {
    static Object *default_queue;
    cl_ulong properties = list && *list ? list[1] : 0;
    if (!(properties & CL_QUEUE_ON_DEVICE_DEFAULT)) return new_queue(c, d, properties, status);
    if (!default_queue) return default_queue = new_queue(c, d, properties, status);
    *status = retain(default_queue);
    return default_queue;
}

static cl_int record_launch(Object *commands, Object *queue, void *properties, Object *kernel, cl_uint dims, void *offset, void *global, void *local, cl_uint n, void *points, cl_uint *point, void **handle) {
    if (handle) *handle = create(NULL);
    return CL_SUCCESS;
}

static cl_int run_commands(cl_uint count, void *queues, Object *commands, cl_uint n, void *waits, Object **event) { return complete(commands, event); }
static cl_int skip_read(Object *queue, Object *buffer, cl_bool blocks, size_t offset, size_t size, void *host, cl_uint n, void *waits, Object **event) { return complete(queue, event); }
static cl_int skip_fill(Object *queue, Object *buffer, void *pattern, size_t length, size_t offset, size_t size, cl_uint n, void *waits, Object **event) { return complete(queue, event); }
static cl_int skip_svm_fill(Object *queue, void *to, void *pattern, size_t length, size_t size, cl_uint n, void *waits, Object **event) { return complete(queue, event); }
static void *new_user_event(Object *c, cl_int *status) { return create(status); }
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
        {"clHostMemAllocINTEL", host_allocate}, {"clSetKernelArgDevicePointerEXT", succeed},
        {"clCreateCommandBufferKHR", new_command_buffer}, {"clCommandNDRangeKernelKHR", record_launch},
        {"clFinalizeCommandBufferKHR", succeed}, {"clUpdateMutableCommandsKHR", succeed},
        {"clEnqueueCommandBufferKHR", run_commands}, {"clCreateProgramWithDefinedBuiltInKernelsEXP", refuse},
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
    SET(CreateBuffer, sized_buffer), SET(CreateBufferWithProperties, buffer_with), SET(GetMemObjectInfo, buffer_info);
    SET(EnqueueReadBuffer, skip_read), SET(EnqueueFillBuffer, skip_fill), SET(EnqueueSVMMemFill, skip_svm_fill);
    SET(SVMAlloc, svm_allocate), SET(SetKernelArgSVMPointer, succeed), SET(SetKernelExecInfo, succeed);
    SET(CreateProgramWithSource, keep_source), SET(GetKernelInfo, kernel_info);
    SET(CreateCommandQueueWithProperties, new_queue_with);
    SET(RetainContext, retain_context), SET(ReleaseContext, release_context);
    SET(CreateUserEvent, new_user_event), SET(SetUserEventStatus, succeed);
}
