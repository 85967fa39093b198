// Adds 1 to every second element, starting at `lane`.
kernel void count(global int *counts, int lane) {
    counts[2 * get_global_id(0) + lane] += 1;
}
