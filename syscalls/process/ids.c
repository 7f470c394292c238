/* The ids of a task, and of its process, group and session. */
#include "sentry/task/session.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

long sys_getpid(struct task *task, const struct syscall_args *args)
{
    return task->process->pid;
}

long sys_gettid(struct task *task, const struct syscall_args *args)
{
    return task->tid;
}

long sys_getppid(struct task *task, const struct syscall_args *args)
{
    return process_parent_id(task->process);
}

long sys_getpgrp(struct task *task, const struct syscall_args *args)
{
    return task->process->group->id;
}

long sys_getpgid(struct task *task, const struct syscall_args *args)
{
    const struct task *target = target_task(task, arg_int(args, 0));
    return target ? target->process->group->id : -ESRCH;
}

long sys_setpgid(struct task *task, const struct syscall_args *args)
{
    return process_set_group(task, arg_int(args, 0), arg_int(args, 1));
}

long sys_getsid(struct task *task, const struct syscall_args *args)
{
    const struct task *target = target_task(task, arg_int(args, 0));
    return target ? process_session(target->process)->id : -ESRCH;
}

long sys_setsid(struct task *task, const struct syscall_args *args)
{
    return process_start_session(task->process);
}
