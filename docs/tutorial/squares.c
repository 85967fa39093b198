// Squares a million numbers on one queue, and fetches them on another. It has one bug.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
    const char *source = "kernel void square(global uint *out) { uint i = get_global_id(0); out[i] = i * i; }";
    size_t count = 1 << 20, bytes = count * sizeof(cl_uint), wrong = 0;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        puts("no OpenCL device");
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue compute = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue fetch = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel square = clCreateKernel(program, "square", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, bytes, NULL, NULL);
    clSetKernelArg(square, 0, sizeof buffer, &buffer);

    cl_event squared;
    clEnqueueNDRangeKernel(compute, square, 1, NULL, &count, NULL, 0, NULL, &squared);
    clFlush(compute);
    cl_uint *out = clEnqueueMapBuffer(fetch, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, NULL, NULL, NULL);
    for (cl_uint i = 0; i < count; i++) wrong += out[i] != i * i;
    clEnqueueUnmapMemObject(fetch, buffer, out, 0, NULL, NULL);
    clFinish(fetch);
    clFinish(compute);
    printf("%zu wrong\n", wrong);
}
