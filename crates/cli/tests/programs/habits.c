// Meets one of the habits of imitation.c, which the first argument names. A second argument picks the racy twin.
#include "case.h"
#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdatomic.h>

static Setup s;
static cl_command_queue first, second;
static cl_int status;
static const float GREY[4] = {.5f, .5f, .5f, 1};

static cl_event fill(cl_command_queue queue, cl_mem buffer) {
    cl_event filled;
    OK(clEnqueueFillBuffer(queue, buffer, GREY, 4, 0, 64, 0, NULL, &filled));
    return filled;
}

static void *extension(const char *name) {
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    return clGetExtensionFunctionAddressForPlatform(platform, name);
}

// A command that runs until the program lets it end.
static atomic_int is_running, may_end;

static void linger(void *unused) {
    for (is_running = 1; !may_end;) usleep(200);
}

static void start_long_command(void) {
    OK(clEnqueueNativeKernel(first, linger, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    OK(clFlush(first));
    while (!is_running) usleep(200);
}

static pthread_mutex_t lock;
static atomic_int calls_back;

static void CL_CALLBACK take_lock(cl_event event, cl_int on, void *unused) {
    // An ordinary mutex would hang where this one fails.
    OK(pthread_mutex_lock(&lock));
    pthread_mutex_unlock(&lock);
    calls_back++;
}

static void finish_with_a_lock_held(cl_mem buffer) {
    pthread_mutexattr_t checked;
    pthread_mutexattr_init(&checked);
    pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&lock, &checked);
    for (int round = 1; round <= 5; round++) {
        pthread_mutex_lock(&lock);
        OK(clSetEventCallback(fill(first, buffer), CL_COMPLETE, take_lock, NULL));
        OK(clFinish(first));
        pthread_mutex_unlock(&lock);
        while (calls_back < round) usleep(200);
    }
}

static void spin(cl_mem buffer) {
    cl_kernel kernel = kernel_from(s, "kernel void spin(global uint *p) { for (int i = 0; i < 300000; i++) *p = *p * *p + i; }", "spin");
    SET_ARG(kernel, 0, buffer);
    for (int i = 1; i <= 100; i++) {
        OK(clEnqueueTask(first, kernel, 0, NULL, NULL));
        if (i % 10 == 0) OK(clFinish(first));
    }
}

static cl_mem image(cl_channel_order order, cl_image_desc desc) {
    cl_mem made = clCreateImage(s.context, CL_MEM_READ_WRITE, &(cl_image_format){order, CL_UNORM_INT8}, &desc, NULL, &status);
    OK(status);
    return made;
}

static void paint(cl_command_queue queue, cl_mem target, size_t level) {
    OK(clEnqueueFillImage(queue, target, GREY, (size_t[]){0, 0, 0, level}, (size_t[]){4, 4, 1}, 0, NULL, NULL));
}

#define IS(name) is_variant(argc, argv, name)

int main(int argc, char **argv) {
    alarm(100);
    s = setup(), first = in_order(s), second = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    int is_racy = argc > 2;
    if (IS("spin")) spin(buffer);
    if (IS("lock")) finish_with_a_lock_held(buffer);
    if (IS("unflushed")) start_long_command(), fill(first, buffer), usleep(200000);
    if (IS("earlier")) {
        cl_event filled = fill(first, buffer);
        start_long_command();
        OK(clWaitForEvents(1, &filled));
    }
    if (IS("profiling")) {
        cl_event filled = fill(first, buffer);
        cl_ulong end;
        OK(clWaitForEvents(1, &filled));
        OK(clGetEventProfilingInfo(filled, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    }
    if (IS("family")) {
        cl_command_queue copier = clCreateCommandQueueWithProperties(s.context, s.device, (cl_ulong[]){0x418C, 1, 0}, &status);
        OK(clEnqueueFillBuffer(copier, buffer, GREY, 4, 0, 64, 0, NULL, NULL));
        OK(clFinish(copier));
        fill(first, buffer);
    }
    if (IS("levels")) {
        cl_mem volume = image(CL_RGBA, (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 8, 8, 8, .num_mip_levels = 2});
        paint(first, volume, 1), paint(second, volume, is_racy);
    }
    if (IS("planes")) {
        cl_mem frame = image(CL_NV12_INTEL, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 32, 32});
        cl_mem chroma = image(CL_RG, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, .image_depth = 1, .mem_object = frame});
        cl_mem luma = image(CL_R, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, .mem_object = frame});
        paint(first, chroma, 0), paint(second, is_racy ? chroma : luma, 0);
    }
    if (IS("import")) {
        static char frame[64];
        OK(clReleaseMemObject(buffer));
        cl_mem imported = ((__typeof__(&clImportMemoryARM))extension("clImportMemoryARM"))(s.context, CL_MEM_READ_WRITE, NULL, frame, 64, &status);
        fill(first, imported), fill(is_racy ? second : first, imported);
    }
    if (IS("svm")) {
        void *shared = ((__typeof__(&clSVMAlloc))extension("clSVMAllocARM"))(s.context, CL_MEM_READ_WRITE, 128, 0);
        __typeof__(&clEnqueueSVMMemFill) fill_shared = extension("clEnqueueSVMMemFillARM");
        OK(fill_shared(first, shared, GREY, 4, 64, 0, NULL, NULL));
        OK(fill_shared(is_racy ? second : first, shared, GREY, 4, 64, 0, NULL, NULL));
    }
    if (IS("unified")) {
        void *(*allocate)(cl_context, const cl_ulong *, cl_uint, size_t, cl_int *) = extension("clSVMAllocWithPropertiesKHR");
        cl_int (*release)(cl_context, const cl_ulong *, cl_ulong, void *) = extension("clSVMFreeWithPropertiesKHR");
        void *shared = allocate(s.context, NULL, 0, 128, &status);
        OK(clEnqueueSVMMemFill(first, shared, GREY, 4, 64, 0, NULL, NULL));
        if (!is_racy) OK(clFinish(first));
        OK(release(s.context, NULL, 0, shared));
    }
    if (IS("peer")) {
        __typeof__(&clEnqueueCopyBuffer) copy = extension("clEnqueueCopyBufferP2PAMD");
        fill(first, buffer);
        OK(copy(is_racy ? second : first, buffer, zeroed(s, CL_MEM_READ_WRITE, 64), 0, 0, 64, 0, NULL, NULL));
    }
    if (IS("recorded")) {
        const char *source = "kernel void set(global int *p) { *p = 1; }";
        cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, &status);
        OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        cl_kernel set = clCreateKernel(program, "set", &status);
        OK(clSetKernelArg(set, 0, sizeof buffer, &buffer));
        cl_command_queue recordable = clCreateCommandQueue(s.context, s.device, 1 << 30, &status);
        OK(clEnqueueNDRangeKernel(recordable, set, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
        fill(first, buffer);
    }
    if (IS("described")) {
        // One description serves for two pieces of memory, which it is much smaller than.
        cl_mem_ion_host_ptr *description = calloc(1, sizeof *description);
        cl_mem frames[2];
        for (int i = 0; i < 2; i++) frames[i] = clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR | CL_MEM_EXT_HOST_PTR_QCOM, 4096, description, &status);
        free(description);
        fill(first, frames[0]), fill(second, frames[!is_racy]);
    }
    may_end = 1;
    OK(clFinish(first));
    OK(clFinish(second));
}
