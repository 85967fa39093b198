// The mean of each pixel and its eight neighbours. Pixels past the edge repeat the edge.
kernel void blur(global const uint *src, global uint *dst) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    uint sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += src[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    dst[y * width + x] = sum / 9;
}
