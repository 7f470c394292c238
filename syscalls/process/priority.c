/* Nice values and I/O priorities, which are asked of and set on a task, a process group or a user. */
#include <linux/ioprio.h>

#include "sentry/core/kernel.h"
#include "sentry/task/session.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

#define IO_CLASS_SHIFT 13
#define IO_LEVEL_MASK 7

/* One pass over the tasks that a call names. `result` starts as -ESRCH. */
struct visit {
    void (*apply)(struct visit *visit, struct task *target);
    struct task *caller;
    int value;
    long result;
};

static void visit_process(struct visit *visit, const struct process *process, uint32_t uid)
{
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (uid == CRED_NO_ID || task->cred->uid.real == uid)
            visit->apply(visit, task);
    }
}

/* `which` is a PRIO_* value, and `who` is 0 for the caller's own. */
static long visit_tasks(struct visit visit, int which, int who)
{
    struct task *caller = visit.caller;

    visit.result = -ESRCH;
    if (which == PRIO_PROCESS) {
        struct task *target = target_task(caller, who);
        if (target)
            visit.apply(&visit, target);
    } else if (which == PRIO_PGRP) {
        const struct process_group *group = who ? group_find(caller->kernel, who) : caller->process->group;
        if (!group)
            return -ESRCH;
        list_for_each(process, &group->members, struct process, group_link)
            visit_process(&visit, process, CRED_NO_ID);
    } else if (which != PRIO_USER) {
        return -EINVAL;
    } else if ((uint32_t)who != CRED_NO_ID) {
        list_for_each(process, &caller->kernel->tasks->processes, struct process, kernel_link) {
            if (!process_is_reaper(process))
                visit_process(&visit, process, who ? (uint32_t)who : caller->cred->uid.real);
        }
    }
    return visit.result;
}

/* A refusal sticks, and does not stop the pass. */
static void note_outcome(struct visit *visit, int error)
{
    if (error || visit->result == -ESRCH)
        visit->result = error;
}

static void get_nice(struct visit *visit, struct task *target)
{
    visit->result = MAX(visit->result, NICE_MAX + 1 - target->sched.nice);
}

static void set_nice(struct visit *visit, struct task *target)
{
    note_outcome(visit, task_set_nice(visit->caller, target, visit->value));
}

long sys_getpriority(struct task *task, const struct syscall_args *args)
{
    return visit_tasks((struct visit){ .apply = get_nice, .caller = task }, arg_int(args, 0), arg_int(args, 1));
}

long sys_setpriority(struct task *task, const struct syscall_args *args)
{
    struct visit visit = { .apply = set_nice, .caller = task, .value = arg_int(args, 2) };
    return visit_tasks(visit, arg_int(args, 0), arg_int(args, 1));
}

static void get_io_priority(struct visit *visit, struct task *target)
{
    if (visit->result < 0 || target->sched.io_priority < visit->result)
        visit->result = target->sched.io_priority;
}

static void set_io_priority(struct visit *visit, struct task *target)
{
    bool allowed = task_may_schedule(visit->caller, target);

    if (allowed)
        target->sched.io_priority = visit->value;
    note_outcome(visit, allowed ? 0 : -EPERM);
}

/* IOPRIO_WHO_* count from 1, in the order of PRIO_*. */
static int io_which(const struct syscall_args *args)
{
    return (int)(arg_u32(args, 0) - IOPRIO_WHO_PROCESS);
}

long sys_ioprio_get(struct task *task, const struct syscall_args *args)
{
    return visit_tasks((struct visit){ .apply = get_io_priority, .caller = task }, io_which(args), arg_int(args, 1));
}

long sys_ioprio_set(struct task *task, const struct syscall_args *args)
{
    struct visit visit = { .apply = set_io_priority, .caller = task, .value = (uint16_t)arg_int(args, 2) };
    int class = visit.value >> IO_CLASS_SHIFT;

    if (class == IOPRIO_CLASS_RT && !task_has_capability(task, CAP_SYS_NICE) &&
        !task_has_capability(task, CAP_SYS_ADMIN))
        return -EPERM;
    if (class > IOPRIO_CLASS_IDLE || (class == IOPRIO_CLASS_NONE && visit.value & IO_LEVEL_MASK))
        return -EINVAL;
    return visit_tasks(visit, io_which(args), arg_int(args, 1));
}
