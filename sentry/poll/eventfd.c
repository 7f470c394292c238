#include "sentry/poll/eventfd.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/buffer.h"
#include "base/memory.h"

#define COUNT_MAX (UINT64_MAX - 1)

struct eventfd {
    struct file file;
    uint64_t count;
    bool is_semaphore;
    struct wait_queue queue;
};

static struct eventfd *eventfd_of(struct file *file)
{
    return container_of(file, struct eventfd, file);
}

static long take_count(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct eventfd *event = eventfd_of(file);
    uint64_t value = event->is_semaphore ? 1 : event->count;

    if (guest_io_left(to) < sizeof(value))
        return -EINVAL;
    if (event->count == 0)
        return -EAGAIN;
    event->count -= value;
    wait_queue_wake(&event->queue, POLLOUT);
    return guest_io_put(to, &value, sizeof(value)) == sizeof(value) ? (long)sizeof(value) : -EFAULT;
}

static bool try_add(struct eventfd *event, uint64_t value)
{
    if (value > COUNT_MAX - event->count)
        return false;
    event->count += value;
    wait_queue_wake(&event->queue, POLLIN);
    return true;
}

static long add_count(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    uint64_t value;

    if (guest_io_left(from) != sizeof(value))
        return -EINVAL;
    if (guest_io_get(from, &value, sizeof(value)) != sizeof(value))
        return -EFAULT;
    if (value > COUNT_MAX)
        return -EINVAL;
    if (try_add(eventfd_of(file), value))
        return sizeof(value);
    guest_io_rewind(from, sizeof(value));
    return -EAGAIN;
}

static unsigned eventfd_ready(struct task *task, struct file *file)
{
    uint64_t count = eventfd_of(file)->count;
    return (count > 0 ? POLLIN : 0) | (count < COUNT_MAX ? POLLOUT : 0);
}

static void eventfd_describe(struct file *file, struct buffer *text)
{
    const struct eventfd *event = eventfd_of(file);
    buffer_format(text, "eventfd-count: %16" PRIx64 "\neventfd-semaphore: %d\n", event->count, event->is_semaphore);
}

static const struct file_ops eventfd_ops = {
    .read = take_count,
    .write = add_count,
    .ready = eventfd_ready,
    .describe = eventfd_describe,
};

struct file *eventfd_new(struct kernel *kernel, uint32_t count, int flags)
{
    struct eventfd *event = NEW(struct eventfd);
    if (!event)
        return NULL;
    file_init_anonymous(&event->file, &eventfd_ops, kernel, "anon_inode:[eventfd]", O_RDWR | (flags & EFD_NONBLOCK));
    event->file.queue = &event->queue;
    event->count = count;
    event->is_semaphore = flags & EFD_SEMAPHORE;
    return &event->file;
}

bool file_is_eventfd(const struct file *file)
{
    return file->ops == &eventfd_ops;
}

void eventfd_signal(struct file *file)
{
    try_add(eventfd_of(file), 1);
}
