/* A pipe is a ring of bytes that hangs on an inode for as long as any end of it is open. */
#include "sentry/ipc/pipe.h"

#include <sys/ioctl.h>

#include "base/memory.h"
#include "sentry/ipc/ring.h"
#include "sentry/signal/signal.h"
#include "sentry/task/resident.h"
#include "sentry/task/task.h"

#define DEFAULT_CAPACITY (64 * KIB)
/* A promise costs every reader a trap when it closes. Most pipes carry one write. */
#define WRITES_BEFORE_A_PROMISE 3
/* Once a pipe has carried so much, a writer that would block may first get a log's length ahead of the capacity. */
#define BYTES_OF_A_STREAM MIB

/* What one write with O_DIRECT added: a read ends with it, and drops the part that it had no room for. */
struct packet {
    struct list link;
    uint64_t start, end; /* counted from the pipe's first byte ever */
};

struct pipe {
    struct inode *inode;
    uint64_t id; /* a FIFO has many pipes in turn */
    struct ring ring;
    size_t capacity;
    uint64_t consumed;
    struct list packets;
    size_t packet_count;
    unsigned readers, writers;
    unsigned reader_opens, writer_opens; /* so that an end which comes and goes is still noticed */
    unsigned writes;
    bool is_borrowed;
    bool has_news; /* no reader has found it empty since the last write */
    struct wait_queue queue;
};

struct pipe_end {
    struct file file;
    struct pipe *pipe;
    bool awaits_first_writer; /* a non-blocking reader of a FIFO sees no hang-up until a writer has come */
    unsigned writer_opens_at_start;
};

static struct pipe *pipe_of(const struct file *file)
{
    return container_of(file, struct pipe_end, file)->pipe;
}

static size_t room(const struct pipe *pipe)
{
    size_t used = MAX(pipe->ring.size, pipe->packet_count * PAGE_BYTES);
    return pipe->capacity - MIN(used, pipe->capacity);
}

size_t pipe_room(const struct file *file)
{
    return room(pipe_of(file));
}

struct pipe_backlog pipe_backlog(const struct file *file)
{
    const struct pipe *pipe = pipe_of(file);
    return (struct pipe_backlog){ pipe->ring.size, pipe->has_news, !pipe->writers };
}

static void drop_front(struct pipe *pipe, size_t size)
{
    bool was_full = room(pipe) < PIPE_BUF;

    ring_drop(&pipe->ring, size);
    pipe->consumed += size;
    list_for_each_safe(packet, &pipe->packets, struct packet, link) {
        if (packet->end > pipe->consumed)
            break;
        list_remove(&packet->link);
        mem_free(packet);
        pipe->packet_count--;
    }
    if (was_full && room(pipe) >= PIPE_BUF)
        wait_queue_wake(&pipe->queue, POLL_WRITABLE);
}

/* Whoever finds it empty may wait, so the next write must not stay in a guest's log. */
static void note_look(struct pipe *pipe)
{
    pipe->has_news = pipe->ring.size > 0;
    if (!pipe->has_news && !pipe->inode->is_written_in_bulk)

        resident_close(pipe->inode->writing);
}

static long copy_front(struct pipe *pipe, struct guest_io *to, size_t limit)
{
    if (guest_io_left(to) == 0)
        return 0;
    if (pipe->is_borrowed)
        return -EAGAIN;
    note_look(pipe);
    if (pipe->ring.size == 0)
        return pipe->writers ? -EAGAIN : 0;
    return ring_peek(&pipe->ring, to, MIN(limit, guest_io_left(to)));
}

static long pipe_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct pipe *pipe = pipe_of(file);
    const struct packet *packet = list_first(&pipe->packets, struct packet, link);
    size_t limit = packet ? packet->end - pipe->consumed : pipe->ring.size;

    long count = copy_front(pipe, to, limit);
    if (count > 0)
        drop_front(pipe, packet && pipe->consumed + count > packet->start ? limit : (size_t)count);
    return count;
}

long pipe_borrow(struct file *file, struct guest_io *to)
{
    struct pipe *pipe = pipe_of(file);

    long count = copy_front(pipe, to, pipe->ring.size);
    if (count > 0)
        pipe->is_borrowed = true;
    return count;
}

void pipe_consume(struct file *file, size_t size)
{
    struct pipe *pipe = pipe_of(file);

    pipe->is_borrowed = false;
    drop_front(pipe, size);
    if (pipe->ring.size || !pipe->writers)
        wait_queue_wake(&pipe->queue, POLL_READABLE);
}

static long add_packet(struct pipe *pipe, struct guest_io *from)
{
    if (room(pipe) < PIPE_BUF)
        return -EAGAIN;
    AUTO_FREE struct packet *packet = NEW(struct packet);
    if (!packet)
        return -ENOMEM;
    long count = ring_fill(&pipe->ring, from, MIN(guest_io_left(from), PIPE_BUF));
    if (count <= 0)
        return count;

    packet->end = pipe->consumed + pipe->ring.size;
    packet->start = packet->end - count;
    list_append(&pipe->packets, &TAKE(packet)->link);
    pipe->packet_count++;
    return count;
}

static long add_packets(struct pipe *pipe, struct guest_io *from)
{
    long total = 0;

    while (guest_io_left(from)) {
        long count = add_packet(pipe, from);
        if (count <= 0)
            return total ? total : count;
        total += count;
    }
    return total;
}

/* Adds nothing unless there is room for `least` bytes. */
static long add(struct task *task, struct pipe *pipe, struct guest_io *from, size_t least, bool as_packets)
{
    if (guest_io_left(from) == 0)
        return 0;
    if (!pipe->readers) {
        signal_raise_task(task, SIGPIPE);
        return -EPIPE;
    }
    if (room(pipe) < least)
        return -EAGAIN;

    size_t size = MIN(guest_io_left(from), room(pipe));
    long count = as_packets ? add_packets(pipe, from) : ring_fill(&pipe->ring, from, size);
    pipe->has_news |= count > 0;
    pipe->writes += pipe->writes < WRITES_BEFORE_A_PROMISE;
    resident_close(pipe->inode->writing);

    if (count > 0)
        wait_queue_wake(&pipe->queue, POLL_READABLE);
    return count;
}

static long pipe_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    size_t size = guest_io_left(from);
    return add(task, pipe_of(file), from, size <= PIPE_BUF ? size : 1, file->flags & O_DIRECT);
}

long pipe_push(struct task *task, struct file *file, struct guest_io *from)
{
    return add(task, pipe_of(file), from, 1, false);
}

static bool is_plain(const struct pipe *pipe)
{
    return !pipe->packet_count && !pipe->is_borrowed;
}

/* A reader that has something to take will be back, and note_look() then ends the promise. */
static size_t pipe_promise_room(struct file *file, bool is_bulk)
{
    const struct pipe *pipe = pipe_of(file);
    bool is_awaited = !pipe->ring.size && !(list_is_empty(&pipe->queue.waiters) && list_is_empty(&pipe->queue.readers));

    if (pipe->writes < WRITES_BEFORE_A_PROMISE || !pipe->readers || !is_plain(pipe) || (is_awaited && !is_bulk))
        return 0;
    bool gets_ahead = is_bulk && pipe->consumed >= BYTES_OF_A_STREAM && !file_is_nonblocking(file);
    size_t most = pipe->capacity + (gets_ahead ? DESK_LOG_BYTES : 0);
    return most - MIN(pipe->ring.size, most);
}

static int pipe_write_promised(struct file *file, const void *bytes, size_t size, int64_t offset, struct timespec time)
{
    struct pipe *pipe = pipe_of(file);

    if (ring_append(&pipe->ring, bytes, size) < 0)
        return -ENOMEM;
    pipe->has_news = true;
    wait_queue_wake(&pipe->queue, POLL_READABLE);
    return 0;
}

static size_t pipe_peek_input(struct file *file, void *to, size_t size, struct stream_mark *mark)
{
    const struct pipe *pipe = pipe_of(file);
    struct guest_io io;

    *mark = (struct stream_mark){ pipe->id, pipe->consumed };
    guest_io_init_local(&io, to, size);
    return pipe->readers == 1 && is_plain(pipe) && ring_peek(&pipe->ring, &io, size) >= 0 ? pipe->ring.size : 0;
}

static void pipe_drop_input(struct file *file, size_t size)
{
    drop_front(pipe_of(file), MIN(size, pipe_of(file)->ring.size));
}

static unsigned pipe_ready(struct task *task, struct file *file)
{
    const struct pipe_end *end = container_of(file, struct pipe_end, file);
    struct pipe *pipe = end->pipe;
    unsigned events = 0;

    if (file_is_readable(file) && !pipe->is_borrowed) {
        note_look(pipe);
        if (pipe->ring.size)
            events |= POLL_READABLE;
        if (!pipe->writers && !(end->awaits_first_writer && end->writer_opens_at_start == pipe->writer_opens))
            events |= POLLHUP;
    }
    if (file_is_writable(file))
        events |= (room(pipe) >= PIPE_BUF ? POLL_WRITABLE : 0) | (pipe->readers ? 0 : POLLERR);
    return events;
}

static bool has_input(struct wait_queue *queue)
{
    return container_of(queue, struct pipe, queue)->ring.size > 0;
}

static long pipe_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    return request == FIONREAD ? copy_int_to_guest(task, GUEST_ADDR(argument), (int)pipe_of(file)->ring.size) : -ENOTTY;
}

static long resize(struct task *task, struct pipe *pipe, uint32_t wanted)
{
    if (wanted > 1U << 31)
        return -EINVAL;
    size_t capacity = PAGE_BYTES;
    while (capacity < wanted)
        capacity *= 2;
    if (capacity > MAX(pipe->capacity, PIPE_MAX_BYTES) && !task_has_capability(task, CAP_SYS_RESOURCE))
        return -EPERM;
    if (capacity < pipe->capacity - room(pipe))
        return -EBUSY;

    pipe->capacity = capacity;
    resident_close(pipe->inode->writing);

    wait_queue_wake(&pipe->queue, POLL_WRITABLE);
    return (long)capacity;
}

static long pipe_control(struct task *task, struct file *file, int command, uint64_t argument)
{
    if (command == F_SETPIPE_SZ)
        return resize(task, pipe_of(file), (uint32_t)argument);
    return command == F_GETPIPE_SZ ? (long)pipe_of(file)->capacity : -EINVAL;
}

static void pipe_end_destroy(struct file *file)
{
    struct pipe *pipe = pipe_of(file);

    pipe->readers -= file_is_readable(file);
    pipe->writers -= file_is_writable(file);
    if (!pipe->readers)
        resident_close(pipe->inode->writing);
    if (!pipe->readers && !pipe->writers) {
        drop_front(pipe, pipe->ring.size);
        ring_free(&pipe->ring);
        mem_free(pipe);
        file->inode->special = NULL;
    } else if (!pipe->readers || !pipe->writers) {
        wait_queue_wake(&pipe->queue, WAIT_ANY);
    }
}

static const struct file_ops pipe_ops = {
    .read = pipe_read,
    .write = pipe_write,
    .promise_room = pipe_promise_room,
    .write_promised = pipe_write_promised,
    .peek_input = pipe_peek_input,
    .drop_input = pipe_drop_input,
    .ready = pipe_ready,
    .ioctl = pipe_ioctl,
    .control = pipe_control,
    .destroy = pipe_end_destroy,
};

bool file_is_pipe(const struct file *file)
{
    return file->ops == &pipe_ops;
}

/* Opens one more end of the inode's pipe, which it makes if there is none. NULL when out of memory. */
static struct file *open_end(struct inode *inode, int flags)
{
    AUTO_FREE struct pipe_end *end = NEW(struct pipe_end);
    if (!end)
        return NULL;
    struct pipe *pipe = inode->special;
    if (!pipe) {
        pipe = inode->special = NEW(struct pipe);
        if (!pipe)
            return NULL;
        pipe->inode = inode;
        pipe->id = kernel_unique_id(inode->superblock->kernel);
        pipe->capacity = DEFAULT_CAPACITY;
        pipe->queue.has_input = has_input;
    }

    file_init(&end->file, &pipe_ops, inode, flags);
    end->pipe = pipe;
    end->file.queue = &pipe->queue;
    end->writer_opens_at_start = pipe->writer_opens;
    if (file_is_readable(&end->file)) {
        resident_close(inode->reading);
        pipe->readers++;

        pipe->reader_opens++;
    }
    if (file_is_writable(&end->file)) {
        pipe->writers++;
        pipe->writer_opens++;
    }
    return &TAKE(end)->file;
}

int pipe_new(struct task *task, int flags, struct file *ends[2])
{
    AUTO_INODE struct inode *inode = anonymous_inode_new(task, ANONYMOUS_PIPES, S_IFIFO | 0600);
    AUTO_FILE struct file *reader = inode ? open_end(inode, O_RDONLY | (flags & O_NONBLOCK)) : NULL;
    if (!reader)
        return -ENOMEM;
    ends[1] = open_end(inode, O_WRONLY | flags);
    if (!ends[1])
        return -ENOMEM;
    ends[0] = TAKE(reader);
    return 0;
}

/* Only a task that is opening a FIFO waits for this bit, so that an open is no edge for epoll. */
#define PARTNER_OPENED (1U << 27)

static int await_partner(struct task *task, struct pipe *pipe, const unsigned *opens)
{
    for (unsigned before = *opens; *opens == before;) {
        int result = task_wait(task, &pipe->queue, PARTNER_OPENED, NO_DEADLINE);
        if (result < 0)
            return result;
    }
    return 0;
}

int fifo_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    int access = flags & O_ACCMODE;
    bool is_named = inode->superblock != anonymous_superblock(task->kernel, ANONYMOUS_PIPES);
    struct pipe *pipe = inode->special;

    if (access == O_ACCMODE || (flags & O_DIRECT))
        return -EINVAL;
    if (is_named && access == O_WRONLY && (flags & O_NONBLOCK) && !(pipe && pipe->readers))
        return -ENXIO;
    AUTO_FILE struct file *file = open_end(inode, flags);
    if (!file)
        return -ENOMEM;
    pipe = pipe_of(file);
    wait_queue_wake(&pipe->queue, PARTNER_OPENED);

    int outcome = 0;
    if (is_named && !pipe->writers && (flags & O_NONBLOCK))
        container_of(file, struct pipe_end, file)->awaits_first_writer = true;
    else if (is_named && !pipe->writers)
        outcome = await_partner(task, pipe, &pipe->writer_opens);
    else if (is_named && !pipe->readers)
        outcome = await_partner(task, pipe, &pipe->reader_opens);
    if (outcome == 0)
        *result = TAKE(file);
    return outcome;
}
