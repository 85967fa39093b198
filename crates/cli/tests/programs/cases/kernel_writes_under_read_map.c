// A kernel races with a later map for reading. Where the map is the buffer's own memory, its bytes change, and the host
// is not to blame for that.
// record-flags: --check-host
// slow: use-while-mapped
// gated: use-while-mapped
// ordered_and_stored: access-flags
#include "case.h"

static const char *source = "kernel void churn(global uint *out) {\n"
                            "    uint x = out[0];\n"
                            "    for (int i = 0; i < 1000000; i++) x = x * x + i;\n"
                            "    out[0] = x | 1;\n"
                            "}\n";

int main(int argc, char **argv) {
    int is_gated = is_variant(argc, argv, "gated"), is_ordered = is_variant(argc, argv, "ordered_and_stored");
    Setup s = setup();
    cl_command_queue compute = in_order(s), fetch = in_order(s);
    cl_kernel churn = kernel_from(s, source, "churn");
    cl_mem state = zeroed(s, CL_MEM_READ_WRITE, 1024);
    SET_ARG(churn, 0, state);

    size_t one = 1;
    cl_int status;
    cl_event gate = is_gated ? clCreateUserEvent(s.context, NULL) : NULL;
    OK(clEnqueueNDRangeKernel(compute, churn, 1, NULL, &one, NULL, is_gated, is_gated ? &gate : NULL, NULL));
    if (is_ordered) OK(clFinish(compute));
    cl_uint *view = clEnqueueMapBuffer(fetch, state, CL_TRUE, CL_MAP_READ, 0, 1024, 0, NULL, NULL, &status); // here
    OK(status);
    if (is_gated) OK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (is_ordered) view[100] = 1;
    OK(clFinish(compute));
    OK(clEnqueueUnmapMemObject(fetch, state, view, 0, NULL, NULL));
    OK(clFinish(fetch));
}
