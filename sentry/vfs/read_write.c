/*
 * Reading, writing and seeking: the checks that every file gets, and the one loop that waits for a file to be ready.
 */
#include <sys/uio.h>
#include <unistd.h>

#include "sentry/signal/signal.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"

#define FLAG_NO_APPEND 0x20 /* RWF_NOAPPEND, Linux 6.9 */
#define KNOWN_FLAGS (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | FLAG_NO_APPEND)

struct transfer {
    struct task *task;
    struct file *file;
    struct guest_io *io;
    int64_t offset;
    unsigned flags; /* RWF_* */
    uint32_t event; /* POLLIN to read, POLLOUT to write */
};

static long attempt_until_ready(const struct transfer *transfer)
{
    struct file *file = transfer->file;
    const struct file_ops *ops = file->ops;
    bool reads = transfer->event == POLLIN;

    if (reads ? ops->read_waiting != NULL : ops->write_waiting != NULL) {
        if ((transfer->flags & RWF_NOWAIT) &&
            !(file_ready(transfer->task, file) & (transfer->event | POLLERR | POLLHUP)))
            return -EAGAIN;
        return (reads ? ops->read_waiting : ops->write_waiting)(transfer->task, file, transfer->io, transfer->offset);
    }
    for (;;) {
        long result = (reads ? ops->read : ops->write)(transfer->task, file, transfer->io, transfer->offset);

        if (result != -EAGAIN || file_is_nonblocking(file) || (transfer->flags & RWF_NOWAIT) || !file->queue)
            return result;
        result = task_wait(transfer->task, file_queue(file), transfer->event, NO_DEADLINE);
        if (result < 0)
            return result;
    }
}

static bool keeps_position(const struct file *file)
{
    return file->ops->seekable && !file->ops->owns_position;
}

/* Checks what reads and writes have in common, and turns FILE_POSITION into a number where that is ours to do. */
static int prepare(struct transfer *transfer)
{
    const struct file *file = transfer->file;
    int64_t end;

    if (transfer->offset != FILE_POSITION && !file->ops->seekable)
        return -ESPIPE;
    if (!(transfer->event == POLLIN ? file_is_readable(file) : file_is_writable(file)))
        return -EBADF;
    if (transfer->flags & ~KNOWN_FLAGS)
        return -EOPNOTSUPP;
    if (!file_can_move(file, transfer->event))
        return -EINVAL;
    if (transfer->offset == FILE_POSITION && !file->ops->owns_position)
        transfer->offset = file->position;
    return __builtin_add_overflow(transfer->offset, (int64_t)guest_io_left(transfer->io), &end) ? -EINVAL : 0;
}

void file_note_transfer(struct task *task, struct file *file, uint32_t event, long count)
{
    if (task)
        io_counts_add(event == POLLIN ? &task->process->reads : &task->process->writes,
                      (struct io_counts){ 1, MAX(count, 0) });
    if (count > 0 && file->path.mount)
        notify_path(&file->path, event == POLLIN ? IN_ACCESS : IN_MODIFY);
}

static void finish(const struct transfer *transfer, long count, bool moves_position)
{
    struct file *file = transfer->file;

    /* A device such as /dev/null accepts any seek and stays at 0. */
    if (count > 0 && moves_position && keeps_position(file) && !S_ISCHR(file->inode->attributes.mode))
        file->position = transfer->offset + count;
    if (count > 0 && transfer->event == POLLOUT)
        resident_close(file->inode->writing);
    file_note_transfer(transfer->task, file, transfer->event, count);
}

size_t file_promise_room(struct task *task, struct file *file, bool is_bulk)
{
    const struct inode *inode = file->inode;

    if (!file->ops->promise_room || !file_is_writable(file) || (file->flags & (O_APPEND | O_DSYNC | O_DIRECT)) ||
        inode->sends_signals)
        return 0;
    if (inode_is_regular(inode) && (task_rlimit(task, RLIMIT_FSIZE) != RLIMIT_UNLIMITED ||
                                    inode->superblock->loses_changes || (inode->attributes.mode & (S_ISUID | S_ISGID))))
        return 0;
    return file->ops->promise_room(file, is_bulk);
}

long file_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset, unsigned flags)
{
    struct transfer transfer = { task, file, to, offset, flags, POLLIN };
    long result = prepare(&transfer);

    if (result == 0)
        result = attempt_until_ready(&transfer);
    finish(&transfer, result, offset == FILE_POSITION);
    return result;
}

static int apply_size_limit(struct transfer *transfer)
{
    uint64_t limit = transfer->task ? task_rlimit(transfer->task, RLIMIT_FSIZE) : RLIMIT_UNLIMITED;
    uint64_t offset = transfer->offset;

    if (offset >= limit) {
        observe_ulimit(transfer->task->process, RLIMIT_FSIZE);
        signal_raise_task(transfer->task, SIGXFSZ);
        return -EFBIG;
    }
    uint64_t room = MIN(limit, (uint64_t)INT64_MAX) - offset;
    if (room == 0)
        return -EFBIG;
    if (guest_io_left(transfer->io) > room)
        transfer->io->total = transfer->io->done + room;
    return 0;
}

static long write_regular(struct transfer *transfer)
{
    struct file *file = transfer->file;
    long result = 0;

    if (guest_io_left(transfer->io) == 0)
        return 0;
    if ((transfer->flags & RWF_APPEND) || ((file->flags & O_APPEND) && !(transfer->flags & FLAG_NO_APPEND))) {
        result = inode_refresh(transfer->task, file->inode);
        transfer->offset = file->inode->attributes.size;
    }
    if (result == 0)
        result = apply_size_limit(transfer);
    if (result == 0)
        result = inode_drop_privileges(transfer->task, file->inode);
    if (result == 0)
        result = attempt_until_ready(transfer);
    if (result > 0)
        report_vanishing(transfer->task, VANISHING_CHANGED, &file->path);
    if (result > 0 && file->ops->pace)
        file->ops->pace(transfer->task, file, (uint64_t)result);
    if (result > 0 && ((file->flags & O_DSYNC) || (transfer->flags & (RWF_DSYNC | RWF_SYNC)))) {
        bool data_only = (file->flags & O_SYNC) != O_SYNC && !(transfer->flags & RWF_SYNC);
        int status = file_sync(transfer->task, file, data_only);

        return status < 0 ? status : result;
    }
    return result;
}

/* A blocking write to a stream ends only when all is written, or on an error or a signal. */
static long write_stream(const struct transfer *transfer)
{
    const struct file *file = transfer->file;
    bool repeats = file->queue && !file->ops->write_waiting;
    size_t wanted = guest_io_left(transfer->io);
    size_t written = 0;
    long result;

    do {
        result = attempt_until_ready(transfer);
        written += MAX(result, 0);
    } while (repeats && result > 0 && written < wanted);
    return written > 0 ? (long)written : result;
}

long file_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset, unsigned flags)
{
    struct transfer transfer = { task, file, from, offset, flags, POLLOUT };
    long result = prepare(&transfer);

    if (result < 0)
        return result;
    if (keeps_position(file) && inode_is_regular(file->inode))
        result = write_regular(&transfer);
    else
        result = write_stream(&transfer);
    finish(&transfer, result, offset == FILE_POSITION);
    return result;
}

long file_read_bytes(struct task *task, struct file *file, void *to, size_t size, int64_t offset)
{
    struct guest_io io;

    guest_io_init_local(&io, to, size);
    return file_read(task, file, &io, offset, 0);
}

long file_write_bytes(struct task *task, struct file *file, const void *from, size_t size, int64_t offset)
{
    struct guest_io io;

    guest_io_init_local(&io, (void *)from, size);
    return file_write(task, file, &io, offset, 0);
}

int64_t file_seek_plain(struct task *task, struct file *file, int64_t offset, int whence)
{
    int status = whence >= SEEK_END ? inode_refresh(task, file->inode) : 0;
    int64_t size = file->inode->attributes.size;

    if (status < 0)
        return status;
    if (whence == SEEK_DATA || whence == SEEK_HOLE) {
        if (offset < 0 || offset >= size)
            return -ENXIO;
        return whence == SEEK_DATA ? offset : size;
    }

    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : size;
    int64_t position;
    return __builtin_add_overflow(base, offset, &position) || position < 0 ? -EINVAL : position;
}

int64_t file_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    if (whence < SEEK_SET || whence > SEEK_HOLE)
        return -EINVAL;
    if (!file->ops->seek && !file->ops->seekable)
        return file->inode->superblock == anonymous_superblock(file->inode->superblock->kernel, ANONYMOUS_OTHER)
                   ? 0
                   : -ESPIPE;

    int64_t position = (file->ops->seek ? file->ops->seek : file_seek_plain)(task, file, offset, whence);
    if (position >= 0 && position != file->position)
        resident_close(file->inode->writing);
    if (position >= 0)
        file->position = position;

    return position;
}
