/*
 * An inherited descriptor is an inode, so that /dev/stdout can open it again. A regular file is used at the host's
 * offset, which the caller shares. Anything else is asked not to wait, call by call, and watched only once it would.
 */
#include "sentry/fs/stream/host_stream.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/stream/tail.h"
#include "sentry/ipc/ipc.h"
#include "sentry/limits/limits.h"
#include "sentry/signal/signal.h"

#define CHUNK_BYTES (64 * KIB)
#define HOST_POSITION ((int64_t)-1)

struct stream {
    struct inode inode;
    int fd;
    int host_flags;
    int access;        /* what the guest may do: O_RDONLY, O_WRONLY or O_RDWR */
    struct tail *tail; /* of a regular file that it may write */
    bool lacks_nowait; /* the host refuses RWF_NOWAIT here, so poll comes first */
    struct loop_watch watch;
    struct wait_queue queue;
};

struct stream_file {
    struct file file;
    bool is_being_emptied; /* it is being opened with O_TRUNC, and the VFS has yet to ask for that */
};

static struct stream *stream_of(const struct inode *inode)
{
    return container_of(inode, struct stream, inode);
}

static struct kernel *kernel_of(const struct stream *stream)
{
    return stream->inode.superblock->kernel;
}

static unsigned poll_host(const struct stream *stream, short events)
{
    struct pollfd entry = { .fd = stream->fd, .events = events };
    return ppoll(&entry, 1, &(struct timespec){ 0 }, NULL) > 0 ? (uint16_t)entry.revents : 0;
}

static long move(const struct stream *stream, bool writes, void *bytes, size_t size, int64_t offset, int flags)
{
    struct iovec part = { bytes, size };
    return host_result((writes ? pwritev2 : preadv2)(stream->fd, &part, 1, offset, flags));
}

static long move_without_waiting(struct stream *stream, bool writes, void *bytes, size_t size, int64_t offset)
{
    if (writes && stream->tail)
        return tail_write(stream->tail, stream->fd, bytes, size, offset);
    if (inode_is_regular(&stream->inode))
        return move(stream, writes, bytes, size, offset, 0);
    if (!stream->lacks_nowait) {
        long count = move(stream, writes, bytes, size, offset, RWF_NOWAIT);
        if (count != -EOPNOTSUPP)
            return count;
        stream->lacks_nowait = true;
    }
    if (!poll_host(stream, writes ? POLLOUT : POLLIN))
        return -EAGAIN;
    return move(stream, writes, bytes, writes ? MIN(size, PIPE_BUF) : size, offset, 0);
}

static long stream_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    bool is_regular = inode_is_regular(file->inode);
    char bytes[CHUNK_BYTES];
    long total = 0;

    if (!file->ops->seekable)
        offset = HOST_POSITION;
    do {
        size_t size = MIN(guest_io_left(to), sizeof(bytes));
        long count =
            move_without_waiting(stream_of(file->inode), false, bytes, size, offset < 0 ? offset : offset + total);
        if (count > 0)
            count = guest_io_put(to, bytes, count);
        if (count <= 0)
            return total ? total : count;
        total += count;
    } while (is_regular && guest_io_left(to));
    return total;
}

static long write_chunk(struct stream *stream, struct guest_io *from, int64_t offset)
{
    struct kernel *kernel = kernel_of(stream);
    char bytes[CHUNK_BYTES];

    long taken = guest_io_get(from, bytes, sizeof(bytes));
    if (taken <= 0)
        return taken;
    size_t allowed = limits_output_allowance(kernel, taken);
    /* Past the limit the launcher is ending the run, and output is dropped. */
    long count = allowed ? move_without_waiting(stream, true, bytes, allowed, offset) : taken;
    guest_io_rewind(from, taken - MAX(count, 0));
    limits_charge_output(kernel, MAX(count, 0));
    return count;
}

static long stream_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    long total = 0, count = 0;

    if (!file->ops->seekable)
        offset = HOST_POSITION;
    while (count >= 0 && guest_io_left(from)) {
        count = write_chunk(stream_of(file->inode), from, offset < 0 ? offset : offset + total);
        total += MAX(count, 0);
    }
    if (count == -EPIPE)
        signal_raise_task(task, SIGPIPE);
    return total ? total : count;
}

static int64_t stream_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    const struct stream *stream = stream_of(file->inode);
    return stream->tail ? tail_seek(stream->tail, stream->fd, offset, whence)
                        : host_result(lseek(stream->fd, offset, whence));
}

static unsigned stream_ready(struct task *task, struct file *file)
{
    return poll_host(stream_of(file->inode), POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | POLLPRI | POLLRDHUP);
}

static void on_host_event(struct loop_watch *watch, uint32_t events)
{
    wait_queue_wake(&container_of(watch, struct stream, watch)->queue, events);
}

static bool stream_prepare_queue(struct file *file)
{
    const uint32_t events = EPOLLIN | EPOLLRDNORM | EPOLLOUT | EPOLLWRNORM | EPOLLPRI | EPOLLRDHUP | EPOLLET;
    struct stream *stream = stream_of(file->inode);

    return stream->watch.active || loop_watch(kernel_of(stream)->loop, &stream->watch, stream->fd, events) == 0;
}

static long stream_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    int size;

    if (request != FIONREAD)
        return -ENOTTY;
    long result = host_result(ioctl(stream_of(file->inode)->fd, FIONREAD, &size));
    return result < 0 ? result : copy_to_guest(task, GUEST_ADDR(argument), &size, sizeof(size));
}

/* A mapping is guarded only by its descriptor's access mode, so that must be the very one that is asked for. */
static int stream_map_source(struct task *task, struct file *file, bool writable)
{
    const struct stream *stream = stream_of(file->inode);
    bool matches = (stream->host_flags & O_ACCMODE) == (writable ? O_RDWR : O_RDONLY);

    if (matches && stream->tail && !tail_is_whole_file(stream->tail, stream->fd))
        return -EACCES;
    return inode_is_regular(file->inode) && matches ? stream->fd : -ENODEV;
}

static long sync_on_host(void *stream)
{
    return host_result(fsync(((struct stream *)stream)->fd));
}

static int stream_sync(struct task *task, struct file *file, bool data_only)
{
    struct stream *stream = stream_of(file->inode);
    return (int)offload_call(kernel_of(stream)->offload, sync_on_host, stream);
}

#define TRANSFERS .read = stream_read, .write = stream_write, .ioctl = stream_ioctl
#define STORAGE .seekable = true, .map_source = stream_map_source, .sync = stream_sync

static const struct file_ops flowing_ops = { TRANSFERS, .ready = stream_ready, .prepare_queue = stream_prepare_queue };
static const struct file_ops shared_offset_ops = { TRANSFERS, STORAGE, .owns_position = true, .seek = stream_seek };
static const struct file_ops own_offset_ops = { TRANSFERS, STORAGE };

static int open_with(const struct file_ops *ops, struct inode *inode, int flags, struct file **result)
{
    struct stream_file *opened = NEW(struct stream_file);
    if (!opened)
        return -ENOMEM;
    opened->is_being_emptied = flags & O_TRUNC;
    *result = &opened->file;
    file_init(*result, ops, inode, flags);
    opened->file.queue = ops == &flowing_ops ? &stream_of(inode)->queue : NULL;
    opened->file.label = inode_is_regular(inode) ? "host:[file]" : NULL;
    return 0;
}

/* /dev/null and its kin, which are always ready and can seek. */
static bool is_memory_device(const struct inode *inode)
{
    return S_ISCHR(inode->attributes.mode) && major(inode->attributes.rdev) == 1;
}

static const struct file_ops *inherited_ops(const struct inode *inode)
{
    return inode_is_regular(inode) || is_memory_device(inode) ? &shared_offset_ops : &flowing_ops;
}

/* As in Linux a reader of a regular file starts at its beginning. A writer joins the shared offset. */
static int stream_reopen(struct task *task, struct inode *inode, int flags, struct file **result)
{
    int access = flags & O_ACCMODE, granted = stream_of(inode)->access;

    if (granted != O_RDWR && access != granted)
        return -EACCES;
    return open_with(inode_is_regular(inode) && access == O_RDONLY ? &own_offset_ops : inherited_ops(inode), inode,
                     flags, result);
}

static int stream_refresh(struct task *task, struct inode *inode)
{
    struct stat status;

    int result = host_fstat(stream_of(inode)->fd, &status);
    if (result < 0)
        return result;
    struct attributes *attributes = &inode->attributes;
    /* A socket takes no socket calls here, and Node would drop a stream that claims to be one and then refuses them. */
    attributes->mode = (S_ISSOCK(status.st_mode) ? S_IFIFO : status.st_mode & S_IFMT) | 0666;
    attributes->ino = status.st_ino;
    attributes->rdev = status.st_rdev;
    attributes->size = status.st_size;
    attributes->blocks = status.st_blocks;
    attributes->atime = status.st_atim;
    attributes->mtime = status.st_mtim;
    attributes->ctime = status.st_ctim;
    return 0;
}

/* Only the size can change. Where `>/dev/stdout` may not empty the file, O_TRUNC means as little as on a pipe. */
static int stream_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    struct stream *stream = stream_of(inode);
    struct stream_file *opened = change->file ? container_of(change->file, struct stream_file, file) : NULL;

    if (!(change->mask & CHANGE_SIZE) || !stream->tail)
        return -EPERM;
    if (!opened || !opened->is_being_emptied)
        return tail_truncate(stream->tail, stream->fd, change->size);
    opened->is_being_emptied = false;
    if (!tail_is_whole_file(stream->tail, stream->fd))
        return 0;
    lseek(stream->fd, 0, SEEK_SET); /* it is about to write at the shared offset, and must leave no hole */
    return tail_truncate(stream->tail, stream->fd, 0);
}

static void stream_destroy(struct inode *inode)
{
    struct stream *stream = stream_of(inode);

    loop_unwatch(kernel_of(stream)->loop, &stream->watch);
    close(stream->fd);
    tail_put(stream->tail);
}

static const struct inode_ops stream_inode_ops = {
    .open = stream_reopen,
    .open_special = stream_reopen,
    .refresh = stream_refresh,
    .change = stream_change,
    .destroy = stream_destroy,
};

bool file_is_host_stream(const struct file *file)
{
    return file->inode->ops == &stream_inode_ops;
}

int host_stream_open(struct kernel *kernel, int host_fd, bool is_input, const struct file *sibling,
                     struct file **result)
{
    const struct policy_identity *owner = &kernel->policy->identity;
    struct stream *stream = NEW(struct stream);
    if (!stream) {
        close(host_fd);
        return -ENOMEM;
    }

    AUTO_INODE struct inode *inode = &stream->inode;
    inode_init(inode, &stream_inode_ops, anonymous_superblock(kernel, ANONYMOUS_PIPES), S_IFIFO, owner->uid,
               owner->gid);
    inode->attributes.dev = kernel->ipc->host_stream_device;
    stream->fd = host_fd;
    stream->host_flags = fcntl(host_fd, F_GETFL);
    stream->watch.ready = on_host_event;
    int outcome = stream_refresh(NULL, inode);
    if (outcome < 0)
        return outcome;
    /* A folder would be a way into the host's tree, and the VFS would take it for one of its own. */
    if (inode_is_directory(inode) || (stream->host_flags & O_PATH))
        return -EISDIR;
    stream->access = stream->host_flags & O_ACCMODE;
    if (inode_is_regular(inode) && is_input && stream->access == O_RDWR)
        stream->access = O_RDONLY;
    if (inode_is_regular(inode) && stream->access != O_RDONLY) {
        outcome = tail_open(host_fd, sibling && file_is_host_stream(sibling) ? stream_of(sibling->inode)->tail : NULL,
                            &stream->tail);
        if (outcome < 0)
            return outcome;
    }
    return open_with(inherited_ops(inode), inode, stream->access | (stream->host_flags & O_APPEND), result);
}
