/*
 * A second guard on --memory and --cpus, where the launcher is alone in a v2 cgroup that it may divide, as under
 * `systemd-run --user --scope -p Delegate=yes`. The sentry enforces both limits in any case, so nothing here fails.
 */
#pragma once

#include "policy/policy.h"

/* Zeroed, it is none, and every function but the first does nothing. */
struct limit_cgroup {
    char *delegated, *folder;       /* the caller's cgroup, and ours beneath it */
    bool limits_memory, limits_cpu; /* whether the host took each limit */
};

/* Moves this process, and so those that it starts, into a new cgroup with these limits, if it can. */
void limit_cgroup_enter(struct limit_cgroup *cgroup, const struct policy_limits *limits);
/* Whether the host has killed a process there for want of memory. */
bool limit_cgroup_ran_out(const struct limit_cgroup *cgroup);
/* Call once the guests have ended, so that a small share does not slow the summary of a run. */
void limit_cgroup_lift_cpu(const struct limit_cgroup *cgroup);
/* Call once the other processes have ended. */
void limit_cgroup_leave(struct limit_cgroup *cgroup);
