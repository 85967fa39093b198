// Finds the bytes that a kernel has changed.
#pragma once
#include <stdio.h>

// Writes a JSON list of the runs that differ, each as its start and its end.
static inline void print_changes(FILE *out, const unsigned char *before, const unsigned char *after, size_t size) {
    const char *comma = "";
    fputc('[', out);
    for (size_t at = 0; at < size; at++) {
        size_t start = at;
        while (at < size && before[at] != after[at]) at++;
        if (at > start) fprintf(out, "%s[%zu,%zu]", comma, start, at), comma = ",";
    }
    fputc(']', out);
}
