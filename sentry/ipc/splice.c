#include "sentry/ipc/splice.h"

#include "base/memory.h"
#include "sentry/ipc/pipe.h"
#include "sentry/signal/signal.h"

/* The most that one call moves. */
#define CHUNK_BYTES PIPE_MAX_BYTES

static bool is_ready(struct task *task, struct file *file, unsigned events)
{
    return file_ready(task, file) & (events | POLLHUP | POLLERR);
}

static int await_file(struct task *task, struct file *file, unsigned events, bool nonblocking)
{
    while (!is_ready(task, file, events)) {
        int result = nonblocking ? -EAGAIN : task_wait(task, file_queue(file), events, NO_DEADLINE);
        if (result < 0)
            return result;
    }
    return 0;
}

/* Waits until there is input, and room for it in the pipe `out`, at the same moment. Returns the room. */
static long await_room(struct task *task, struct file *in, bool in_nonblocking, struct file *out, bool out_nonblocking)
{
    for (;;) {
        int result = await_file(task, out, POLLOUT, out_nonblocking);
        if (result < 0)
            return result;
        if (file_ready(task, out) & POLLERR) {
            signal_raise_task(task, SIGPIPE);
            return -EPIPE;
        }
        if (is_ready(task, in, POLLIN))
            return (long)pipe_room(out);
        result = await_file(task, in, POLLIN, in_nonblocking);
        if (result < 0)
            return result;
    }
}

static long borrow_bytes(struct file *pipe, void *bytes, size_t size)
{
    struct guest_io to;

    guest_io_init_local(&to, bytes, size);
    return pipe_borrow(pipe, &to);
}

static long push_bytes(struct task *task, struct file *pipe, void *bytes, size_t size)
{
    struct guest_io from;

    guest_io_init_local(&from, bytes, size);
    return pipe_push(task, pipe, &from);
}

static long pipe_to_pipe(struct task *task, struct file *in, struct file *out, size_t size, bool nonblocking,
                         bool consume)
{
    if (in->inode == out->inode)
        return -EINVAL;
    nonblocking |= file_is_nonblocking(in) || file_is_nonblocking(out);
    long room = await_room(task, in, nonblocking, out, nonblocking);
    if (room < 0)
        return room;
    size = MIN(MIN(size, CHUNK_BYTES), (size_t)room);
    AUTO_FREE void *bytes = mem_alloc_raw(size);
    if (!bytes)
        return -ENOMEM;

    long count = borrow_bytes(in, bytes, size);
    if (count <= 0)
        return count;
    count = push_bytes(task, out, bytes, count);
    pipe_consume(in, consume && count > 0 ? count : 0);
    return count;
}

static long pipe_to_file(struct task *task, struct file *in, struct file *out, int64_t offset, size_t size,
                         bool nonblocking)
{
    if ((out->flags & O_APPEND) || !file_can_move(out, POLLOUT))
        return -EINVAL;
    size = MIN(size, CHUNK_BYTES);
    AUTO_FREE void *bytes = mem_alloc_raw(size);
    if (!bytes)
        return -ENOMEM;

    long count;
    while ((count = borrow_bytes(in, bytes, size)) == -EAGAIN) {
        int result = await_file(task, in, POLLIN, nonblocking || file_is_nonblocking(in));
        if (result < 0)
            return result;
    }
    if (count <= 0)
        return count;
    count = file_write_bytes(task, out, bytes, count, offset);
    pipe_consume(in, MAX(count, 0));
    return count;
}

static long file_to_pipe(struct task *task, struct file *in, int64_t offset, struct file *out, size_t size,
                         bool nonblocking)
{
    if (inode_is_directory(in->inode) || !file_can_move(in, POLLIN))
        return -EINVAL;
    long room = await_room(task, in, file_is_nonblocking(in), out, nonblocking || file_is_nonblocking(out));
    if (room < 0)
        return room;
    size = MIN(MIN(size, CHUNK_BYTES), (size_t)room);
    AUTO_FREE void *bytes = mem_alloc_raw(size);
    if (!bytes)
        return -ENOMEM;

    long count = file_read_bytes(task, in, bytes, size, offset);
    return count <= 0 ? count : file_write_bytes(task, out, bytes, count, FILE_POSITION);
}

long splice_files(struct task *task, struct file *in, int64_t in_offset, struct file *out, int64_t out_offset,
                  size_t size, bool nonblocking)
{
    if (file_is_pipe(in) && file_is_pipe(out))
        return pipe_to_pipe(task, in, out, size, nonblocking, true);
    if (file_is_pipe(in))
        return pipe_to_file(task, in, out, out_offset, size, nonblocking);
    return file_is_pipe(out) ? file_to_pipe(task, in, in_offset, out, size, nonblocking) : -EINVAL;
}

long splice_duplicate(struct task *task, struct file *in, struct file *out, size_t size, bool nonblocking)
{
    return file_is_pipe(in) && file_is_pipe(out) ? pipe_to_pipe(task, in, out, size, nonblocking, false) : -EINVAL;
}

long splice_memory(struct task *task, struct file *pipe, struct guest_io *memory, bool nonblocking)
{
    bool fills = file_is_writable(pipe);

    for (;;) {
        long count = fills ? pipe_push(task, pipe, memory) : pipe_borrow(pipe, memory);
        if (!fills && count > 0)
            pipe_consume(pipe, count);
        if (count != -EAGAIN)
            return count;
        int result = await_file(task, pipe, fills ? POLLOUT : POLLIN, nonblocking);
        if (result < 0)
            return result;
    }
}
