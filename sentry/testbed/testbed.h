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
long testbed_make_call(struct task *task, struct platform_trap *call, MAY_WAIT call_maker *make);
/* Traces the exec that has started a command, though no guest made that call. */
void testbed_trace_first_exec(struct task *task, const char *name, const char *const *argv);

/* A path that leads through the first component of one of these may be a finding when it is missing. Returns their
 * count. */
size_t testbed_watched_names(const char **names, size_t room);

/* `name` is as the guest gave it. */
void testbed_judge_failed_look_up(struct task *task, const char *name, long error);
void testbed_judge_failed_open(struct task *task, const char *name, int flags, long error);
/* Before the guest gets a descriptor for it. */
void testbed_judge_open(struct task *task, struct file *file, int flags);
/* When an exec has been checked, while the old program is still there. `named` is `program`, or a script for it. */
void testbed_judge_exec(struct task *task, struct file *named, struct file *program);
