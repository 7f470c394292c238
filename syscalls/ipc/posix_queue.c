/* POSIX message queues. */
#include "sentry/ipc/posix_queue.h"

#include "sentry/net/netlink/netlink.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/ipc/handlers.h"

/* A new reference, or NULL. */
static struct file *get_queue(struct task *task, int fd)
{
    struct file *file = fd_table_peek(task->fds, fd);
    return file && file_is_posix_queue(file) ? file_get(file) : NULL;
}

long sys_mq_open(struct task *task, const struct syscall_args *args)
{
    guest_addr given = arg_addr(args, 3);
    struct posix_queue_attributes attributes;
    AUTO_FILE struct file *file = NULL;
    char name[PATH_MAX];

    if (given.value && copy_from_guest(task, &attributes, given, sizeof(attributes)) < 0)
        return -EFAULT;
    long result = copy_string_from_guest(task, name, arg_addr(args, 0), sizeof(name));
    if (result < 0)
        return result;
    if (!fd_available(task))
        return -EMFILE;
    result = posix_queue_open(task, name, arg_int(args, 1), arg_u32(args, 2), given.value ? &attributes : NULL, &file);
    return result < 0 ? result : fd_install(task, file, true);
}

long sys_mq_unlink(struct task *task, const struct syscall_args *args)
{
    char name[PATH_MAX];

    long result = copy_string_from_guest(task, name, arg_addr(args, 0), sizeof(name));
    return result < 0 ? result : posix_queue_unlink(task, name);
}

/* The guest gives a moment on CLOCK_REALTIME. */
static int copy_moment_from_guest(struct task *task, int64_t *deadline, guest_addr from)
{
    int64_t moment = NO_DEADLINE;

    int result = from.value ? copy_duration_from_guest(task, &moment, from) : 0;
    *deadline = moment == NO_DEADLINE ? NO_DEADLINE : deadline_after(moment - clock_now(CLOCK_REALTIME));
    return result;
}

long sys_mq_timedsend(struct task *task, const struct syscall_args *args)
{
    uint32_t priority = arg_u32(args, 3);
    int64_t deadline;

    int result = copy_moment_from_guest(task, &deadline, arg_addr(args, 4));
    if (result < 0)
        return result;
    if (priority >= POSIX_QUEUE_PRIORITY_LIMIT)
        return -EINVAL;
    AUTO_FILE struct file *file = get_queue(task, arg_int(args, 0));
    return file ? posix_queue_send(task, file, arg_addr(args, 1), arg_u64(args, 2), priority, deadline) : -EBADF;
}

long sys_mq_timedreceive(struct task *task, const struct syscall_args *args)
{
    guest_addr priority_at = arg_addr(args, 3);
    uint32_t priority;
    int64_t deadline;

    long result = copy_moment_from_guest(task, &deadline, arg_addr(args, 4));
    if (result < 0)
        return result;
    AUTO_FILE struct file *file = get_queue(task, arg_int(args, 0));
    if (!file)
        return -EBADF;
    result = posix_queue_receive(task, file, arg_addr(args, 1), arg_u64(args, 2), &priority, deadline);
    if (result >= 0 && priority_at.value && copy_to_guest(task, priority_at, &priority, sizeof(priority)) < 0)
        return -EFAULT;
    return result;
}

/* For SIGEV_THREAD, libc puts a netlink socket in place of the signal, and a cookie's address in the value. */
static int copy_notice_from_guest(struct task *task, struct posix_queue_notice *notice, guest_addr from)
{
    struct sigevent event;

    if (copy_from_guest(task, &event, from, sizeof(event)) < 0)
        return -EFAULT;
    notice->how = event.sigev_notify;
    if (event.sigev_notify == SIGEV_SIGNAL) {
        notice->signo = event.sigev_signo;
        notice->value = event.sigev_value;
        return event.sigev_signo >= 0 && event.sigev_signo <= SIGNAL_MAX ? 0 : -EINVAL;
    }
    if (event.sigev_notify != SIGEV_THREAD)
        return event.sigev_notify == SIGEV_NONE ? 0 : -EINVAL;
    if (copy_from_guest(task, notice->cookie, GUEST_ADDR(event.sigev_value.sival_ptr), sizeof(notice->cookie)) < 0)
        return -EFAULT;
    notice->socket = fd_table_peek(task->fds, event.sigev_signo);
    if (!notice->socket)
        return -EBADF;
    if (!S_ISSOCK(notice->socket->inode->attributes.mode))
        return -ENOTSOCK;
    return file_is_netlink(notice->socket) ? 0 : -EINVAL;
}

long sys_mq_notify(struct task *task, const struct syscall_args *args)
{
    guest_addr given = arg_addr(args, 1);
    struct posix_queue_notice notice = { 0 };

    int result = given.value ? copy_notice_from_guest(task, &notice, given) : 0;
    if (result < 0)
        return result;
    AUTO_FILE struct file *file = get_queue(task, arg_int(args, 0));
    return file ? posix_queue_notify(task, file, given.value ? &notice : NULL) : -EBADF;
}

long sys_mq_getsetattr(struct task *task, const struct syscall_args *args)
{
    guest_addr new_at = arg_addr(args, 1), old_at = arg_addr(args, 2);
    struct posix_queue_attributes wanted = { 0 };

    if (new_at.value && copy_from_guest(task, &wanted, new_at, sizeof(wanted)) < 0)
        return -EFAULT;
    if (wanted.flags & ~(int64_t)O_NONBLOCK)
        return -EINVAL;
    AUTO_FILE struct file *file = get_queue(task, arg_int(args, 0));
    if (!file)
        return -EBADF;
    struct posix_queue_attributes old = posix_queue_describe(file);
    if (new_at.value)
        file->flags = (file->flags & ~O_NONBLOCK) | (int)wanted.flags;
    return old_at.value ? copy_to_guest(task, old_at, &old, sizeof(old)) : 0;
}
