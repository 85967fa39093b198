// Takes each walker a thousand random steps to the left or to the right.
kernel void walk(global int *places, uint block) {
    uint walker = get_global_id(0);
    uint state = (block << 16 | walker) * 2654435761u;
    int place = places[walker];
    for (int step = 0; step < 1000; step++) {
        state = state * 1664525u + 1013904223u;
        place += state >> 31 ? 1 : -1;
    }
    places[walker] = place;
}
