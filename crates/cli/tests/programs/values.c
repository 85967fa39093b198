// Runs the kernels that its arguments name, one after another, and reads `out` back. Each has the same parameters.
// `in` holds 1 + i / 8, `index` a permutation, `out` zeros, and `fresh` nothing.
// Six words change the set-up: `odd` makes one index too large, `nan` puts one in `in` (with `odd`, an infinity), `view` makes `in` a sub-buffer,
// `open` gives no work-group size, and `binary` keeps a cache of the program. With `small`, only the first two kernels are built.
#include "case.h"
#include <math.h>

enum { COUNT = 256 };

static const char *SOURCE =
    "#define K(name) kernel void name(global const float *in, global const int *index, global float *out, global float *fresh, local float *shared)\n"
    "#define I get_global_id(0)\n"
    "#define L get_local_id(0)\n"
    "#define WAIT barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#if !defined __x86_64__ && !defined __aarch64__\n#define SIMULATED 1\n#else\n#define SIMULATED 0\n#endif\n"
    "typedef struct { char tag; float mass; } Padded;\n"
    "constant float lowest = -INFINITY;\n"
    "K(root) { out[I] = sqrt(in[I] - 2); }\n"
    "K(scatter) { out[index[I]] = 1; }\n"
    "\n#ifndef SMALL\n"
    "K(mask_by_name) { out[I] = I % 2 ? in[I] : lowest; }\n"
    "K(cancel) { out[I] = in[I] * (in[0] - 1); }\n"
    "K(divide) { out[I] = 1 / (in[I] - 2); }\n"
    "K(root_odd) { if (I < 128) fresh[2 * I + 1] = sqrt(in[I] - 2); }\n"
    "K(use_odd) { if (I < 128) out[I] = fresh[2 * I + 1] + 1; }\n"
    "K(twice) { out[I] *= 2; }\n"
    "K(scale) { out[I] = 3 * in[I]; }\n"
    "K(copy) { out[I] = in[I]; }\n"
    "K(mask) { out[I] = I % 2 ? in[I] : -INFINITY; }\n"
    "K(negate) { out[I] = -out[I]; }\n"
    "K(mark) { out[I] = I % 2 ? in[I] : NAN; }\n"
    "K(mend) { if (!isfinite(out[I])) out[I] = 0; }\n"
    "K(pack) { out[I] = as_float(-index[I]); }\n"
    "K(root_aside) { fresh[I] = sqrt(in[I] - 2); }\n"
    "K(fill_half) { if (index[I] < 128) fresh[index[I]] = 1; }\n"
    "K(add_fresh) { out[I] = in[I] + fresh[index[I] % 256]; }\n"
    "K(largest_fresh) { out[I] = fmax(in[I], fresh[index[I] % 256]); }\n"
    "K(zero_fresh) { out[I] = in[I] + (in[0] - 1) * fresh[index[I] % 256]; }\n"
    "K(copy_fresh) { out[I] = fresh[I]; }\n"
    "K(use_half) { out[I] = 2 * fresh[index[I] % 128]; }\n"
    "K(scatter_back) { out[(long)(index[I] % 256) - 3] = 0; }\n"
    "K(gather) { out[I] = in[index[I]]; }\n"
    "K(gather_far) { out[I] = in[(long)index[I] * FAR << 30]; }\n"
    "K(spin) { while (((volatile global float *)in)[0] > 1 - FAR) {} out[I] = 1; }\n"
    "K(table) { float t[4] = {1, 2, 3, in[0]}; out[I] = t[index[I] % 5]; }\n"
    "K(count) { out[index[I] % 4] += 1; }\n"
    "K(count_atomically) { atomic_inc((global int *)out + index[I] % 4); }\n"
    "K(shift) { out[I] = in[I] + out[(I + 1) % 256]; }\n"
    "K(neighbour) { shared[L] = in[I];\n"
    "  out[I] = shared[(L + 1) % 64]; }\n"
    "K(neighbour_waits) { shared[L] = in[I]; WAIT; out[I] = shared[(L + 1) % 64]; }\n"
    "K(flag) { if (in[I] > 3 && !out[0]) out[0] = 1; }\n"
    "K(broadcast) { shared[0] = in[get_group_id(0)]; out[I] = shared[0]; }\n"
    "K(early_return) { if (index[I] > 250) return; shared[L] = 1; WAIT; out[I] = shared[L]; }\n"
    "K(unset) { float sum; for (int k = 0; k < index[1]; k++) sum += in[k]; out[I] = sum; }\n"
    "K(unset_local) { if (index[I] < 200) shared[L] = in[I]; WAIT; float sum = 0; for (int k = 0; k < 64; k++) sum += shared[k]; out[I] = sum; }\n"
    "K(padded) { Padded p; p.tag = 1; p.mass = in[I]; if (I < 128) ((global Padded *)out)[I] = p; }\n"
    "K(triple) { float3 v; v.x = v.y = v.z = in[I]; if (I < 64) ((global float3 *)out)[I] = v; }\n"
    "K(by_group) { out[I] = L; }\n"
    "K(add_floats) { volatile global int *p = (global int *)out; int old; do old = *p; while (atomic_cmpxchg(p, old, as_int(as_float(old) + 1 / in[I])) != old); }\n"
    "K(by_vendor) { out[I] = in[I] + (I == 70) * SIMULATED; }\n"
    "K(rounded) { out[I] = in[I] * (1 + SIMULATED * 1e-6f); }\n"
    "K(threshold) { out[I] = in[I] * (1 + SIMULATED * 1e-6f) > 1.125f + I / 8.f - 0.125f; }\n"
    "K(append) { if (I < 200) out[1 + atomic_inc((global int *)out)] = in[I]; }\n"
    "#endif\n";

static int has(char **words, const char *word) {
    while (*++words) if (!strcmp(*words, word)) return 1;
    return 0;
}

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    static unsigned char binary[1 << 24];
    FILE *saved = has(argv, "binary") ? fopen("kernels.bin", "rb") : NULL;
    size_t size = saved ? fread(binary, 1, sizeof binary, saved) : 0;
    cl_program program = size ? clCreateProgramWithBinary(s.context, 1, &s.device, &size, (const unsigned char *[]){binary}, NULL, NULL)
                              : clCreateProgramWithSource(s.context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, size ? NULL : has(argv, "small") ? "-D SMALL" : "-w -D FAR=0", NULL, NULL));
    if (has(argv, "binary") && !saved && (saved = fopen("kernels.bin", "wb"))) {
        OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), (unsigned char *[]){binary}, NULL));
        fwrite(binary, 1, size, saved);
    }
    if (saved) fclose(saved);
    float numbers[COUNT];
    int order[COUNT];
    for (int i = 0; i < COUNT; i++) numbers[i] = 1 + i / 8.f, order[i] = i == 100 && has(argv, "odd") ? COUNT : i * 37 % COUNT;
    if (has(argv, "nan")) numbers[9] = has(argv, "odd") ? INFINITY : NAN;
    // A stray access stays within the arena, except in the replay.
    cl_mem arena = zeroed(s, CL_MEM_READ_WRITE, 5 * sizeof numbers);
    cl_mem samples = clCreateSubBuffer(arena, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){sizeof numbers, sizeof numbers}, NULL);
    cl_mem results = clCreateSubBuffer(arena, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){3 * sizeof numbers, sizeof numbers}, NULL);
    cl_mem indices = zeroed(s, CL_MEM_READ_ONLY, sizeof order);
    cl_mem scratch = clCreateBuffer(s.context, CL_MEM_READ_WRITE, sizeof numbers, NULL, NULL);
    if (!has(argv, "view")) samples = zeroed(s, CL_MEM_READ_ONLY, sizeof numbers);
    OK(clEnqueueWriteBuffer(queue, samples, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL)); // upload
    OK(clEnqueueWriteBuffer(queue, indices, CL_TRUE, 0, sizeof order, order, 0, NULL, NULL));
    for (int i = 1; i < argc; i++) {
        if (strstr("open odd nan view binary small", argv[i])) continue;
        cl_kernel kernel = clCreateKernel(program, argv[i], NULL);
        SET_ARG(kernel, 0, samples);
        SET_ARG(kernel, 1, indices);
        SET_ARG(kernel, 2, results);
        SET_ARG(kernel, 3, scratch);
        OK(clSetKernelArg(kernel, 4, 64 * sizeof(float), NULL));
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){COUNT}, has(argv, "open") ? NULL : (size_t[]){64}, 0, NULL, NULL)); // launch
    }
    OK(clEnqueueReadBuffer(queue, results, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
}
