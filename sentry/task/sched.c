/* Scheduling attributes, and who may change whose. */
#include "sentry/task/sched.h"

#include <sched.h>
#include <sys/syscall.h>

#include "sentry/task/table.h"
#include "sentry/task/task.h"

unsigned cpu_mask_count(const struct cpu_mask *mask)
{
    unsigned count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
        count += (unsigned)__builtin_popcountll(mask->words[i]);
    return count;
}

bool sched_policy_is_realtime(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

bool sched_policy_is_known(int policy)
{
    return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE || sched_policy_is_realtime(policy);
}

void task_sched_init(struct task *task, const struct task *parent)
{
    struct task_sched *sched = &task->sched;

    if (!parent) {
        *sched = (struct task_sched){ .affinity = task->kernel->tasks->cpus, .timer_slack_ns = DEFAULT_TIMER_SLACK_NS };
        return;
    }
    *sched = parent->sched;
    if (sched->reset_on_fork) {
        if (sched_policy_is_realtime(sched->policy))
            sched->policy = SCHED_OTHER;
        sched->priority = 0;
        sched->nice = MAX(sched->nice, 0);
        sched->reset_on_fork = false;
    }
}

bool task_may_schedule(const struct task *caller, const struct task *target)
{
    const struct cred *own = caller->cred;
    const struct cred *other = target->cred;

    if (cred_has_capability(own, CAP_SYS_NICE))
        return true;
    return (own->uid.effective == other->uid.real || own->uid.effective == other->uid.effective) &&
           !(other->permitted & ~own->permitted);
}

int task_set_affinity(struct task *task, const struct cpu_mask *mask)
{
    struct cpu_mask allowed = task->kernel->tasks->cpus;

    for (size_t i = 0; i < ARRAY_SIZE(allowed.words); i++)
        allowed.words[i] &= mask->words[i];
    if (cpu_mask_count(&allowed) == 0)
        return -EINVAL;
    task->sched.affinity = allowed;
    task_update_host(task, HOST_AFFINITY);
    return 0;
}

static bool may_lower_nice(const struct task *caller, const struct task *target, int nice)
{
    return (uint64_t)(NICE_MAX + 1 - nice) <= task_rlimit(target, RLIMIT_NICE) ||
           task_has_capability(caller, CAP_SYS_NICE);
}

int task_set_nice(const struct task *caller, struct task *target, int nice)
{
    nice = MAX(NICE_MIN, MIN(nice, NICE_MAX));
    if (!task_may_schedule(caller, target))
        return -EPERM;
    if (nice < target->sched.nice && !may_lower_nice(caller, target, nice))
        return -EACCES;
    if (nice != target->sched.nice) {
        target->sched.nice = nice;
        task_update_host(target, HOST_NICE);
    }
    return 0;
}

static bool needs_privilege(const struct task *caller, const struct task *target, const struct sched_request *request)
{
    const struct task_sched *old = &target->sched;

    if (sched_policy_is_realtime(request->policy)) {
        uint64_t limit = task_rlimit(target, RLIMIT_RTPRIO);
        if (request->policy != old->policy && limit == 0)
            return true;
        if (request->priority > old->priority && (uint64_t)request->priority > limit)
            return true;
    } else if (request->nice < old->nice && !may_lower_nice(caller, target, request->nice)) {
        return true;
    }
    if (old->policy == SCHED_IDLE && request->policy != SCHED_IDLE && !may_lower_nice(caller, target, old->nice))
        return true;
    return old->reset_on_fork && !request->reset_on_fork;
}

int task_set_scheduler(const struct task *caller, struct task *target, const struct sched_request *request)
{
    bool is_realtime = sched_policy_is_realtime(request->policy);

    if (!sched_policy_is_known(request->policy) || request->priority < 0 || request->priority > REALTIME_PRIORITY_MAX ||
        is_realtime != (request->priority != 0))
        return -EINVAL;
    if (!task_may_schedule(caller, target) ||
        (needs_privilege(caller, target, request) && !task_has_capability(caller, CAP_SYS_NICE)))
        return -EPERM;
    target->sched.policy = request->policy;
    target->sched.priority = request->priority;
    target->sched.reset_on_fork = request->reset_on_fork;
    return is_realtime || request->policy == SCHED_IDLE ? 0 : task_set_nice(caller, target, request->nice);
}

static void apply_on_host(struct task *task, struct task_work *work)
{
    unsigned stale = task->stale_on_host;

    task->stale_on_host = 0;
    if (!task->thread)
        return;
    if (stale & HOST_RLIMITS)
        rlimits_apply_on_host(task);
    if (stale & HOST_AFFINITY) {
        struct cpu_mask mask = task->sched.affinity;
        platform_call_with(task->thread, SYS_sched_setaffinity, (uint64_t[6]){ 0, sizeof mask }, 2, &mask, sizeof mask);
    }
    /* A guest may yield to the host's other work, but never gets ahead of it. */
    if (stale & HOST_NICE && task->sched.nice > 0)
        platform_call(task->thread, SYS_setpriority, (uint64_t[6]){ PRIO_PROCESS, 0, (uint64_t)task->sched.nice });
}

void task_update_host(struct task *task, enum host_setting setting)
{
    if (task->state != TASK_ALIVE || process_is_reaper(task->process))
        return;
    task->stale_on_host |= setting;
    task->host_work.run = apply_on_host;
    task_add_work(task, &task->host_work);
}
