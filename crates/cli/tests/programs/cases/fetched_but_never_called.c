// Fetching an unknown clCreate… function, as a binding does at start-up, must not hide a use after release.
// plain: use-after-release
// fetched: use-after-release
// beyond-pocl: a function that clscope does not know
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    if (is_variant(argc, argv, "fetched") &&
        !clGetExtensionFunctionAddressForPlatform(platform, "clCreateProgramWithDefinedBuiltInKernelsEXP"))
        skip("no defined built-in kernels");
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 1024);
    cl_event gate = clCreateUserEvent(s.context, NULL);
    int seven = 7;
    OK(clEnqueueFillBuffer(queue, buffer, &seven, sizeof seven, 0, 1024, 1, &gate, NULL));
    OK(clReleaseMemObject(buffer)); // here
    OK(clEnqueueFillBuffer(queue, buffer, &seven, sizeof seven, 0, 1024, 0, NULL, NULL)); // here
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
}
