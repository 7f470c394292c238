/*
 * The sentry's half of the testbed: the trace, injected faults, and the rules that raise findings. The rules are always
 * on, and cost an ordinary call a comparison or two. Every hook runs on the task's own fiber, and may park.
 */
#pragma once

#include "base/error.h"
#include "platform/platform.h"

struct file;
struct kernel;
struct task;

/* Call it once the guest's file tree is built. */
int testbed_init(struct kernel *kernel, struct error *error);
void testbed_destroy(struct kernel *kernel);

/* Whether a call that the host would run has to be traced or tampered with. */
bool testbed_needs_native_calls(const struct kernel *kernel);

typedef long call_maker(struct task *task, struct platform_trap *call);
/* Makes a call, unless a fault is injected in its place, then traces and judges it. Returns its result. */
long testbed_make_call(struct task *task, struct platform_trap *call, call_maker *make);

/* Whether a failed open of this name for reading may be a finding, so that the sentry has to see it. */
bool testbed_watches_name(const char *name);
/* After an open of `name`, as the guest gave it. `file` is NULL if that failed with `error`. */
void testbed_judge_open(struct task *task, const char *name, int flags, struct file *file, int error);
/* When an exec has been checked, while the old program is still there. */
void testbed_judge_exec(struct task *task, struct file *program);
