// The host enqueues faster than the device runs, and is stopped by a signal. Native kernels stand for slow ones.
// ahead: queue-backlog
// in_step: clean !queue-backlog
#include "case.h"
#include <signal.h>

static void CL_CALLBACK slow(void *unused) { usleep(20000); }

int main(int argc, char **argv) {
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    int is_ahead = is_variant(argc, argv, "ahead");
    cl_event sixtieth = NULL;
    for (int i = 0; i < (is_ahead ? 2000 : 60); i++) {
        if (clEnqueueNativeKernel(queue, slow, NULL, 0, 0, NULL, NULL, 0, NULL, i == 59 ? &sixtieth : NULL)) skip("no native kernels"); // here
        OK(clFlush(queue));
    }
    OK(clWaitForEvents(1, &sixtieth));
    if (is_ahead) usleep(200000), raise(SIGTERM);
}
