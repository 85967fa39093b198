// Extensions' functions, declared here because headers differ in which they have.
#pragma once
#include "case.h"

#define WAITS cl_uint, const cl_event *, cl_event *

static inline void *fetch(Setup s, const char *name) {
    cl_platform_id platform;
    OK(clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!function) skip(name);
    return function;
}

#define FETCH(s, result, name, ...) result (CL_API_CALL * name)(__VA_ARGS__) = fetch(s, #name)

// Skips the case unless the device has the extension. Gives its version, or 0 before OpenCL 3.0.
static inline cl_version require(Setup s, const char *extension) {
    static char names[1 << 14];
    static cl_name_version list[256];
    OK(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS, sizeof names, names, NULL));
    if (!strstr(names, extension)) skip(extension);
    clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof list, list, NULL);
    for (size_t i = 0; i < sizeof list / sizeof *list; i++)
        if (!strcmp(list[i].name, extension)) return list[i].version;
    return 0;
}
