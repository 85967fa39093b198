// Starts and ends in the ways of a Windows program. With LOADER, it is an OpenCL.dll that the program ships with.
#ifdef LOADER
__declspec(dllexport) int clGetPlatformIDs(unsigned room, void *platforms, unsigned *count) {
    *count = 42;
    return 0;
}
#else
#include "case.h"
#include <fcntl.h>
#include <io.h>
#include <process.h>

static Setup s;

static DWORD WINAPI fill(void *count) {
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    for (int i = 0; i < (int)(size_t)count; i++) {
        OK(clEnqueueFillBuffer(queue, buffer, &i, sizeof i, 0, 64, 0, NULL, NULL));
        if (i % 100 == 99) OK(clFinish(queue));
    }
    OK(clFinish(queue));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(queue));
    return 0;
}

// Leaves a read unfinished, behind `gate` if there is one.
static void start_read(cl_event gate) {
    static int result[16];
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, sizeof result);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof result, result, !!gate, gate ? &gate : NULL, NULL));
    OK(clFlush(queue));
}

int main(int argc, char **argv) {
    _setmode(1, _O_BINARY);
    if (is_variant(argc, argv, "count")) {
        cl_uint count = 0;
        OK(clGetPlatformIDs(0, NULL, &count));
        printf("platforms %u\n", count);
        return 0;
    }
    if (is_variant(argc, argv, "waits")) return getchar() != EOF;
    if (is_variant(argc, argv, "outlived")) {
        puts("ready");
        return _spawnl(_P_NOWAIT, "app.exe", "app", "waits", NULL) == -1;
    }
    s = setup();
    fill((void *)10);
    if (is_variant(argc, argv, "threads")) {
        for (int round = 0; round < 10; round++) {
            HANDLE threads[8];
            for (int i = 0; i < 8; i++) threads[i] = CreateThread(NULL, 0, fill, (void *)250, 0, NULL);
            WaitForMultipleObjects(8, threads, TRUE, INFINITE);
        }
    } else if (is_variant(argc, argv, "paused")) {
        fill((void *)5000);
        puts("ready");
        fflush(stdout);
        getchar();
        fill((void *)5000);
    } else if (is_variant(argc, argv, "crash")) {
        start_read(clCreateUserEvent(s.context, NULL));
        *(volatile int *)NULL = 0;  // cppcheck-suppress nullPointer
    } else if (argc > 2) {
        start_read(NULL);
        if (is_variant(argc, argv, "ExitProcess")) ExitProcess(atoi(argv[2]));
        exit(atoi(argv[2]));
    }
    puts("done");
    return 0;
}
#endif
