kernel void paint(global uint *pixels, uint shade) {
    pixels[get_global_id(0)] = shade;
}
