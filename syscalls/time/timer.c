/* Interval timers, POSIX timers and timerfds. */
#include <sys/time.h>
#include <sys/timerfd.h>

#include "sentry/poll/timerfd.h"
#include "sentry/task/task.h"
#include "sentry/time/interval.h"
#include "sentry/time/posix.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/time/handlers.h"

/* An itimerval is laid out as an itimerspec, so they differ only in the unit of their fractions. */
enum fraction_unit {
    NANOSECONDS = 1,
    MICROSECONDS = NS_PER_US,
};

static bool decode_time(struct timespec time, enum fraction_unit unit, int64_t *ns)
{
    if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= NS_PER_SECOND / unit)
        return false;
    time.tv_nsec *= unit;
    *ns = timespec_to_ns(time);
    return true;
}

static struct timespec encode_time(int64_t ns, enum fraction_unit unit)
{
    struct timespec time = ns_to_timespec(ns ? MAX(ns, unit) : 0);

    time.tv_nsec /= unit;
    return time;
}

static int copy_setting_in(struct task *task, struct timer_setting *setting, guest_addr from, enum fraction_unit unit)
{
    struct itimerspec given;

    if (copy_from_guest(task, &given, from, sizeof(given)))
        return -EFAULT;
    if (!decode_time(given.it_value, unit, &setting->value) ||
        !decode_time(given.it_interval, unit, &setting->interval))
        return -EINVAL;
    return 0;
}

static int copy_setting_out(struct task *task, guest_addr to, struct timer_setting setting, enum fraction_unit unit)
{
    struct itimerspec shown = { .it_interval = encode_time(setting.interval, unit),
                                .it_value = encode_time(setting.value, unit) };

    return copy_to_guest(task, to, &shown, sizeof(shown));
}

long sys_alarm(struct task *task, const struct syscall_args *args)
{
    int64_t left = interval_timer_get(task->process, ITIMER_REAL).value;
    struct timer_setting setting = { .value = arg_u32(args, 0) * NS_PER_SECOND };

    if (interval_timer_set(task->process, ITIMER_REAL, setting))
        return -ENOMEM;
    /* To the nearest second, but 0 only if no alarm was set. */
    return left ? MAX(time_add(left, NS_PER_SECOND / 2) / NS_PER_SECOND, 1) : 0;
}

long sys_getitimer(struct task *task, const struct syscall_args *args)
{
    uint32_t which = arg_u32(args, 0);

    if (which >= INTERVAL_TIMER_COUNT)
        return -EINVAL;
    return copy_setting_out(task, arg_addr(args, 1), interval_timer_get(task->process, which), MICROSECONDS);
}

long sys_setitimer(struct task *task, const struct syscall_args *args)
{
    uint32_t which = arg_u32(args, 0);
    guest_addr new_address = arg_addr(args, 1), old_address = arg_addr(args, 2);
    struct timer_setting setting = { 0 };

    int error = new_address.value ? copy_setting_in(task, &setting, new_address, MICROSECONDS) : 0;
    if (error)
        return error;
    if (which >= INTERVAL_TIMER_COUNT)
        return -EINVAL;
    struct timer_setting old = interval_timer_get(task->process, which);
    error = interval_timer_set(task->process, which, setting);
    return error || !old_address.value ? error : copy_setting_out(task, old_address, old, MICROSECONDS);
}

long sys_timer_create(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock = { 0 };
    guest_addr event_address = arg_addr(args, 1);
    struct sigevent event;

    if (event_address.value && copy_from_guest(task, &event, event_address, sizeof(event)))
        return -EFAULT;
    int error = guest_clock_find(task, arg_int(args, 0), &clock);
    if (!error)
        error = guest_clock_check_timers(task, &clock);
    if (error)
        return error;
    int id = posix_timer_create(task->process, &clock, event_address.value ? &event : NULL);
    if (id < 0)
        return id;
    error = copy_to_guest(task, arg_addr(args, 2), &id, sizeof(id));
    if (error)
        posix_timer_delete(posix_timer_find(task->process, id));
    return error;
}

long sys_timer_settime(struct task *task, const struct syscall_args *args)
{
    guest_addr new_address = arg_addr(args, 2), old_address = arg_addr(args, 3);
    struct timer_setting setting;

    int error = new_address.value ? copy_setting_in(task, &setting, new_address, NANOSECONDS) : -EINVAL;
    if (error)
        return error;
    struct posix_timer *timer = posix_timer_find(task->process, arg_int(args, 0));
    if (!timer)
        return -EINVAL;
    if (old_address.value)
        error = copy_setting_out(task, old_address, posix_timer_get(timer), NANOSECONDS);
    posix_timer_set(timer, setting, arg_int(args, 1) & TIMER_ABSTIME);
    return error;
}

long sys_timer_gettime(struct task *task, const struct syscall_args *args)
{
    const struct posix_timer *timer = posix_timer_find(task->process, arg_int(args, 0));

    return timer ? copy_setting_out(task, arg_addr(args, 1), posix_timer_get(timer), NANOSECONDS) : -EINVAL;
}

long sys_timer_getoverrun(struct task *task, const struct syscall_args *args)
{
    const struct posix_timer *timer = posix_timer_find(task->process, arg_int(args, 0));

    return timer ? posix_timer_overrun(timer) : -EINVAL;
}

long sys_timer_delete(struct task *task, const struct syscall_args *args)
{
    struct posix_timer *timer = posix_timer_find(task->process, arg_int(args, 0));

    if (!timer)
        return -EINVAL;
    posix_timer_delete(timer);
    return 0;
}

long sys_timerfd_create(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock = { 0 };
    int flags = arg_int(args, 1);

    if ((flags & ~(TFD_CLOEXEC | TFD_NONBLOCK)) || guest_clock_find(task, arg_int(args, 0), &clock))
        return -EINVAL;
    int error = guest_clock_check_timers(task, &clock);
    if (clock.process || clock.wall == CLOCK_TAI || error == -EOPNOTSUPP)
        return -EINVAL;
    if (error)
        return error;
    AUTO_FILE struct file *file = timerfd_new(task->kernel, &clock, flags & TFD_NONBLOCK);
    return file ? fd_install(task, file, flags & TFD_CLOEXEC) : -ENOMEM;
}

long sys_timerfd_settime(struct task *task, const struct syscall_args *args)
{
    int flags = arg_int(args, 1);
    guest_addr old_address = arg_addr(args, 3);
    struct timer_setting setting, old;

    int error = copy_setting_in(task, &setting, arg_addr(args, 2), NANOSECONDS);
    if (error)
        return error;
    if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
        return -EINVAL;
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    if (!file)
        return -EBADF;
    if (timerfd_get(file, &old) || timerfd_set(file, setting, flags))
        return -EINVAL;
    return old_address.value ? copy_setting_out(task, old_address, old, NANOSECONDS) : 0;
}

long sys_timerfd_gettime(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    struct timer_setting setting;

    int error = file ? timerfd_get(file, &setting) : -EBADF;
    return error ? error : copy_setting_out(task, arg_addr(args, 1), setting, NANOSECONDS);
}
