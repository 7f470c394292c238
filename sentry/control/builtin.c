/* The socket is in no guest's table, so no guest can reach it, and it does not count against --output-limit. */
#include "sentry/control/builtin.h"

#include <string.h>
#include <sys/socket.h>

#include "base/host.h"
#include "copy/copy.h"
#include "sentry/core/kernel.h"
#include "sentry/task/account.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/vfs.h"

#define LISTING_BYTES (32 * KIB)

struct guest_side {
    struct copy_side side;
    struct task *task;
    struct loop_watch watch;
};

static struct task *task_of(const struct copy_side *side)
{
    return container_of(side, struct guest_side, side)->task;
}

/* Nobody else shares the task's table, so a descriptor that the copy holds is always there. */
static struct file *file_of(const struct copy_side *side, int fd)
{
    return fd_table_peek(task_of(side)->fds, fd);
}

static int guest_open(struct copy_side *side, int folder, const char *name, int flags)
{
    const struct open_request request = { flags | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
                                          .mode = flags & O_CREAT ? S_IRUSR | S_IWUSR : 0 };
    AUTO_FILE struct file *file = NULL;
    int result = vfs_open(task_of(side), folder, name, &request, &file);

    return result < 0 ? result : fd_install(task_of(side), file, true);
}

static void guest_close(struct copy_side *side, int fd)
{
    fd_close(task_of(side), fd);
}

static int guest_stat(struct copy_side *side, int folder, const char *name, struct stat *status)
{
    AUTO_PATH struct path path = { 0 };
    int result = path_resolve(task_of(side), folder, name, WALK_EMPTY | WALK_TO_READ, &path);

    if (result == 0)
        result = inode_refresh(task_of(side), path_inode(&path));
    if (result == 0)
        *status = attributes_to_stat(&path_inode(&path)->attributes);
    return result;
}

static int guest_list(struct copy_side *side, int folder, struct buffer *names)
{
    struct file *file = file_of(side, folder);
    const char *records;
    long size;

    while ((size = directory_peek(task_of(side), file, LISTING_BYTES, &records)) > 0) {
        for (long at = 0; at < size;) {
            const struct directory_record *record = (const void *)(records + at);

            if (strcmp(record->name, ".") != 0 && strcmp(record->name, "..") != 0)
                buffer_append(names, record->name, strlen(record->name) + 1);
            at += record->length;
        }
        directory_advance(file, (size_t)size);
    }
    return (int)size;
}

static long guest_readlink(struct copy_side *side, int folder, const char *name, char target[static PATH_MAX])
{
    AUTO_PATH struct path path = { 0 };
    int result = path_resolve(task_of(side), folder, name, 0, &path);
    if (result < 0)
        return result;

    struct inode *inode = path_inode(&path);
    if (!inode_is_link(inode) || !inode->ops->read_link)
        return -EINVAL;
    return inode->ops->read_link(task_of(side), inode, target, PATH_MAX);
}

static int64_t guest_seek_data(struct copy_side *side, int fd, int64_t offset)
{
    return file_seek(task_of(side), file_of(side, fd), offset, SEEK_DATA);
}

static long guest_pread(struct copy_side *side, int fd, void *bytes, size_t size, int64_t offset)
{
    return file_read_bytes(task_of(side), file_of(side, fd), bytes, size, offset);
}

static long guest_pwrite(struct copy_side *side, int fd, const void *bytes, size_t size, int64_t offset)
{
    return file_write_bytes(task_of(side), file_of(side, fd), bytes, size, offset);
}

static int guest_ftruncate(struct copy_side *side, int fd, int64_t size)
{
    return file_truncate(task_of(side), file_of(side, fd), size);
}

static int guest_fchmod(struct copy_side *side, int fd, uint32_t mode)
{
    return vfs_chmod(task_of(side), &file_of(side, fd)->path, mode);
}

static int guest_set_mtime(struct copy_side *side, int folder, const char *name, struct timespec mtime)
{
    AUTO_PATH struct path path = { 0 };
    int result = path_resolve(task_of(side), folder, name, WALK_TO_WRITE, &path);

    return result < 0 ? result
                      : vfs_set_times(task_of(side), &path, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, mtime });
}

static int guest_mkdir(struct copy_side *side, int folder, const char *name)
{
    return vfs_create(task_of(side), folder, name, &(struct new_node){ .mode = S_IFDIR | S_IRWXU }, NULL);
}

static int guest_symlink(struct copy_side *side, int folder, const char *name, const char *target)
{
    const struct new_node node = { .mode = S_IFLNK | ACCESSPERMS, .target = target };

    return *target ? vfs_create(task_of(side), folder, name, &node, NULL) : -ENOENT;
}

static int guest_rename(struct copy_side *side, int folder, const char *from, const char *to)
{
    return vfs_rename(task_of(side), folder, from, folder, to, 0);
}

static int guest_unlink(struct copy_side *side, int folder, const char *name)
{
    return vfs_unlink(task_of(side), folder, name);
}

static void on_socket(struct loop_watch *watch, uint32_t events)
{
    task_wake(container_of(watch, struct guest_side, watch)->task);
}

/* It lets others run each time, so that a large copy holds up no guest. */
static long transfer(struct copy_side *side, const void *from, void *to, size_t size)
{
    const struct guest_side *guest = container_of(side, struct guest_side, side);
    struct task *task = guest->task;
    long result;

    account_switch(task->kernel, NULL);
    fiber_yield(task->kernel->loop);
    account_switch(task->kernel, task->process->account);
    do
        result = host_result(from ? send(guest->watch.fd, from, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(guest->watch.fd, to, size, MSG_DONTWAIT));
    while (result == -EAGAIN && task_wait_as(task, WAIT_KILLABLE, NULL, 0, NO_DEADLINE) == 0);
    return task_must_exit(task) ? -EINTR : result;
}

static long guest_send(struct copy_side *side, const void *bytes, size_t size)
{
    return transfer(side, bytes, NULL, size);
}

static long guest_receive(struct copy_side *side, void *bytes, size_t size)
{
    return transfer(side, NULL, bytes, size);
}

static const struct copy_ops guest_ops = {
    .open = guest_open,
    .close = guest_close,
    .stat = guest_stat,
    .list = guest_list,
    .readlink = guest_readlink,
    .seek_data = guest_seek_data,
    .pread = guest_pread,
    .pwrite = guest_pwrite,
    .ftruncate = guest_ftruncate,
    .fchmod = guest_fchmod,
    .set_mtime = guest_set_mtime,
    .mkdir = guest_mkdir,
    .symlink = guest_symlink,
    .rename = guest_rename,
    .unlink = guest_unlink,
    .send = guest_send,
    .receive = guest_receive,
};

int builtin_run(struct task *task, const struct command *command, int socket)
{
    struct guest_side guest = { .side.ops = &guest_ops, .task = task, .watch.ready = on_socket };
    const char *source = command->arguments[0], *target = command->arguments[1];

    task->process->is_dumpable = false;
    task->fs->umask = 0;
    if (!target || loop_watch(task->kernel->loop, &guest.watch, socket, EPOLLIN | EPOLLOUT | EPOLLET) < 0)
        return 1;

    bool is_done =
        command->builtin == BUILTIN_PACK ? copy_pack(&guest.side, source) : copy_unpack(&guest.side, source, target);
    loop_unwatch(task->kernel->loop, &guest.watch);
    return !is_done;
}
