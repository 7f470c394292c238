/* The calls that send a signal. */
#include "sentry/signal/kill.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/poll/pidfd.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/signal/handlers.h"

#define ANY_PROCESS 0

long sys_kill(struct task *task, const struct syscall_args *args)
{
    siginfo_t info = signal_info_from(task, arg_int(args, 1), SI_USER);

    return signal_kill(task, arg_int(args, 0), &info);
}

static int kill_thread(struct task *task, int pid, int tid, const siginfo_t *info)
{
    struct task *target = task_find(task->kernel, tid);

    if (!target || (pid != ANY_PROCESS && target->process->pid != pid))
        return -ESRCH;
    return signal_kill_task(task, target, info);
}

long sys_tkill(struct task *task, const struct syscall_args *args)
{
    int tid = arg_int(args, 0);
    siginfo_t info = signal_info_from(task, arg_int(args, 1), SI_TKILL);

    return tid > 0 ? kill_thread(task, ANY_PROCESS, tid, &info) : -EINVAL;
}

long sys_tgkill(struct task *task, const struct syscall_args *args)
{
    int pid = arg_int(args, 0), tid = arg_int(args, 1);
    siginfo_t info = signal_info_from(task, arg_int(args, 2), SI_TKILL);

    return pid > 0 && tid > 0 ? kill_thread(task, pid, tid, &info) : -EINVAL;
}

long sys_rt_sigqueueinfo(struct task *task, const struct syscall_args *args)
{
    int pid = arg_int(args, 0);
    siginfo_t info;

    if (signal_info_from_guest(task, &info, arg_addr(args, 2)))
        return -EFAULT;
    if (signal_info_is_reserved(&info) && pid != task->tid)
        return -EPERM;
    info.si_signo = arg_int(args, 1);
    return pid > 0 ? signal_kill(task, pid, &info) : -ESRCH;
}

long sys_rt_tgsigqueueinfo(struct task *task, const struct syscall_args *args)
{
    int pid = arg_int(args, 0), tid = arg_int(args, 1);
    siginfo_t info;

    if (signal_info_from_guest(task, &info, arg_addr(args, 3)))
        return -EFAULT;
    if (pid <= 0 || tid <= 0)
        return -EINVAL;
    if (signal_info_is_reserved(&info) && tid != task->tid)
        return -EPERM;
    info.si_signo = arg_int(args, 2);
    return kill_thread(task, pid, tid, &info);
}

long sys_pidfd_send_signal(struct task *task, const struct syscall_args *args)
{
    int signo = arg_int(args, 1);
    guest_addr info_address = arg_addr(args, 2);
    siginfo_t info = signal_info_from(task, signo, SI_USER);

    if (arg_u32(args, 3))
        return -EINVAL;
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    struct process *target = file ? pidfd_process(file) : NULL;
    int error = target ? 0 : file ? procfs_folder_process(file->inode, &target) : -EBADF;
    if (error)
        return error;
    if (info_address.value) {
        if (signal_info_from_guest(task, &info, info_address))
            return -EFAULT;
        if (info.si_signo != signo)
            return -EINVAL;
        if (signal_info_is_reserved(&info) && target->leader != task)
            return -EPERM;
    }
    return target->leader ? signal_kill_process(task, target, &info) : -ESRCH;
}
