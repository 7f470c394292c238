/*
 * sendfile and copy_file_range, through a buffer in the sentry. The source is read at an offset, so nothing is lost
 * when the destination takes less than was read.
 */
#include "sentry/ipc/copy.h"

#include <unistd.h>

#include "base/memory.h"
#include "sentry/ipc/pipe.h"
#include "sentry/task/task.h"

#define CHUNK_BYTES (64 * KIB)
#define BYTES_BETWEEN_YIELDS MIB

struct copy_end {
    struct file *file;
    int64_t offset; /* of the first byte; FILE_POSITION only for the destination */
};

static long copy_chunk(struct task *task, struct copy_end to, struct copy_end from, char *chunk, size_t size,
                       size_t done)
{
    long count = file_read_bytes(task, from.file, chunk, size, from.offset + done);

    if (count <= 0)
        return count;
    return file_write_bytes(task, to.file, chunk, count,
                            to.offset == FILE_POSITION ? to.offset : to.offset + (long)done);
}

static long copy_bytes(struct task *task, struct copy_end to, struct copy_end from, size_t size)
{
    size_t done = 0;
    long result = 0;

    /* A pipe takes what fits, and waits only if nothing does. */
    size = MIN(size, file_is_pipe(to.file) ? MAX(pipe_room(to.file), PAGE_BYTES) : GUEST_IO_MAX);

    AUTO_FREE char *chunk = mem_alloc_raw(MIN(size, CHUNK_BYTES) + 1);
    if (!chunk)
        return -ENOMEM;
    while (done < size && (result = copy_chunk(task, to, from, chunk, MIN(size - done, CHUNK_BYTES), done)) > 0) {
        done += result;
        if (done % BYTES_BETWEEN_YIELDS < (size_t)result)
            fiber_yield(task->kernel->loop);
        if (signal_pending(task))
            break;
    }
    return done > 0 ? (long)done : result;
}

static int64_t start_of(struct task *task, struct file *file, const int64_t *offset)
{
    if (offset)
        return *offset < 0 ? -EINVAL : *offset;
    return file_seek(task, file, 0, SEEK_CUR);
}

static void advance(struct task *task, struct copy_end end, int64_t *offset, long count)
{
    if (count <= 0)
        return;
    if (offset)
        *offset += count;
    else
        file_seek(task, end.file, end.offset + count, SEEK_SET);
}

long file_send(struct task *task, struct file *to, struct file *from, int64_t *from_offset, size_t size)
{
    if (!file_is_readable(from))
        return -EBADF;
    if (from_offset && !from->ops->seekable)
        return -ESPIPE;
    if ((ssize_t)size < 0)
        return -EINVAL;
    if (!file_is_writable(to))
        return -EBADF;
    if (!from->ops->seekable || inode_is_directory(from->inode) || ((to->flags & O_APPEND) && !file_is_pipe(to)))
        return -EINVAL;

    struct copy_end source = { from, start_of(task, from, from_offset) };
    if (source.offset < 0)
        return source.offset;

    long count = copy_bytes(task, (struct copy_end){ to, FILE_POSITION }, source, size);
    advance(task, source, from_offset, count);
    return count;
}

static int check_range_files(const struct file *to, const struct file *from)
{
    if (inode_is_directory(from->inode) || inode_is_directory(to->inode))
        return -EISDIR;
    if (!inode_is_regular(from->inode) || !inode_is_regular(to->inode))
        return -EINVAL;
    if (!file_is_readable(from) || !file_is_writable(to) || (to->flags & O_APPEND))
        return -EBADF;
    /* Another process may move a host position at any time. EXDEV makes the caller fall back on read and write. */
    if (from->inode->superblock != to->inode->superblock || from->ops->owns_position || to->ops->owns_position)
        return -EXDEV;
    return 0;
}

long file_copy_range(struct task *task, struct file *to, int64_t *to_offset, struct file *from, int64_t *from_offset,
                     size_t size)
{
    int status = check_range_files(to, from);

    if (status == 0)
        status = inode_refresh(task, from->inode);
    if (status < 0)
        return status;

    struct copy_end source = { from, start_of(task, from, from_offset) };
    struct copy_end destination = { to, start_of(task, to, to_offset) };
    if (source.offset < 0 || destination.offset < 0)
        return -EINVAL;
    if (source.offset + size < size || destination.offset + size < size)
        return -EOVERFLOW;

    size = MIN(size, (size_t)MAX(from->inode->attributes.size - source.offset, 0));
    size_t distance = MAX(source.offset, destination.offset) - MIN(source.offset, destination.offset);
    if (from->inode == to->inode && distance < size)
        return -EINVAL;

    long count = copy_bytes(task, destination, source, size);
    advance(task, source, from_offset, count);
    advance(task, destination, to_offset, count);
    return count;
}
