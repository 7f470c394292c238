/*
 * A guest's seccomp filters, and the policy's profile, which is the oldest filter of every task. The sentry evaluates
 * them; none reaches the host.
 */
#pragma once

#include <linux/filter.h>

#include "platform/platform.h"

struct seccomp_filter;
struct task;

/* Both accept NULL. */
struct seccomp_filter *seccomp_filter_get(struct seccomp_filter *filter);
void seccomp_filter_put(struct seccomp_filter *filter);

/* Copies a compiled profile of `size` bytes. Returns 0, -EINVAL or -ENOMEM. */
MUST_USE int seccomp_profile_new(const struct sock_filter *program, size_t size, struct seccomp_filter **profile);

/* seccomp()'s two modes. The second returns 0, an error, or the id of a thread that cannot be synchronised. */
int seccomp_set_strict(struct task *task);
int seccomp_set_filter(struct task *task, uint32_t flags, guest_addr program);

/* SECCOMP_MODE_*, and the number of filters, as /proc shows them. */
int seccomp_mode(const struct task *task);
unsigned seccomp_filter_count(const struct task *task);

/* For the run loop, when task->seccomp is set: whether a filter could refuse a call that the host runs by itself. */
bool seccomp_restricts_native_calls(const struct task *task);
/* The same for a call that the resident answers. */
bool seccomp_restricts_resident_calls(const struct task *task);

/*
 * For the run loop, when task->seccomp is set: whether the call may go ahead. If not, `*result` is its result, and
 * any signal has been sent. May park for a tracer, which may change the call.
 */
bool seccomp_allows(struct task *task, struct platform_trap *call, long *result);
