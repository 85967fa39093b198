// The mean of the square around each pixel. Pixels past the edge repeat the edge.
kernel void blur(global const uint *src, global uint *dst, int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    uint sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += src[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    dst[y * width + x] = sum / ((2 * radius + 1) * (2 * radius + 1));
}
