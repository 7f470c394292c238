/*
 * An inotify instance as a file: a bounded queue of events.
 */
#include "sentry/vfs/inotify.h"

#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "sentry/vfs/state.h"

/* Events go to the guest in batches of this many, at one host call each. */
#define EVENTS_PER_COPY 64

struct queued_event {
    struct list link;
    size_t size;
    char bytes[]; /* a struct inotify_event, with its name */
};

static struct inotify_event *body_of(struct queued_event *event)
{
    return (struct inotify_event *)event->bytes;
}

static struct queued_event *event_new(int watch, uint32_t mask, uint32_t cookie, const char *name)
{
    size_t name_length = name ? strlen(name) : 0;
    size_t padded = name ? ALIGN_UP(name_length + 1, sizeof(struct inotify_event)) : 0;
    struct queued_event *event = mem_alloc(sizeof(*event) + sizeof(struct inotify_event) + padded);

    if (!event)
        return NULL;
    event->size = sizeof(struct inotify_event) + padded;
    *body_of(event) = (struct inotify_event){ .wd = watch, .mask = mask, .cookie = cookie, .len = padded };
    if (name)
        memcpy(body_of(event)->name, name, name_length);
    return event;
}

void inotify_post(struct inotify *inotify, int watch, uint32_t mask, uint32_t cookie, const char *name)
{
    const struct queued_event *last = list_last(&inotify->events, struct queued_event, link);

    if (inotify->event_count > INOTIFY_MAX_QUEUED_EVENTS)
        return;

    struct queued_event *event = inotify->event_count == INOTIFY_MAX_QUEUED_EVENTS
                                     ? event_new(-1, IN_Q_OVERFLOW, 0, NULL)
                                     : event_new(watch, mask, cookie, name);
    if (!event || (last && last->size == event->size && memcmp(last->bytes, event->bytes, event->size) == 0)) {
        mem_free(event);
        return;
    }
    list_append(&inotify->events, &event->link);
    inotify->event_count++;
    inotify->event_bytes += event->size;
    wait_queue_wake(&inotify->readable, POLLIN | POLLRDNORM);
}

static void drop_first_event(struct inotify *inotify)
{
    struct queued_event *event = list_first(&inotify->events, struct queued_event, link);

    list_remove(&event->link);
    inotify->event_count--;
    inotify->event_bytes -= event->size;
    mem_free(event);
}

uint32_t inotify_discard_events(struct inotify *inotify)
{
    uint32_t seen = 0;

    while (inotify->event_count > 0) {
        seen |= body_of(list_first(&inotify->events, struct queued_event, link))->mask;
        drop_first_event(inotify);
    }
    return seen;
}

static long read_batch(struct inotify *inotify, struct guest_io *to)
{
    struct iovec parts[EVENTS_PER_COPY];
    size_t count = 0, size = 0;

    list_for_each(event, &inotify->events, struct queued_event, link) {
        if (count == ARRAY_SIZE(parts) || event->size > guest_io_left(to) - size)
            break;
        parts[count++] = (struct iovec){ event->bytes, event->size };
        size += event->size;
    }
    if (count > 0 && guest_io_put_vector(to, parts, count) != (long)size)
        return -EFAULT;
    while (count-- > 0)
        drop_first_event(inotify);
    return size;
}

static long inotify_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct inotify *inotify = inotify_of(file);
    long total = 0, size;

    if (inotify->event_count == 0)
        return -EAGAIN;
    while ((size = read_batch(inotify, to)) > 0)
        total += size;
    return total > 0 ? total : size < 0 ? size : -EINVAL;
}

static unsigned inotify_ready(struct task *task, struct file *file)
{
    return inotify_of(file)->event_count > 0 ? POLLIN | POLLRDNORM : 0;
}

static long inotify_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    return request == FIONREAD ? copy_int_to_guest(task, GUEST_ADDR(argument), inotify_of(file)->event_bytes) : -ENOTTY;
}

static void inotify_describe(struct file *file, struct buffer *text)
{
    watch_describe_all(inotify_of(file), text);
}

static void inotify_destroy(struct file *file)
{
    struct inotify *inotify = inotify_of(file);

    watch_remove_all(inotify);
    inotify_discard_events(inotify);
    vfs_of(file->inode)->inotify_instances--;
}

static const struct file_ops inotify_ops = {
    .read = inotify_read,
    .ready = inotify_ready,
    .ioctl = inotify_ioctl,
    .describe = inotify_describe,
    .destroy = inotify_destroy,
};

struct inotify *inotify_of(struct file *file)
{
    return file->ops == &inotify_ops ? container_of(file, struct inotify, file) : NULL;
}

int inotify_new(struct kernel *kernel, int flags, struct file **result)
{
    if (kernel->vfs->inotify_instances >= INOTIFY_MAX_INSTANCES)
        return -EMFILE;

    struct inotify *inotify = NEW(struct inotify);
    if (!inotify)
        return -ENOMEM;
    file_init_anonymous(&inotify->file, &inotify_ops, kernel, "anon_inode:inotify", O_RDONLY | flags);
    inotify->file.queue = &inotify->readable;
    kernel->vfs->inotify_instances++;
    *result = &inotify->file;
    return 0;
}
