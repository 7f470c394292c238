/* Resource limits: their first values, and the three that the host has to enforce. */
#include "sentry/task/rlimit.h"

#include <sys/syscall.h>

#include "policy/policy.h"
#include "sentry/task/task.h"

uint64_t task_rlimit(const struct task *task, int resource)
{
    return task->process->rlimits[resource].soft;
}

void rlimits_init(struct rlimit_pair limits[RLIMIT_COUNT], const struct policy_limits *policy)
{
    for (int resource = 0; resource < RLIMIT_COUNT; resource++)
        limits[resource] = (struct rlimit_pair){ RLIMIT_UNLIMITED, RLIMIT_UNLIMITED };

    /* What a login on a current distribution gets. */
    limits[RLIMIT_STACK].soft = 8 * MIB;
    limits[RLIMIT_CORE].soft = 0;
    limits[RLIMIT_NOFILE] = (struct rlimit_pair){ 1024, 524288 };
    limits[RLIMIT_MEMLOCK] = (struct rlimit_pair){ 8 * MIB, 8 * MIB };
    limits[RLIMIT_SIGPENDING] = (struct rlimit_pair){ 16384, 16384 };
    limits[RLIMIT_MSGQUEUE] = (struct rlimit_pair){ 819200, 819200 };
    limits[RLIMIT_NICE] = limits[RLIMIT_RTPRIO] = (struct rlimit_pair){ 0, 0 };
    if (policy->tasks)
        limits[RLIMIT_NPROC] = (struct rlimit_pair){ policy->tasks, policy->tasks };

    for (int resource = 0; resource < RLIMIT_COUNT; resource++) {
        const struct policy_ulimit *given = &policy->ulimits[resource];
        if (given->is_set)
            limits[resource] = (struct rlimit_pair){ given->soft, given->hard };
    }
    limits[RLIMIT_NOFILE].soft = MIN(limits[RLIMIT_NOFILE].soft, RLIMIT_MAX_FILES);
    limits[RLIMIT_NOFILE].hard = MIN(limits[RLIMIT_NOFILE].hard, RLIMIT_MAX_FILES);
}

/* The host's hard limit stays high if it can, so that the guest's may rise again. */
static void mirror(struct task *task, int resource)
{
    const uint64_t args[6] = { (uint64_t)resource };
    struct rlimit_pair limit = { task_rlimit(task, resource), RLIMIT_UNLIMITED };

    if (platform_call_with(task->thread, SYS_setrlimit, args, 1, &limit, sizeof limit) != -EPERM)
        return;
    limit.hard = limit.soft;
    /* If this fails too, the host's own limit is the lower one. */
    platform_call_with(task->thread, SYS_setrlimit, args, 1, &limit, sizeof limit);
}

static const int enforced_by_host[RLIMITS_ON_HOST] = { RLIMIT_AS, RLIMIT_DATA, RLIMIT_STACK };

void rlimits_apply_on_host(struct task *task)
{
    for (size_t i = 0; i < RLIMITS_ON_HOST; i++)
        mirror(task, enforced_by_host[i]);
}

void rlimits_note_inherited(struct kernel *kernel)
{
    for (size_t i = 0; i < RLIMITS_ON_HOST; i++) {
        struct rlimit limit = { 0 };
        getrlimit(enforced_by_host[i], &limit);
        kernel->inherited_limits[i] = limit.rlim_cur;
    }
}

void rlimits_start_on_host(struct task *task)
{
    for (size_t i = 0; i < RLIMITS_ON_HOST; i++) {
        if (task_rlimit(task, enforced_by_host[i]) != task->kernel->inherited_limits[i])
            mirror(task, enforced_by_host[i]);
    }
}
