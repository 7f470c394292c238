/* The life of the process table, and the limits on it and on each process. */
#pragma once

#include "base/error.h"
#include "sentry/task/rlimit.h"

struct kernel;

/* Sets kernel->tasks (see sentry/task/table.h), and starts the reaper unless the command is to be process 1. */
int tasks_init(struct kernel *kernel, struct error *error);
void tasks_destroy(struct kernel *kernel);

/* Takes the limit on tasks from kernel->policy. */
void tasks_follow_limit(struct kernel *kernel);
/* setrlimit() by `caller` on `process`. May park. Returns 0, -EINVAL or -EPERM. */
int process_set_rlimit(struct task *caller, struct process *process, int resource, struct rlimit_pair limit);
