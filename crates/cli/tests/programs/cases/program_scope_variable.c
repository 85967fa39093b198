// Two kernels of one program share a program-scope variable.
// racy: missing-dependency
// fixed: clean
// beyond-pocl: program-scope variables
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue a = in_order(s), b = in_order(s);
    const char *source = "global int seed;\n"
                         "kernel void put(int v) { seed = v; }\n"
                         "kernel void get(global int *out) { out[0] = seed; }\n";
    cl_int status, seven = 7;
    cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, &status);
    if (clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL)) skip("no program-scope variables");
    cl_kernel put = clCreateKernel(program, "put", &status), get = clCreateKernel(program, "get", &status);
    cl_mem out = zeroed(s, CL_MEM_READ_WRITE, 4);
    SET_ARG(put, 0, seven);
    SET_ARG(get, 0, out);
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(a, put, 1, NULL, &one, NULL, 0, NULL, NULL)); // here: racy
    if (is_variant(argc, argv, "fixed")) OK(clFinish(a));
    OK(clEnqueueNDRangeKernel(b, get, 1, NULL, &one, NULL, 0, NULL, NULL)); // here: racy
    OK(clFinish(a));
    OK(clFinish(b));
}
