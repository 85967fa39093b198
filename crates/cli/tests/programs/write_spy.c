// A preload that stands below the shim, runs each kernel to its end, and adds a line of JSON to $WRITE_SPY_LOG with the
// bytes that changed in each buffer argument. It suits programs that launch from one thread of one process, and whose
// kernels wait for no user event.
#define _GNU_SOURCE
#include "case.h"
#include "changes.h"
#include <dlfcn.h>
#include <search.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MAX_ARGUMENTS 256

typedef struct {
    void *handle;
    int is_buffer;
    cl_mem arguments[MAX_ARGUMENTS];  // of a kernel: null where it is no buffer
} Object;

static int by_handle(const void *a, const void *b) { return memcmp(a, b, sizeof(void *)); }

static Object *object(void *handle, int may_add) {
    static void *objects;
    Object **found = tfind(&handle, &objects, by_handle);
    if (found || !may_add) return found ? *found : NULL;
    Object *added = calloc(1, sizeof *added);
    if (!added) abort();
    added->handle = handle;
    return *(Object **)tsearch(added, &objects, by_handle);
}

// The address may later be an image's or a sampler's.
static void CL_CALLBACK forget(cl_mem buffer, void *known) { ((Object *)known)->is_buffer = 0; }

static cl_mem remember(cl_mem buffer) {
    if (!buffer) return NULL;
    object(buffer, 1)->is_buffer = 1;
    OK(REAL(clSetMemObjectDestructorCallback)(buffer, forget, object(buffer, 0)));
    return buffer;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    return remember(REAL(clCreateBuffer)(context, flags, size, host, status));
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                    size_t size, void *host, cl_int *status) {
    return remember(REAL(clCreateBufferWithProperties)(context, properties, flags, size, host, status));
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *status) {
    return remember(REAL(clCreateSubBuffer)(parent, flags, type, region, status));
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    cl_int status = REAL(clSetKernelArg)(kernel, index, size, value);
    if (status != CL_SUCCESS || index >= MAX_ARGUMENTS) return status;
    void *handle = NULL;
    if (value && size == sizeof handle) memcpy(&handle, value, size);
    const Object *known = object(handle, 0);
    object(kernel, 1)->arguments[index] = known && known->is_buffer ? handle : NULL;
    return status;
}

// Every property that is asked for here is one word.
static size_t property(cl_mem buffer, cl_mem_info name) {
    size_t value = 0;
    OK(REAL(clGetMemObjectInfo)(buffer, name, sizeof value, &value, NULL));
    return value;
}

// It goes through a copy, since the buffer's flags may keep the host from reading it.
static unsigned char *contents(cl_command_queue queue, cl_mem buffer) {
    size_t size = property(buffer, CL_MEM_SIZE);
    unsigned char *bytes = malloc(size);
    cl_mem copy = REAL(clCreateBuffer)((cl_context)property(buffer, CL_MEM_CONTEXT), 0, size, NULL, NULL);
    OK(REAL(clFinish)(queue));
    OK(REAL(clEnqueueCopyBuffer)(queue, buffer, copy, 0, 0, size, 0, NULL, NULL));
    OK(REAL(clFinish)(queue));
    OK(REAL(clEnqueueReadBuffer)(queue, copy, CL_TRUE, 0, size, bytes, 0, NULL, NULL));
    OK(REAL(clReleaseMemObject)(copy));
    return bytes;
}

static void log_launch(cl_command_queue queue, const cl_mem *buffers, unsigned char *const *before) {
    FILE *log = fopen(getenv("WRITE_SPY_LOG"), "a");
    if (!log) abort();
    const char *comma = "";
    fputc('[', log);
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        if (!before[i]) continue;
        size_t parent = property(buffers[i], CL_MEM_ASSOCIATED_MEMOBJECT);
        fprintf(log, "%s{\"argument\":%d,\"memory\":%zu,\"origin\":%zu,\"changed\":", comma, i,
                parent ? parent : (size_t)buffers[i], property(buffers[i], CL_MEM_OFFSET));
        unsigned char *after = contents(queue, buffers[i]);
        print_changes(log, before[i], after, property(buffers[i], CL_MEM_SIZE));
        free(after);
        fputc('}', log), comma = ",";
    }
    fputs("]\n", log);
    fclose(log);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait_list,
                              cl_event *event) {
    const cl_mem *buffers = object(kernel, 1)->arguments;
    unsigned char *before[MAX_ARGUMENTS] = {0};
    cl_uint count = 0;
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (waits) REAL(clWaitForEvents)(waits, wait_list);
    for (cl_uint i = 0; i < count && i < MAX_ARGUMENTS; i++)
        if (buffers[i]) before[i] = contents(queue, buffers[i]);
    cl_int status =
        REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
    if (status == CL_SUCCESS) log_launch(queue, buffers, before);
    for (int i = 0; i < MAX_ARGUMENTS; i++) free(before[i]);
    return status;
}
