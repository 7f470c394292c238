/*
 * Turns the wake-ups of a file's queue into signals for its owner.
 */
#include "sentry/vfs/async.h"

#include "base/memory.h"
#include "sentry/signal/signal.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/vfs/state.h"

struct file_async {
    struct waiter waiter;
    struct kernel *kernel;
    struct f_owner_ex owner;
    struct id_set setter; /* the user who named the owner, whose right to signal it counts */
    int signo;
    int fd;
};

static siginfo_t describe_event(const struct file_async *async, int fd, int reason)
{
    static const long bands[] = {
        [POLL_IN] = POLLIN | POLLRDNORM,
        [POLL_OUT] = POLLOUT | POLLWRNORM | POLLWRBAND,
        [POLL_MSG] = POLLIN | POLLRDNORM | POLLMSG,
        [POLL_HUP] = POLLHUP | POLLERR,
    };

    if (async->signo == 0)
        return signal_info(SIGIO, SI_KERNEL);

    siginfo_t info = signal_info(async->signo, reason);
    info.si_fd = fd;
    info.si_band = bands[reason];
    return info;
}

static bool may_signal(const struct id_set *sender, const struct id_set *target)
{
    return sender->effective == 0 || sender->effective == target->real || sender->effective == target->saved ||
           sender->real == target->real || sender->real == target->saved;
}

static void send_to(const struct file_async *async, struct task *target, const siginfo_t *info)
{
    if (!target || !may_signal(&async->setter, &target->cred->uid))
        return;

    int status =
        async->owner.type == F_OWNER_TID ? signal_send_task(target, info) : signal_send_process(target->process, info);
    if (status < 0)
        signal_raise_process(target->process, SIGIO);
}

static void send_to_owner(const struct file_async *async, int fd, int reason)
{
    siginfo_t info = describe_event(async, fd, reason);

    if (async->owner.pid == 0)
        return;
    if (async->owner.type != F_OWNER_PGRP) {
        send_to(async, task_find(async->kernel, async->owner.pid), &info);
        return;
    }

    struct process_group *group = group_find(async->kernel, async->owner.pid);
    if (!group)
        return;
    list_for_each(process, &group->members, struct process, group_link)
        send_to(async, process->leader, &info);
}

void file_signal_owner(const struct file *file, int fd, int reason)
{
    if (file->async)
        send_to_owner(file->async, fd, reason);
}

static void async_wake(struct waiter *waiter, uint32_t events)
{
    const struct file_async *async = container_of(waiter, struct file_async, waiter);

    events &= waiter->events;
    send_to_owner(async, async->fd, events & POLLIN ? POLL_IN : events & POLLOUT ? POLL_OUT : POLL_HUP);
}

static struct file_async *async_of(struct file *file)
{
    if (!file->async && (file->async = NEW(struct file_async))) {
        file->async->kernel = file->inode->superblock->kernel;
        file->async->waiter.wake = async_wake;
        file->async->waiter.events = (file_is_readable(file) ? POLLIN : 0) | (file_is_writable(file) ? POLLOUT : 0);
    }
    return file->async;
}

int file_async_enable(struct task *task, struct file *file, int fd, bool enable)
{
    /* As in Linux, an eventfd, an epoll instance and the like never signal. */
    struct wait_queue *queue = file->inode == task->kernel->vfs->shared_inode ? NULL : file_queue(file);
    if (!queue)
        return 0;

    struct file_async *async = async_of(file);
    if (!async)
        return -ENOMEM;
    wait_queue_remove(&async->waiter);
    file->flags &= ~O_ASYNC;
    if (enable) {
        async->fd = fd;
        file->inode->sends_signals = true;
        residents_close(task->kernel);

        wait_queue_add(queue, &async->waiter);
        file->flags |= O_ASYNC;
    }
    return 0;
}

int file_set_owner(struct task *task, struct file *file, struct f_owner_ex owner)
{
    if (owner.type != F_OWNER_TID && owner.type != F_OWNER_PID && owner.type != F_OWNER_PGRP)
        return -EINVAL;
    if (owner.pid != 0 && !task_find(task->kernel, owner.pid) && !group_find(task->kernel, owner.pid))
        return -ESRCH;

    struct file_async *async = async_of(file);
    if (!async)
        return -ENOMEM;
    async->owner = owner;
    async->setter = task->cred->uid;
    return 0;
}

struct f_owner_ex file_owner(const struct file *file)
{
    return file->async ? file->async->owner : (struct f_owner_ex){ F_OWNER_TID, 0 };
}

int file_set_signal(struct file *file, int signo)
{
    if (signo < 0 || signo > SIGNAL_MAX)
        return -EINVAL;
    if (!async_of(file))
        return -ENOMEM;
    file->async->signo = signo;
    return 0;
}

int file_signal(const struct file *file)
{
    return file->async ? file->async->signo : 0;
}

void file_async_free(struct file *file)
{
    if (!file->async)
        return;
    wait_queue_remove(&file->async->waiter);
    mem_free(TAKE(file->async));
}
