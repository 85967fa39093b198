// With -w the log is empty, as it always is on rusticl, so only the kernel's code shows the mistake.
// bug: build-warning
// fixed: clean !build-warning
// says: bug gives `%d` a 64-bit integer
#include "case.h"

#define SOURCE(FORMAT) "kernel void tell(void) { printf(\"" FORMAT "\\n\", get_global_size(0)); }"

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    const char *source = is_variant(argc, argv, "bug") ? SOURCE("%d") : SOURCE("%lu");
    cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "-w", NULL, NULL)); // here
    OK(clEnqueueNDRangeKernel(queue, clCreateKernel(program, "tell", NULL), 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL)); // here
    OK(clFinish(queue));
}
