#include "sentry/poll/timerfd.h"

#include <sys/timerfd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"

struct timerfd {
    struct file file;
    struct timer timer;
    struct wait_queue queue;
    int flags;
    bool has_expired; /* the timer then rests until a read counts its expiries */
};

static struct timerfd *timerfd_of(struct file *file)
{
    return container_of(file, struct timerfd, file);
}

static void timerfd_expired(struct timer *timer)
{
    struct timerfd *timerfd = container_of(timer, struct timerfd, timer);

    timerfd->has_expired = true;
    wait_queue_wake(&timerfd->queue, POLLIN);
}

static long timerfd_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct timerfd *timerfd = timerfd_of(file);

    if (guest_io_left(to) < sizeof(uint64_t))
        return -EINVAL;
    uint64_t expiries = timer_advance(&timerfd->timer);
    if (!expiries && timerfd->has_expired) {
        /* The time of day has been set back since. The expiry stands, and the timer goes on from it. */
        int64_t interval = timerfd->timer.interval;
        timer_set(&timerfd->timer, (struct timer_setting){ interval, interval }, false);
        expiries = 1;
    }
    if (!expiries)
        return -EAGAIN;
    timerfd->has_expired = false;
    return guest_io_put(to, &expiries, sizeof(expiries));
}

static unsigned timerfd_ready(struct task *task, struct file *file)
{
    struct timerfd *timerfd = timerfd_of(file);

    return timerfd->has_expired || timer_is_due(&timerfd->timer) ? POLLIN : 0;
}

static void timerfd_describe(struct file *file, struct buffer *text)
{
    struct timerfd *timerfd = timerfd_of(file);
    struct timer_setting setting = timer_get(&timerfd->timer);
    struct timespec value = ns_to_timespec(setting.value), interval = ns_to_timespec(setting.interval);

    buffer_format(text, "clockid: %d\nticks: %d\nsettime flags: 0%o\n", timerfd->timer.clock.wall, timerfd->has_expired,
                  timerfd->flags);
    buffer_format(text, "it_value: (%ld, %ld)\nit_interval: (%ld, %ld)\n", value.tv_sec, value.tv_nsec, interval.tv_sec,
                  interval.tv_nsec);
}

static void timerfd_destroy(struct file *file)
{
    timer_destroy(&timerfd_of(file)->timer);
}

static const struct file_ops timerfd_ops = {
    .read = timerfd_read,
    .ready = timerfd_ready,
    .describe = timerfd_describe,
    .destroy = timerfd_destroy,
};

struct file *timerfd_new(struct kernel *kernel, struct guest_clock *clock, int flags)
{
    struct timerfd *timerfd = NEW(struct timerfd);

    if (!timerfd)
        return NULL;
    file_init_anonymous(&timerfd->file, &timerfd_ops, kernel, "anon_inode:[timerfd]", O_RDWR | flags);
    timerfd->file.queue = &timerfd->queue;
    timer_init(&timerfd->timer, kernel->loop, clock, timerfd_expired);
    return &timerfd->file;
}

int timerfd_set(struct file *file, struct timer_setting setting, int flags)
{
    if (file->ops != &timerfd_ops)
        return -EINVAL;
    struct timerfd *timerfd = timerfd_of(file);
    timerfd->flags = flags;
    timerfd->has_expired = false;
    timer_set(&timerfd->timer, setting, flags & TFD_TIMER_ABSTIME);
    return 0;
}

int timerfd_get(struct file *file, struct timer_setting *setting)
{
    if (file->ops != &timerfd_ops)
        return -EINVAL;
    *setting = timer_get(&timerfd_of(file)->timer);
    return 0;
}
