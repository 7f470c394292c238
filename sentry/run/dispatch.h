/* From a trapped call to its handler and back. */
#pragma once

#include "platform/platform.h"

struct task;

/* How the task must run for everything that watches its calls to see them. */
enum run_mode dispatch_run_mode(struct task *task);

/* Serves the call that a task trapped with while it ran in `mode`, and sets and returns its result. */
long dispatch_call(struct task *task, struct platform_trap *call);
