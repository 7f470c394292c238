/* Waiting for children. */
#include <limits.h>
#include <sys/wait.h>

#include "sentry/poll/pidfd.h"
#include "sentry/process/child_wait.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/process/handlers.h"

#define COMMON_OPTIONS (WNOHANG | WSTOPPED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

/* The head of a siginfo_t, which is all that waitid() writes. */
struct child_info {
    int32_t signo, error, code, padding;
    int32_t pid;
    uint32_t uid;
    int32_t status;
};

static int give_usage(struct task *task, guest_addr address, const struct wait_report *report)
{
    struct rusage usage = usage_to_rusage(&report->usage);
    return address.value ? copy_to_guest(task, address, &usage, sizeof usage) : 0;
}

long sys_wait4(struct task *task, const struct syscall_args *args)
{
    int pid = arg_int(args, 0);
    struct wait_request request = { .options = arg_u32(args, 2) | WEXITED, .wants_usage = arg_u64(args, 3) != 0 };
    struct wait_report report;

    if (arg_u32(args, 2) & ~COMMON_OPTIONS)
        return -EINVAL;
    if (pid == INT_MIN)
        return -ESRCH;
    if (pid > 0)
        request.pid = pid;
    else if (pid != -1)
        request.pgid = pid == 0 ? task->process->group->id : -pid;

    int found = task_wait_for_child(task, &request, &report);
    if (found <= 0)
        return found;
    if (arg_u64(args, 1) && copy_to_guest(task, arg_addr(args, 1), &report.status, sizeof report.status) < 0)
        return -EFAULT;
    return give_usage(task, arg_addr(args, 3), &report) < 0 ? -EFAULT : report.pid;
}

static int wait_by_pidfd(struct task *task, int fd, struct wait_request *request, struct wait_report *report)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, fd);
    const struct process *process = file ? pidfd_process(file) : NULL;

    if (!process)
        return -EBADF;
    if (!process->leader)
        return -ECHILD;
    bool would_wait = !(request->options & WNOHANG);
    request->pid = process->pid;
    if (file_is_nonblocking(file))
        request->options |= WNOHANG;
    int found = task_wait_for_child(task, request, report);
    return found == 0 && would_wait ? -EAGAIN : found;
}

static int wait_by_id(struct task *task, int type, int id, struct wait_request *request, struct wait_report *report)
{
    if (type == P_PIDFD && id >= 0)
        return wait_by_pidfd(task, id, request, report);
    if (type == P_PID && id > 0)
        request->pid = id;
    else if (type == P_PGID && id >= 0)
        request->pgid = id ? id : task->process->group->id;
    else if (type != P_ALL)
        return -EINVAL;
    return task_wait_for_child(task, request, report);
}

long sys_waitid(struct task *task, const struct syscall_args *args)
{
    struct wait_request request = { .options = arg_u32(args, 3), .wants_usage = arg_u64(args, 4) != 0 };
    struct wait_report report = { 0 };

    if (request.options & ~(COMMON_OPTIONS | WEXITED | WNOWAIT) ||
        !(request.options & (WEXITED | WSTOPPED | WCONTINUED)))
        return -EINVAL;
    int found = wait_by_id(task, arg_int(args, 0), arg_int(args, 1), &request, &report);
    if (found < 0)
        return found;
    if (found && give_usage(task, arg_addr(args, 4), &report) < 0)
        return -EFAULT;
    struct child_info info = {
        .signo = found ? SIGCHLD : 0,
        .code = report.code,
        .pid = report.pid,
        .uid = report.uid,
        .status = report.value,
    };
    return arg_u64(args, 2) ? copy_to_guest(task, arg_addr(args, 2), &info, sizeof info) : 0;
}
