// Host memory is lent out in many ways. Each that the host breaks has a twin in which only the
// program's own commands change it, or in which the host has seen the end in some roundabout way.
// record-flags: --check-host
// unmapped_source: host-memory-changed
// cleared_destination: host-memory-changed
// destination_in_dead_frame: host-memory-changed
// staging_refilled: host-memory-changed
// row_of_rectangle: host-memory-changed
// before_a_poll: host-memory-changed
// after_the_gate: host-memory-changed
// under_a_writing_kernel: host-memory-changed
// borrowed_image: host-memory-changed
// gap_of_rectangle: clean
// read_into_source: clean
// before_the_gate: clean
// kernel_writes_behind_gate: clean
// mapped_between_kernels: clean
// seen_through_another_queue: clean
// freed_in_destructor: clean
// read_map_as_destination: clean
#include "unseen_wait.h"
#include <sys/mman.h>

enum { SIDE = 256, BYTES = SIDE * SIDE };
#define IS(name) is_variant(argc, argv, name)

static Setup s;
static cl_command_queue queue;
static cl_mem buffer;

static cl_mem borrowing(void *memory) {
    cl_int status;
    cl_mem borrowed = clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, BYTES, memory, &status);
    OK(status);
    return borrowed;
}

static void increment(cl_mem data, cl_event gate) {
    cl_kernel kernel = kernel_from(s, "kernel void add(global uchar *d) { d[get_global_id(0)]++; }", "add");
    size_t size = BYTES;
    SET_ARG(kernel, 0, data);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, !!gate, gate ? &gate : NULL, NULL)); // here: under_a_writing_kernel
}

static cl_event upload(const void *source, cl_event gate) {
    cl_event event;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, source, !!gate, gate ? &gate : NULL, &event)); // here: unmapped_source staging_refilled before_a_poll after_the_gate
    return event;
}

static void download(void *destination, size_t bytes) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, destination, 0, NULL, NULL)); // here: cleared_destination destination_in_dead_frame
}

static void download_to_frame(void) {
    char frame[BYTES];
    download(frame, 16);
}

static char *map(cl_mem mapped, cl_map_flags flags) {
    cl_int status;
    char *view = clEnqueueMapBuffer(queue, mapped, CL_TRUE, flags, 0, BYTES, 0, NULL, NULL, &status);
    OK(status);
    return view;
}

static void CL_CALLBACK clear(cl_mem mem, void *memory) { memset(memory, 9, BYTES); }

int main(int argc, char **argv) {
    s = setup();
    queue = queue_on(s, s.device, CL_QUEUE_PROFILING_ENABLE);
    buffer = zeroed(s, CL_MEM_READ_WRITE, BYTES);
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(memory, 1, BYTES);
    cl_event gate = clCreateUserEvent(s.context, NULL);

    if (IS("unmapped_source")) {
        cl_event sent = upload(memory, NULL);
        OK(clFlush(queue));
        // This wait keeps the runtime itself from crashing.
        wait_unseen(sent);
        munmap(memory, BYTES);
    } else if (IS("cleared_destination")) {
        download(memory, BYTES);
        memset(memory, 5, BYTES);
    } else if (IS("destination_in_dead_frame")) {
        download_to_frame();
    } else if (IS("staging_refilled") || IS("read_map_as_destination")) {
        cl_mem pinned = zeroed(s, CL_MEM_ALLOC_HOST_PTR, BYTES);
        char *view = map(pinned, IS("staging_refilled") ? CL_MAP_WRITE : CL_MAP_READ);
        upload(IS("staging_refilled") ? view : memory, NULL);
        if (IS("staging_refilled")) view[100] = 7;
        else download(view, BYTES);
        OK(clEnqueueUnmapMemObject(queue, pinned, view, 0, NULL, NULL));
    } else if (IS("row_of_rectangle") || IS("gap_of_rectangle")) {
        size_t origin[3] = {0}, corner[3] = {8, 2}, region[3] = {16, 16, 1};
        OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, origin, corner, region, 0, 0, SIDE, 0, memory, 0, NULL, NULL)); // here: row_of_rectangle
        memory[5 * SIDE + (IS("row_of_rectangle") ? 23 : 24)] = 7;
    } else if (IS("before_a_poll")) {
        cl_event sent = upload(memory, NULL);
        OK(clFlush(queue));
        memory[BYTES - 1] = 7;
        for (cl_int status = CL_QUEUED; status > CL_COMPLETE;) {
            OK(clGetEventInfo(sent, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        }
    } else if (IS("before_the_gate") || IS("after_the_gate")) {
        upload(memory, gate);
        memory[0] = 7;
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        if (IS("after_the_gate")) memory[0] = 8;
    } else if (IS("under_a_writing_kernel")) {
        increment(borrowing(memory), NULL);
        memory[77] = 50;
    } else if (IS("kernel_writes_behind_gate")) {
        cl_mem borrowed = borrowing(memory);
        increment(borrowed, NULL);
        increment(borrowed, gate);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        increment(borrowed, NULL);
    } else if (IS("borrowed_image")) {
        cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
        cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 16, 16, .image_row_pitch = SIDE};
        cl_mem image = clCreateImage(s.context, CL_MEM_USE_HOST_PTR, &format, &shape, memory, NULL);
        size_t origin[3] = {0}, region[3] = {16, 16, 1};
        OK(clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, 0, 0, NULL, NULL)); // here: borrowed_image
        memory[15 * SIDE + 63] = 7;
    } else if (IS("read_into_source")) {
        upload(memory, NULL);
        increment(buffer, NULL);
        download(memory, BYTES);
    } else if (IS("mapped_between_kernels")) {
        cl_mem borrowed = borrowing(memory);
        increment(borrowed, NULL);
        char *view = map(borrowed, CL_MAP_WRITE);
        view[3] = 7;
        OK(clEnqueueUnmapMemObject(queue, borrowed, view, 0, NULL, NULL));
        increment(borrowed, NULL);
    } else if (IS("seen_through_another_queue")) {
        cl_command_queue other = in_order(s);
        cl_event sent = upload(memory, NULL);
        OK(clFlush(queue));
        OK(clEnqueueMarkerWithWaitList(other, 1, &sent, NULL));
        OK(clFinish(other));
        memory[0] = 7;
    } else if (IS("freed_in_destructor")) {
        cl_mem borrowed = borrowing(memory);
        OK(clSetMemObjectDestructorCallback(borrowed, clear, memory));
        increment(borrowed, NULL);
        OK(clReleaseMemObject(borrowed));
    }
    OK(clFinish(queue));
}
