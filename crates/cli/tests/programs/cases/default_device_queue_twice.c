// Asking for the default device queue again gives the same one, retained.
// twice: clean
// beyond-pocl: device queues
#include "case.h"

int main(void) {
    Setup s = setup();
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT, 0};
    cl_device_device_enqueue_capabilities can = 0;
    clGetDeviceInfo(s.device, CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, sizeof can, &can, NULL);
    if (!can) skip("no device queues");
    cl_int status;
    cl_command_queue first = clCreateCommandQueueWithProperties(s.context, s.device, properties, &status);
    OK(status);
    cl_command_queue second = clCreateCommandQueueWithProperties(s.context, s.device, properties, &status);
    OK(status);
    printf("same: %d\n", first == second);
    OK(clReleaseCommandQueue(first));
    OK(clReleaseCommandQueue(second));
}
