// The program drops its context, fetches it back from the queue and retains it, as pyopencl does for
// `CommandQueue(create_some_context()).context`. Intel's CPU runtime refuses, and the program dies of that call.
// Other runtimes allow it, and skip the case.
// retain_fails: api-error
// beyond-pocl: a context that its queue does not keep valid
#include "case.h"

int main(void) {
    Setup s = setup();
    cl_command_queue queue = in_order(s);
    OK(clReleaseContext(s.context));
    cl_context again;
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof again, &again, NULL));
    if (clRetainContext(again) == CL_SUCCESS) skip("this runtime keeps the handle valid"); // here
}
