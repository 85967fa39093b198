// cl_ext_buffer_device_address sets an argument with a call of its own.
// rebound: clean
// racy: missing-dependency
// beyond-pocl: cl_ext_buffer_device_address
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    cl_int (*set_pointer)(cl_kernel, cl_uint, cl_ulong) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgDevicePointerEXT");
    if (!set_pointer) skip("no cl_ext_buffer_device_address");
    cl_command_queue a = in_order(s), b = in_order(s);
    cl_kernel set = kernel_from(s, "kernel void set(global int *p) { p[get_global_id(0)] = 1; }", "set");
    cl_mem plain = zeroed(s, CL_MEM_READ_WRITE, 1024);
    cl_mem_properties properties[] = {0x5000 /* CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT */, CL_TRUE, 0};
    cl_int status;
    cl_mem addressed = clCreateBufferWithProperties(s.context, properties, CL_MEM_READ_WRITE, 1024, NULL, &status);
    OK(status);
    cl_ulong address;
    OK(clGetMemObjectInfo(addressed, 0x5001 /* CL_MEM_DEVICE_ADDRESS_EXT */, sizeof address, &address, NULL));
    size_t n = 256;
    if (is_variant(argc, argv, "racy")) OK(set_pointer(set, 0, address)); else SET_ARG(set, 0, plain);
    OK(clEnqueueNDRangeKernel(a, set, 1, NULL, &n, NULL, 0, NULL, NULL)); // here: racy
    OK(set_pointer(set, 0, address));
    OK(clEnqueueNDRangeKernel(b, set, 1, NULL, &n, NULL, 0, NULL, NULL)); // here: racy
    OK(clFinish(a));
    OK(clFinish(b));
}
