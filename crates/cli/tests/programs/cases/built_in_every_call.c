// A helper builds its program in every call. That is needed only where the options differ.
// same: repeated-build
// other_options: clean !repeated-build
// env: POCL_KERNEL_CACHE=0
#include "case.h"

int main(int argc, char **argv) {
    Setup s = setup();
    const char *source = "kernel void set(global int *p) { *p = VALUE; }";
    for (int call = 0; call < 11; call++) {
        char options[32];
        snprintf(options, sizeof options, "-DVALUE=%d", is_variant(argc, argv, "same") ? 0 : call);
        cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, NULL);
        OK(clBuildProgram(program, 0, NULL, options, NULL, NULL)); // here
        OK(clReleaseProgram(program));
    }
}
