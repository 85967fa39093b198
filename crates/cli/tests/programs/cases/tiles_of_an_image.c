// Two queues work on one image: one fills its left half, and the other copies its right half to a buffer.
// apart: clean
// one_column_shared: missing-dependency
// sub_buffer_read_early: missing-dependency
#include "case.h"

enum { SIDE = 32, PIXEL = 4, HALF_BYTES = SIDE * SIDE / 2 * PIXEL };

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue left = in_order(s), right = in_order(s);
    static unsigned char pixels[SIDE * SIDE * PIXEL];
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem image = clCreateImage(s.context, CL_MEM_COPY_HOST_PTR, &format, &desc, pixels, NULL);
    if (!image) skip("no images");
    cl_mem whole = zeroed(s, CL_MEM_READ_WRITE, 2 * HALF_BYTES);
    cl_buffer_region around_middle = {HALF_BYTES / 2, HALF_BYTES};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &around_middle, NULL);

    cl_uint colour[4] = {1, 2, 3, 4};
    size_t corner[3] = {0}, half[3] = {SIDE / 2, SIDE, 1};
    size_t middle[3] = {SIDE / 2 - is_variant(argc, argv, "one_column_shared")};
    size_t bytes = HALF_BYTES / 2 + is_variant(argc, argv, "sub_buffer_read_early");
    OK(clEnqueueFillImage(left, image, colour, corner, half, 0, NULL, NULL)); // here: one_column_shared
    OK(clEnqueueCopyImageToBuffer(right, image, whole, middle, half, HALF_BYTES, 0, NULL, NULL)); // here
    OK(clEnqueueReadBuffer(left, part, CL_TRUE, 0, bytes, pixels, 0, NULL, NULL)); // here: sub_buffer_read_early
    OK(clFinish(right));
}
