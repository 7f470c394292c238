/*
 * The sentry's side of the resident, which lets a guest answer most of its own calls. Before a task goes back to its
 * guest, the sentry writes a mirror of its state on the desk, and opens that. The guest logs each change that it makes,
 * and the sentry replays the log. A call that the guest could not answer teaches the atlas what it lacked.
 */
#pragma once

#include "base/error.h"
#include "platform/platform.h"

struct file;
struct kernel;
struct syscall_table;
struct task;

int residents_init(struct kernel *kernel, struct error *error);
void residents_destroy(struct kernel *kernel);

/* Fills in how each call is to be made, as its row says. */
void resident_choose_ways(const struct syscall_table *table, uint8_t *ways);

/* For the run loop, round each call. */
void resident_before_call(struct task *task, const struct platform_trap *call);
void resident_after_call(struct task *task, const struct platform_trap *call, long result);
/* Parks. Gets the thread ready for the resident, or takes from it what it may no longer have. */
void resident_prepare(struct task *task);
/* Never waits. The last thing before the guest runs. */
void resident_open(struct task *task);

/* For the loader: the file is about to be mapped, so the parents of later programs may as well hold it. */
void resident_note_program(struct task *task, struct file *file, int host_fd, uint64_t token);
