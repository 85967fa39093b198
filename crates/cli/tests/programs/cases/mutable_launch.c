// A recorded launch is given another buffer or a smaller range, and runs beside a fill of the first buffer's upper half.
// unchanged: missing-dependency
// other_buffer: clean
// smaller: clean
// changed_back: missing-dependency
// beyond-pocl: cl_khr_command_buffer_mutable_dispatch
#include "extension.h"

enum { FLAGS = 0x1293, MUTABLE = 2 };

typedef struct {
    cl_uint index;
    size_t size;
    const void *value;
} Argument;

typedef struct {
    void *command;
    cl_uint argument_count, svm_count, info_count, work_dim;
    const Argument *arguments, *svm_arguments;
    const void *infos;
    const size_t *offset, *global, *local;
} Config;

int main(int argc, char **argv) {
    Setup s = setup();
    require(s, "cl_khr_command_buffer_mutable_dispatch");
    FETCH(s, void *, clCreateCommandBufferKHR, cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *);
    FETCH(s, cl_int, clCommandNDRangeKernelKHR, void *, cl_command_queue, const cl_ulong *, cl_kernel, cl_uint,
          const size_t *, const size_t *, const size_t *, cl_uint, const cl_uint *, cl_uint *, void **);
    FETCH(s, cl_int, clFinalizeCommandBufferKHR, void *);
    FETCH(s, cl_int, clUpdateMutableCommandsKHR, void *, cl_uint, const cl_uint *, const void **);
    FETCH(s, cl_int, clEnqueueCommandBufferKHR, cl_uint, cl_command_queue *, void *, WAITS);

    cl_command_queue a = in_order(s), b = in_order(s);
    cl_kernel set = kernel_from(s, "kernel void set(global int *p) { p[get_global_id(0)] = 1; }", "set");
    cl_mem first = zeroed(s, CL_MEM_READ_WRITE, 1024), other = zeroed(s, CL_MEM_READ_WRITE, 1024);
    cl_ulong flags[] = {FLAGS, MUTABLE, 0};
    cl_int status, zero = 0;
    void *commands = clCreateCommandBufferKHR(1, &a, flags, &status), *launch = NULL;
    OK(status);
    size_t all = 256, half = 128, group = 64;
    SET_ARG(set, 0, first);
    OK(clCommandNDRangeKernelKHR(commands, NULL, NULL, set, 1, NULL, &all, &group, 0, NULL, NULL, &launch));
    OK(clFinalizeCommandBufferKHR(commands));

    Argument argument = {0, sizeof other, &other};
    Config config = {launch, .arguments = &argument};
    const void *configs[] = {&config};
    cl_uint type = 0;
    if (is_variant(argc, argv, "smaller")) config.global = &half;
    else config.argument_count = !is_variant(argc, argv, "unchanged");
    if (clUpdateMutableCommandsKHR(commands, 1, &type, configs)) skip("the device cannot change that");
    argument.value = &first;
    if (is_variant(argc, argv, "changed_back")) OK(clUpdateMutableCommandsKHR(commands, 1, &type, configs));

    OK(clEnqueueCommandBufferKHR(0, NULL, commands, 0, NULL, NULL)); // here
    OK(clEnqueueFillBuffer(b, first, &zero, sizeof zero, 512, 512, 0, NULL, NULL)); // here
    OK(clFinish(a));
    OK(clFinish(b));
}
