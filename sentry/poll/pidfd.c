#include "sentry/poll/pidfd.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

struct pidfd {
    struct file file;
    struct process *process;
};

static struct process *process_of(const struct file *file)
{
    return container_of(file, struct pidfd, file)->process;
}

static unsigned pidfd_ready(struct task *task, struct file *file)
{
    const struct process *process = process_of(file);

    if (!process_is_zombie(process))
        return 0;
    return POLLIN | POLLRDNORM | (process->leader ? 0 : POLLHUP);
}

static void pidfd_describe(struct file *file, struct buffer *text)
{
    const struct process *process = process_of(file);
    int pid = process->leader ? process->pid : -1;

    buffer_format(text, "Pid:\t%d\nNSpid:\t%d\n", pid, pid);
}

static void pidfd_destroy(struct file *file)
{
    process_put(process_of(file));
}

static const struct file_ops pidfd_ops = {
    .ready = pidfd_ready,
    .describe = pidfd_describe,
    .destroy = pidfd_destroy,
};

int pidfd_install(struct task *task, struct process *process, int flags)
{
    struct pidfd *pidfd = NEW(struct pidfd);
    if (!pidfd)
        return -ENOMEM;
    pidfd->process = process_get(process);
    file_init_anonymous(&pidfd->file, &pidfd_ops, task->kernel, "anon_inode:[pidfd]", O_RDWR | flags);
    pidfd->file.queue = &process->events;
    int fd = fd_install(task, &pidfd->file, true);
    file_put(&pidfd->file);
    return fd;
}

struct process *pidfd_process(const struct file *file)
{
    return file->ops == &pidfd_ops ? process_of(file) : NULL;
}
