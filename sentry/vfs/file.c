/*
 * The life of an open file, and what can be asked of any: its flags, its readiness and its name.
 */
#include "sentry/vfs/file.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "sentry/vfs/async.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/lock.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/vfs.h"

#define ONLY_WHILE_OPENING (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC)
#define SETTABLE_FLAGS (O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME)

void file_init(struct file *file, const struct file_ops *ops, struct inode *inode, int flags)
{
    *file = (struct file){
        .ops = ops,
        .inode = inode_get(inode),
        .flags = flags & ~ONLY_WHILE_OPENING,
        .references = 1,
    };
}

int file_new(const struct file_ops *ops, struct inode *inode, int flags, struct file **result)
{
    *result = NEW(struct file);
    if (!*result)
        return -ENOMEM;
    file_init(*result, ops, inode, flags);
    return 0;
}

void file_init_anonymous(struct file *file, const struct file_ops *ops, struct kernel *kernel, const char *label,
                         int flags)
{
    file_init(file, ops, kernel->vfs->shared_inode, flags);
    file->label = label;
}

static void close_file(struct file *file)
{
    struct file_observer *observer;

    while ((observer = list_first(&file->observers, struct file_observer, node))) {
        list_remove(&observer->node);
        observer->closing(observer);
    }
    file_async_free(file);
    lock_release(file, file);
    if (file->counts_as_writer) {
        file->inode->writers--;
        file->path.mount->writers--;
    }
    if (file->path.mount && !(file->flags & O_PATH))
        notify_path(&file->path, file_is_writable(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
}

void file_put(struct file *file)
{
    if (!file)
        return;
    INVARIANT(file->references > 0);
    if (--file->references > 0)
        return;

    struct path path = file->path;
    struct inode *inode = file->inode;
    close_file(file);
    if (file->ops->destroy)
        file->ops->destroy(file);
    mem_free(file);
    inode_put(inode);
    path_put(&path);
}

int file_sync(struct task *task, struct file *file, bool data_only)
{
    if (file->ops->sync)
        return file->ops->sync(task, file, data_only);
    return inode_is_regular(file->inode) ? 0 : -EINVAL;
}

int file_set_flags(struct task *task, struct file *file, int fd, int flags)
{
    uint32_t mode = file->inode->attributes.mode;

    if ((flags & ~file->flags & O_NOATIME) && !inode_is_owned_by(file->inode, task))
        return -EPERM;
    if ((flags & O_DIRECT) && !S_ISREG(mode) && !S_ISFIFO(mode))
        return -EINVAL;
    if ((flags ^ file->flags) & O_ASYNC) {
        int status = file_async_enable(task, file, fd, flags & O_ASYNC);
        if (status < 0)
            return status;
    }
    file->flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
    return 0;
}

unsigned file_ready(struct task *task, struct file *file)
{
    return file->ops->ready ? file->ops->ready(task, file) : POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM;
}

struct wait_queue *file_queue(struct file *file)
{
    return !file->ops->prepare_queue || file->ops->prepare_queue(file) ? file->queue : NULL;
}

int file_get_path(struct file *file, struct path *result)
{
    if (file->path.mount) {
        *result = path_get(&file->path);
        return 0;
    }

    const struct attributes *attributes = &file->inode->attributes;
    char name[40];
    snprintf(name, sizeof(name), "%s:[%" PRIu64 "]", S_ISSOCK(attributes->mode) ? "socket" : "pipe", attributes->ino);

    AUTO_DENTRY struct dentry *dentry = dentry_new_detached(NULL, file->label ? file->label : name, file->inode);
    if (!dentry)
        return -ENOMEM;
    *result = path_get(&(struct path){ vfs_of(file->inode)->internal_mount, dentry });
    return 0;
}

long file_format_path(struct task *task, struct file *file, char *buffer, size_t size)
{
    AUTO_PATH struct path path = { 0 };
    int status = file_get_path(file, &path);

    return status < 0 ? status : path_format(task, &path, buffer, size);
}
