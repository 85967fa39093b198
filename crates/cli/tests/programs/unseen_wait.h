// Waits for a command in a way that orders nothing, since it asks the driver behind every tracer's back.
#pragma once
#include "case.h"

#include <CL/cl_icd.h>

static inline void wait_unseen(cl_event event) {
    cl_int (*ask)(cl_event, cl_event_info, size_t, void *, size_t *) = (*(cl_icd_dispatch **)event)->clGetEventInfo;
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE; usleep(1000))
        OK(ask(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
}
