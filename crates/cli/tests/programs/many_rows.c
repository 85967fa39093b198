// Uploads one column of a table that has more rows than --check-host watches.
#include "case.h"

enum { ROWS = 300000, PITCH = 8 };

int main(void) {
    static char table[ROWS * PITCH];
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    cl_mem column = zeroed(s, CL_MEM_READ_WRITE, ROWS);
    size_t origin[] = {0, 0, 0}, region[] = {1, ROWS, 1};
    OK(clEnqueueWriteBufferRect(queue, column, CL_FALSE, origin, origin, region, 1, 0, PITCH, 0, table, 0, NULL, NULL));
    OK(clFinish(queue));
}
