// A layer of the user's own, which says when it sees an upload.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>

static cl_icd_dispatch own;
static const cl_icd_dispatch *next;

static cl_int upload(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *data,
                     cl_uint count, const cl_event *waits, cl_event *event) {
    puts("the layer saw an upload");
    return next->clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, data, count, waits, event);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size) *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out, const cl_icd_dispatch **table) {
    next = target;
    own.clEnqueueWriteBuffer = upload;
    *count_out = sizeof own / sizeof(void *);
    *table = &own;
    return CL_SUCCESS;
}
