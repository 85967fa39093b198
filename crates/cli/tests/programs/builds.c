// Each way to make a program, with a kernel made after each build.
#include "case.h"
#include <sys/stat.h>

static Setup s;
static cl_int status;

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    fwrite(bytes, 1, size, file);
    fclose(file);
}

static void write_text(const char *path, const char *text) { write_file(path, text, strlen(text)); }

static cl_program from_source(const char *source) {
    cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, &status);
    OK(status);
    return program;
}

static void make_kernel(cl_program program, void *name) {
    cl_kernel kernel = clCreateKernel(program, name, &status);
    OK(status);
    OK(clReleaseKernel(kernel));
}

static cl_program build(cl_program program, const char *options, char *name) {
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    make_kernel(program, name);
    return program;
}

static void wait_for_test(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

static const char *const INCLUDER = "#include \"value.h\"\nkernel void k(global int *a) { *a = VALUE; }";
static const char *const PLAIN = "kernel void k(global int *a) { *a = VALUE; }";

static void headers(void) {
    mkdir("inc", 0777);
    write_text("inc/inner.h", "#define INNER 1\n");
    write_text("inc/unused.h", "");
    write_text("inc/value.h", "#include \"inner.h\"\n#if 0\n#include \"unused.h\"\n#endif\n#define VALUE INNER\n");
    cl_program program = build(from_source(INCLUDER), "-I inc", "k");
    build(from_source(INCLUDER), "-I inc", "k");
    wait_for_test();
    write_text("inc/inner.h", "#define INNER 2\n");
    build(program, "-I inc", "k");
}

static void rebuilds(void) {
    cl_program program = build(from_source(PLAIN), "-DVALUE=1", "k");
    build(program, "-DVALUE=2", "k");
    clCreateKernel(program, "k", NULL);
    if (clBuildProgram(program, 0, NULL, "-DVALUE=3", NULL, NULL) != CL_INVALID_OPERATION) exit(4);
    make_kernel(program, "k");
    OK(clBuildProgram(from_source(PLAIN), 0, NULL, "-DVALUE=1", make_kernel, "k"));
}

static void links(void) {
    cl_program header = from_source("#define VALUE 7\n");
    cl_program helper = from_source("#include \"lib/value.h\"\nint value(void) { return VALUE; }");
    cl_program caller = from_source("int value(void);\nkernel void k(global int *a) { *a = value() + MORE; }");
    const char *name = "lib/value.h";
    OK(clCompileProgram(helper, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    OK(clCompileProgram(caller, 0, NULL, "-DMORE=8", 0, NULL, NULL, NULL, NULL));
    cl_program inputs[] = {caller, clLinkProgram(s.context, 0, NULL, "-create-library", 1, &helper, NULL, NULL, NULL)};
    make_kernel(clLinkProgram(s.context, 0, NULL, NULL, 2, inputs, NULL, NULL, NULL), "k");
    clLinkProgram(s.context, 0, NULL, NULL, 2, inputs, make_kernel, "k", NULL);
}

static unsigned char binary[1 << 22], *binaries = binary;

static void save(void) {
    cl_program program = build(from_source(PLAIN), "-DVALUE=1", "k");
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, &binaries, NULL));
    write_file("k.bin", binary, size);
}

static void load(void) {
    size_t size = fread(binary, 1, sizeof binary, fopen("k.bin", "rb"));
    const unsigned char *bytes = binary;
    build(clCreateProgramWithBinary(s.context, 1, &s.device, &size, &bytes, NULL, NULL), "-DVALUE=2", "k");
}

static void facts(void) {
    build(from_source("kernel void k(global int *a) { *a = __ENDIAN_LITTLE__ + __IMAGE_SUPPORT__; }"), NULL, "k");
}

int main(int argc, char **argv) {
    s = setup();
    if (is_variant(argc, argv, "headers")) headers();
    if (is_variant(argc, argv, "rebuilds")) rebuilds();
    if (is_variant(argc, argv, "links")) links();
    if (is_variant(argc, argv, "save")) save();
    if (is_variant(argc, argv, "load")) load();
    if (is_variant(argc, argv, "facts")) facts();
    return 0;
}
