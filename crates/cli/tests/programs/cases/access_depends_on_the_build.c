// One kernel text, whose header decides from an option whether it writes a table that two queues share.
// reads: clean
// writes: missing-dependency
// linked_reads: clean
// linked_writes: missing-dependency
// binary_reads: clean
// binary_writes: missing-dependency
#include "case.h"
#include <unistd.h>

static const char *HEADER = "int use(global int *p) {\n#if WRITES\n  *p += 1;\n#endif\n  return *p;\n}\n";
static const char *SOURCE = "#include \"use.h\"\nkernel void k(global int *table, global int *out) { *out = use(table); }";

static cl_program from_source(Setup s, const char *text) { return clCreateProgramWithSource(s.context, 1, &text, NULL, NULL); }

static cl_program through_binary(Setup s, cl_program program) {
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(s.context, 1, &s.device, &size, (const unsigned char **)&binary, NULL, NULL);
    free(binary);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

int main(int argc, char **argv) {
    Setup s = setup();
    const char *variant = argc > 1 ? argv[1] : "", *name = "use.h";
    const char *options = strstr(variant, "writes") ? "-I . -D WRITES=1" : "-I . -D WRITES=0";
    cl_program program = from_source(s, SOURCE);
    if (strstr(variant, "linked")) {
        cl_program header = from_source(s, HEADER);
        OK(clCompileProgram(program, 0, NULL, options, 1, &header, &name, NULL, NULL));
        program = clLinkProgram(s.context, 0, NULL, NULL, 1, &program, NULL, NULL, NULL);
    } else {
        if (access(name, F_OK) != 0) {
            FILE *file = fopen(name, "w");
            fputs(HEADER, file);
            fclose(file);
        }
        OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    }
    if (strstr(variant, "binary")) program = through_binary(s, program);

    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem table = zeroed(s, CL_MEM_READ_WRITE, sizeof(int));
    cl_command_queue queues[2] = {in_order(s), in_order(s)};
    for (int i = 0; i < 2; i++) {
        cl_mem out = zeroed(s, CL_MEM_READ_WRITE, sizeof(int));
        SET_ARG(kernel, 0, table);
        SET_ARG(kernel, 1, out);
        OK(clEnqueueTask(queues[i], kernel, 0, NULL, NULL)); // here
    }
    OK(clFinish(queues[0]));
    OK(clFinish(queues[1]));
}
