#include "sentry/process/process.h"

#include <sched.h>
#include <stdio.h>

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/process/internal.h"
#include "sentry/seccomp/filter.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

static int load_profile(struct tasks *tasks, const struct policy *policy, struct error *error)
{
    if (!policy->seccomp_program)
        return 0;
    int result = seccomp_profile_new(policy->seccomp_program, policy->seccomp_program_size, &tasks->profile);
    return result < 0 ? error_set_errno(error, result, "cannot load the seccomp profile") : 0;
}

/* The reaper is ours, and does not count against --pids-limit. */
void tasks_follow_limit(struct kernel *kernel)
{
    const struct policy *policy = kernel->policy;

    kernel->tasks->task_limit =
        policy->limits.tasks ? (unsigned)MIN(policy->limits.tasks, PID_LIMIT) + !policy->command_is_init : PID_LIMIT;
}

int tasks_init(struct kernel *kernel, struct error *error)
{
    const struct policy *policy = kernel->policy;
    struct tasks *tasks = kernel->tasks = NEW(struct tasks);
    if (!tasks)
        return error_set_errno(error, ENOMEM, "cannot make the process table");

    tasks_follow_limit(kernel);
    snprintf(tasks->hostname, UTS_NAME_SIZE, "%s", policy->identity.hostname ? policy->identity.hostname : "sandbox");
    snprintf(tasks->domain_name, UTS_NAME_SIZE, "(none)");
    if (sched_getaffinity(0, sizeof tasks->cpus, (cpu_set_t *)&tasks->cpus) < 0)
        return error_set_errno(error, errno, "cannot tell which CPUs the sandbox may use");
    if (load_profile(tasks, policy, error) < 0)
        return -1;

    struct task *reaper;
    int result = policy->command_is_init ? 0 : process_create(kernel, NULL, NULL, 0, &reaper);
    return result < 0 ? error_set_errno(error, result, "cannot start process 1") : 0;
}

void tasks_destroy(struct kernel *kernel)
{
    struct tasks *tasks = kernel->tasks;

    list_for_each_safe(process, &tasks->processes, struct process, kernel_link)
        process_reap(process);
    seccomp_filter_put(tasks->profile);
    mem_free(TAKE(kernel->tasks));
}

int process_set_rlimit(struct task *caller, struct process *process, int resource, struct rlimit_pair limit)
{
    struct rlimit_pair old = process->rlimits[resource];

    if (limit.soft > limit.hard)
        return -EINVAL;
    if (resource == RLIMIT_NOFILE && limit.hard > RLIMIT_MAX_FILES)
        return -EPERM;
    if (limit.hard > old.hard && !task_has_capability(caller, CAP_SYS_RESOURCE))
        return -EPERM;
    process->rlimits[resource] = limit;
    resident_close(&process->resident);

    struct task *agent = process == caller->process ? caller : process_live_task(process);
    if (!agent || limit.soft == old.soft)
        return 0;
    if (resource == RLIMIT_AS || resource == RLIMIT_DATA || resource == RLIMIT_STACK)
        task_update_host(agent, HOST_RLIMITS);
    if (resource == RLIMIT_CPU && timers_apply_cpu_limit(process) < 0) {
        process->rlimits[resource] = old;
        return -ENOMEM;
    }
    return 0;
}
