/* fork(), vfork(), clone() and clone3(). */
#pragma once

#include "platform/platform.h"

struct task;

struct clone_request {
    uint64_t flags; /* CLONE_*, without the signal */
    int exit_signal;
    guest_addr stack; /* the child's stack pointer, or 0 to keep the parent's */
    guest_addr parent_tid, child_tid, pidfd;
    uint64_t tls;
};

/* Parks; with CLONE_VFORK, until the child execs or exits. Returns the child's id or a negative errno. */
long task_clone(struct task *task, const struct clone_request *request);

/* Points the registers of a child that has yet to run at its own stack and thread-local storage. */
void clone_set_registers(struct platform_thread *child, const struct clone_request *request);

/* Refuses any CLONE_NEW* in `flags` as a kernel without namespaces does. Returns 0, -EPERM or -EINVAL. */
int check_namespace_flags(const struct task *task, uint64_t flags);
