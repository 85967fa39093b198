// Keeps its binary in shift.bin, as libraries do, and reads past the end of a table. With the argument `trusting` it
// fails if that binary is refused.
#include "case.h"

static const char *SOURCE = "kernel void shift(global int *out, global const int *table) {\n"
                            "  out[get_global_id(0)] = table[get_global_id(0)];\n"
                            "}";
static unsigned char binary[1 << 22], *binaries = binary;

static cl_program load(Setup s, int is_trusting) {
    FILE *file = fopen("shift.bin", "rb");
    if (!file) return NULL;
    size_t size = fread(binary, 1, sizeof binary, file);
    fclose(file);
    cl_int status;
    cl_program program = clCreateProgramWithBinary(s.context, 1, &s.device, &size, (void *)&binaries, NULL, &status);
    if (is_trusting) OK(status);
    if (program) OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static cl_program build_and_save(Setup s) {
    cl_program program = clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    size_t size = 0;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, &binaries, NULL));
    FILE *file = fopen("shift.bin", "wb");
    if (!file) abort();
    fwrite(binary, 1, size, file);
    fclose(file);
    return program;
}

int main(int argc, char **argv) {
    Setup s = setup();
    cl_program program = load(s, is_variant(argc, argv, "trusting"));
    cl_kernel kernel = clCreateKernel(program ? program : build_and_save(s), "shift", NULL);
    cl_command_queue queue = in_order(s);
    size_t items = 64;
    cl_mem out = zeroed(s, CL_MEM_READ_WRITE, 64 * sizeof(int)), table = zeroed(s, CL_MEM_READ_ONLY, 50 * sizeof(int));
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, table);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
}
