// Uses each platform through its own extension functions, and prints all that it is told.
#include "extension.h"

int main(void) {
    cl_platform_id platforms[8];
    cl_uint count;
    OK(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        Setup s = {0};
        OK(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &s.device, NULL));
        s.context = clCreateContext(NULL, 1, &s.device, NULL, NULL, NULL);
        FETCH(s, cl_int, clMemFreeINTEL, cl_context, void *);
        FETCH(s, cl_command_queue, clCreateCommandQueueWithPropertiesKHR, cl_context, cl_device_id, const cl_ulong *, cl_int *);
        FETCH(s, cl_int, clEnqueueVendorFenceXYZ, cl_command_queue, cl_event *);
        cl_command_queue queue = clCreateCommandQueueWithPropertiesKHR(s.context, s.device, NULL, NULL);
        cl_command_queue_properties properties;
        OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
        cl_event fence;
        OK(clEnqueueVendorFenceXYZ(queue, &fence));
        int data[16] = {0};
        OK(clEnqueueWriteBuffer(queue, zeroed(s, 0, sizeof data), CL_TRUE, 0, sizeof data, data, 1, &fence, NULL));
        printf("%d %d %d %p\n", clMemFreeINTEL(s.context, NULL), (int)properties, fetch(s, "clMemFreeINTEL") == clMemFreeINTEL,
               clGetExtensionFunctionAddressForPlatform(platforms[i], "clEnqueueMemsetINTEL"));
    }
}
