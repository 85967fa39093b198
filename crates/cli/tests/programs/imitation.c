// A driver that is PoCL with another vendor's habits. IMITATE names the vendor: rocm, intel, rusticl, clvk, mali or adreno.
// It says so on stderr when a query has flushed work that the program had not.
#define _GNU_SOURCE
#include "case.h"
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#define ANSWER size_t room, void *out, size_t *size
#define WAITS cl_uint count, const cl_event *waits, cl_event *event

static cl_icd_dispatch pocl;
static enum { ROCM, INTEL, RUSTICL, CLVK, MALI, ADRENO, VENDORS } vendor;
static const struct { const char *name, *platform; } NAMES[VENDORS] = {
    {"rocm", "AMD Accelerated Parallel Processing"}, {"intel", "Intel(R) OpenCL Graphics"}, {"rusticl", "rusticl"},
    {"clvk", "clvk"}, {"mali", "ARM Platform"}, {"adreno", "QUALCOMM Snapdragon(TM)"},
};

static cl_int answer(const void *value, size_t bytes, ANSWER) {
    if (out && room < bytes) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, bytes);
    if (size) *size = bytes;
    return CL_SUCCESS;
}

static cl_int text(const char *words, ANSWER) { return answer(words, strlen(words) + 1, room, out, size); }

static cl_int platform_info(cl_platform_id platform, cl_uint name, ANSWER) {
    return name == CL_PLATFORM_NAME ? text(NAMES[vendor].platform, room, out, size) : pocl.clGetPlatformInfo(platform, name, room, out, size);
}

// Intel's second family can fill buffers, and can make no event.
enum { FAMILY_PROPERTIES = 0x418B, FAMILY = 0x418C, FILLS = 1 << 8 };
static cl_command_queue eventless;

static cl_int device_info(cl_device_id device, cl_uint name, ANSWER) {
    static const cl_ulong FAMILIES[2][11] = {{0}, {0, FILLS}};
    static const cl_device_type GPU = CL_DEVICE_TYPE_GPU;
    if (vendor == INTEL && name == CL_DEVICE_VERSION) return text("OpenCL 3.0 NEO ", room, out, size);
    if (vendor == INTEL && name == FAMILY_PROPERTIES) return answer(FAMILIES, sizeof FAMILIES, room, out, size);
    if (vendor == RUSTICL && name == CL_DEVICE_TYPE) return answer(&GPU, sizeof GPU, room, out, size);
    return pocl.clGetDeviceInfo(device, name, room, out, size);
}

static cl_command_queue new_queue(cl_context context, cl_device_id device, const cl_ulong *list, cl_int *status) {
    if (vendor != INTEL || !list || list[0] != FAMILY) return pocl.clCreateCommandQueueWithProperties(context, device, list, status);
    return eventless = pocl.clCreateCommandQueueWithProperties(context, device, list + 2, status);
}

// Adreno's recordable queue takes no other property, and stores its launches without running them.
static const cl_ulong RECORDABLE = 1 << 30;
static cl_command_queue recordable;

static cl_command_queue new_plain_queue(cl_context context, cl_device_id device, cl_ulong flags, cl_int *status) {
    if (flags != RECORDABLE) return pocl.clCreateCommandQueue(context, device, flags, status);
    return recordable = pocl.clCreateCommandQueue(context, device, 0, status);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global, const size_t *local, WAITS) {
    if (queue == recordable) return event ? CL_INVALID_VALUE : CL_SUCCESS;
    return pocl.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, waits, event);
}

static cl_int queue_info(cl_command_queue queue, cl_uint name, ANSWER) {
    if (queue == recordable && name == CL_QUEUE_PROPERTIES) return answer(&RECORDABLE, sizeof RECORDABLE, room, out, size);
    cl_uint family = queue == eventless;
    return name == FAMILY ? answer(&family, sizeof family, room, out, size) : pocl.clGetCommandQueueInfo(queue, name, room, out, size);
}

// Only fills are followed, and only on the queue that had the last one.
static _Atomic(cl_command_queue) unflushed;

static cl_int fill(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t length, size_t offset, size_t bytes, WAITS) {
    if (queue == eventless && event) return CL_INVALID_OPERATION;
    if (getenv("TELL_OF_FLUSHES")) unflushed = queue;
    return pocl.clEnqueueFillBuffer(queue, buffer, pattern, length, offset, bytes, count, waits, event);
}

static cl_int flush(cl_command_queue queue) { return unflushed = NULL, pocl.clFlush(queue); }
static cl_int finish(cl_command_queue queue) { return unflushed = NULL, pocl.clFinish(queue); }

static cl_int status_of(cl_event event) {
    cl_int status = CL_COMPLETE;
    pocl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

// Intel runs a callback on the first thread that asks about its event. The driver's own thread asks a little later.
typedef void (*Notify)(cl_event, cl_int, void *);
typedef struct Callback { cl_event event; cl_int on; _Atomic(Notify) notify; void *data; struct Callback *next; } Callback;
static _Atomic(Callback *) callbacks;

static void deliver(cl_event event) {
    for (Callback *it = callbacks; it; it = it->next) {
        cl_int status = it->event == event && it->notify ? status_of(event) : CL_QUEUED + 1;
        Notify notify = status <= it->on ? atomic_exchange(&it->notify, NULL) : NULL;
        if (notify) notify(event, status < 0 ? status : it->on, it->data);
    }
}

static void *watch(void *callback) {
    Callback *it = callback;
    while (it->notify) usleep(20000), deliver(it->event);
    pocl.clReleaseEvent(it->event);
    return NULL;
}

static cl_int set_callback(cl_event event, cl_int on, Notify notify, void *data) {
    if (!notify || on < CL_COMPLETE || on > CL_SUBMITTED) return CL_INVALID_VALUE;
    Callback *it = malloc(sizeof *it);
    if (!it) return CL_OUT_OF_HOST_MEMORY;
    *it = (Callback){event, on, notify, data, callbacks};
    while (!atomic_compare_exchange_weak(&callbacks, &it->next, it)) {}
    pocl.clRetainEvent(event);
    pthread_t thread;
    return pthread_create(&thread, NULL, watch, it) ? CL_OUT_OF_HOST_MEMORY : pthread_detach(thread);
}

static void ask_about(cl_event event) {
    // One query may have been under way as the work was enqueued, so it takes three.
    static atomic_int flushes;
    if ((vendor == ROCM || vendor == INTEL) && unflushed && status_of(event) > CL_COMPLETE && ++flushes == 3)
        fputs("imitation: a query has flushed later work\n", stderr);
    if (vendor == INTEL) deliver(event);
    while (vendor == RUSTICL && status_of(event) == CL_RUNNING) usleep(200);
}

static cl_int event_info(cl_event event, cl_uint name, ANSWER) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) ask_about(event);
    return pocl.clGetEventInfo(event, name, room, out, size);
}

static cl_int profiling_info(cl_event event, cl_uint name, ANSWER) {
    static const cl_ulong NONE = 0, TIME_SUSPENDED = 60000000000;
    static _Thread_local cl_event ended;
    static cl_ulong batch[2];
    ask_about(event);
    cl_int status = pocl.clGetEventProfilingInfo(event, name, room, out, size);
    if (vendor == RUSTICL && status == CL_PROFILING_INFO_NOT_AVAILABLE) return answer(&NONE, sizeof NONE, room, out, size);
    if (status || !out || name < CL_PROFILING_COMMAND_START || name > CL_PROFILING_COMMAND_END) return status;
    cl_ulong *stamp = out, *shared = &batch[name - CL_PROFILING_COMMAND_START];
    if (vendor == ROCM) *stamp += TIME_SUSPENDED;
    if (vendor == CLVK && getenv("ONE_BATCH")) *stamp = *shared = *shared ? *shared : *stamp;
    // clvk has no end yet for the first two queries.
    static _Thread_local int queries;
    if (vendor == CLVK && name == CL_PROFILING_COMMAND_END && getenv("LATE_ENDS")) {
        queries = event == ended ? queries + 1 : 0, ended = event;
        if (queries < 2) *stamp = 0;
    }
    return status;
}

// Intel has mip levels and planar images. Here they have the right descriptions, and not the right pixels.
enum { NV12 = 0x410E };
static cl_mem planar, planes[2];

static cl_mem new_image(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *given, void *host, cl_int *status) {
    if (!format || !given) return pocl.clCreateImage(context, flags, format, given, host, status);
    cl_image_desc desc = *given;
    desc.num_mip_levels = 0;
    size_t plane = desc.image_depth & 1;
    int is_plane = planar && desc.mem_object == planar;
    if (!is_plane && format->image_channel_order != NV12) return pocl.clCreateImage(context, flags, format, &desc, host, status);
    cl_image_format plain = {CL_R, is_plane && plane ? CL_UNORM_INT16 : CL_UNORM_INT8};
    if (is_plane) {
        pocl.clGetImageInfo(planar, CL_IMAGE_WIDTH, sizeof(size_t), &desc.image_width, NULL);
        pocl.clGetImageInfo(planar, CL_IMAGE_HEIGHT, sizeof(size_t), &desc.image_height, NULL);
        desc.image_width >>= plane, desc.image_height >>= plane, desc.image_depth = 0, desc.mem_object = NULL;
    }
    return *(is_plane ? &planes[plane] : &planar) = pocl.clCreateImage(context, flags, &plain, &desc, NULL, status);
}

static cl_int mem_info(cl_mem mem, cl_uint name, ANSWER) {
    int is_plane = planar && (mem == planes[0] || mem == planes[1]);
    return is_plane && name == CL_MEM_ASSOCIATED_MEMOBJECT ? answer(&planar, sizeof planar, room, out, size) : pocl.clGetMemObjectInfo(mem, name, room, out, size);
}

static cl_mem new_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
    int is_described = flags & CL_MEM_EXT_HOST_PTR_QCOM;
    return pocl.clCreateBuffer(context, is_described ? CL_MEM_READ_WRITE : flags, bytes, is_described ? NULL : host, status);
}

static cl_mem import(cl_context context, cl_mem_flags flags, const intptr_t *list, void *memory, size_t bytes, cl_int *status) {
    return pocl.clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, bytes, memory, status);
}

static void *allocate_unified(cl_context context, const cl_ulong *list, cl_uint type, size_t bytes, cl_int *status) {
    return pocl.clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
}

// The memory stays, so that a test can free it too early and survive.
static cl_int free_unified(cl_context context, const cl_ulong *list, cl_ulong flags, void *memory) { return CL_SUCCESS; }

static void *extension(cl_platform_id platform, const char *name) {
    if (!strcmp(name, "clImportMemoryARM")) return import;
    if (!strcmp(name, "clEnqueueCopyBufferP2PAMD")) return pocl.clEnqueueCopyBuffer;
    if (!strcmp(name, "clSVMAllocWithPropertiesKHR")) return allocate_unified;
    if (!strcmp(name, "clSVMFreeWithPropertiesKHR")) return free_unified;
    if (!strcmp(name, "clSVMAllocARM")) return pocl.clSVMAlloc;
    if (!strcmp(name, "clEnqueueSVMMemFillARM")) return pocl.clEnqueueSVMMemFill;
    return pocl.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static void *(*look_up)(const char *);

// The loader opens this library, and gets PoCL's platform with some entries of its table replaced.
void *clGetExtensionFunctionAddress(const char *name) { return look_up(name); }

__attribute__((constructor)) static void imitate(void) {
    const char *wanted = getenv("IMITATE");
    while (vendor < VENDORS && (!wanted || strcmp(wanted, NAMES[vendor].name))) vendor++;
    void *library = dlopen("libpocl.so.2", RTLD_NOW);
    if (vendor == VENDORS || !library) abort();
    look_up = dlsym(library, "clGetExtensionFunctionAddress");
    cl_platform_id platform = NULL;
    OK(((__typeof__(&clGetPlatformIDs))look_up("clIcdGetPlatformIDsKHR"))(1, &platform, NULL));
    cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
    pocl = *table;
    uintptr_t page = (uintptr_t)table & -(uintptr_t)getpagesize();
    OK(mprotect((void *)page, (uintptr_t)(table + 1) - page, PROT_READ | PROT_WRITE));
    table->clGetPlatformInfo = platform_info, table->clGetDeviceInfo = device_info;
    table->clGetEventInfo = event_info, table->clGetEventProfilingInfo = profiling_info;
    table->clEnqueueFillBuffer = fill, table->clFlush = flush, table->clFinish = finish;
    if (vendor == INTEL) {
        table->clSetEventCallback = set_callback, table->clCreateImage = new_image, table->clGetMemObjectInfo = mem_info;
        table->clCreateCommandQueueWithProperties = new_queue, table->clGetCommandQueueInfo = queue_info;
    }
    if (vendor == ROCM || vendor == INTEL || vendor == MALI) table->clGetExtensionFunctionAddressForPlatform = extension;
    if (vendor == ADRENO) {
        table->clCreateBuffer = new_buffer, table->clEnqueueNDRangeKernel = launch;
        table->clCreateCommandQueue = new_plain_queue, table->clGetCommandQueueInfo = queue_info;
    }
}
