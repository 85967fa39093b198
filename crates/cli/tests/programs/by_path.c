// Reaches OpenCL through each library that it is given, by its path, and uploads a buffer through each.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_DEEPBIND);
        cl_platform_id platform;
        cl_device_id device;
        int data[16] = {0};
        if (!library || CALL(clGetPlatformIDs)(1, &platform, NULL)) return 3;
        if (CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 3;
        cl_context context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
        cl_command_queue queue = CALL(clCreateCommandQueue)(context, device, 0, NULL);
        cl_mem buffer = CALL(clCreateBuffer)(context, 0, sizeof data, NULL, NULL);
        printf("%d\n", CALL(clEnqueueWriteBuffer)(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
        dlclose(library);
    }
}
