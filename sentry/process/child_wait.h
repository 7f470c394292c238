/* wait4() and waitid(). */
#pragma once

#include "base/macros.h"
#include "sentry/task/usage.h"

struct task;

struct wait_request {
    int pid;          /* only this child or tracee, unless 0 */
    int pgid;         /* only members of this group, unless 0 */
    unsigned options; /* as waitid() takes them */
    bool wants_usage;
};

struct wait_report {
    int pid;
    uint32_t uid;
    int code;   /* CLD_* */
    int value;  /* the exit code or the signal: si_status */
    int status; /* as wait4() gives it */
    struct usage usage;
};

/* Waits. Returns 1 with a report, 0 if WNOHANG found none, -ECHILD or -ERESTARTSYS. */
MUST_USE int task_wait_for_child(struct task *task, const struct wait_request *request, struct wait_report *report);
