/* The tasks that a call's arguments name. All are borrowed. */
#pragma once

#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* The caller for 0; NULL if there is none. */
static inline struct task *target_task(struct task *caller, int tid)
{
    return tid == 0 ? caller : task_find(caller->kernel, tid);
}
