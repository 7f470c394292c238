#include "sentry/time/clock.h"

#include <sys/syscall.h>

#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

struct guest_clock guest_clock_of_process(struct process *process, enum cpu_measure measure)
{
    return (struct guest_clock){ .process = process_get(process), .measure = measure };
}

static int find_cpu_clock(struct task *task, clockid_t id, struct guest_clock *clock)
{
    int owner_id = ~(id >> CPU_CLOCK_ID_SHIFT);
    int measure = id & CPU_CLOCK_MEASURE_MASK;
    bool of_thread = id & CPU_CLOCK_OF_THREAD;
    struct task *owner = owner_id ? task_find(task->kernel, owner_id) : task;

    if (!owner || measure > CPU_PRECISE)
        return -EINVAL;
    if (of_thread ? owner->process != task->process : owner != task && !task_is_leader(owner))
        return -EINVAL;
    *clock = guest_clock_of_process(owner->process, measure);
    clock->task = of_thread ? task_get(owner) : NULL;
    return 0;
}

int guest_clock_find(struct task *task, clockid_t id, struct guest_clock *clock)
{
    *clock = (struct guest_clock){ 0 };
    switch (id) {
    case CLOCK_PROCESS_CPUTIME_ID:
        return find_cpu_clock(task, cpu_clock_id(0, CPU_PRECISE), clock);
    case CLOCK_THREAD_CPUTIME_ID:
        return find_cpu_clock(task, cpu_clock_id(0, CPU_PRECISE | CPU_CLOCK_OF_THREAD), clock);
    case CLOCK_REALTIME_ALARM:
    case CLOCK_BOOTTIME_ALARM:
        clock->wall = id == CLOCK_REALTIME_ALARM ? CLOCK_REALTIME : CLOCK_BOOTTIME;
        clock->wakes_machine = true;
        return 0;
    case CLOCK_REALTIME:
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_TAI:
        clock->wall = id;
        return 0;
    default:
        return id < 0 ? find_cpu_clock(task, id, clock) : -EINVAL;
    }
}

void guest_clock_release(struct guest_clock *clock)
{
    task_put(TAKE(clock->task));
    process_put(TAKE(clock->process));
}

int guest_clock_check_timers(const struct task *task, const struct guest_clock *clock)
{
    if (clock->wall == CLOCK_MONOTONIC_RAW || clock->wall == CLOCK_REALTIME_COARSE ||
        clock->wall == CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    return clock->wakes_machine && !task_has_capability(task, CAP_WAKE_ALARM) ? -EPERM : 0;
}

int64_t guest_clock_now(const struct guest_clock *clock)
{
    if (clock->task)
        return task_cpu_time(clock->task);
    return clock->process ? process_cpu_clock(clock->process, clock->measure) : clock_now(clock->wall);
}

int64_t guest_clock_read(struct task *task, const struct guest_clock *clock)
{
    struct timespec time = { 0 };

    if (!clock->task)
        return guest_clock_now(clock);
    if (!clock->task->thread)
        return -ESRCH;
    clockid_t id = cpu_clock_id(platform_host_tid(clock->task->thread), clock->measure | CPU_CLOCK_OF_THREAD);
    long error = platform_call_with(task->thread, SYS_clock_gettime, (uint64_t[6]){ id }, 1, &time, sizeof(time));
    return error ? error : timespec_to_ns(time);
}

int64_t guest_clock_resolution(const struct guest_clock *clock)
{
    struct timespec resolution = { 0 };

    if (clock->process && clock->measure == CPU_PRECISE)
        return 1;
    clock_getres(clock->process ? CLOCK_MONOTONIC_COARSE : clock->wall, &resolution); /* a coarse clock's is a tick */
    return timespec_to_ns(resolution);
}

int copy_duration_from_guest(struct task *task, int64_t *ns, guest_addr from)
{
    struct timespec time;

    if (copy_from_guest(task, &time, from, sizeof(time)))
        return -EFAULT;
    if (!timespec_is_valid(time))
        return -EINVAL;
    *ns = timespec_to_ns(time);
    return 0;
}

int copy_duration_to_guest(struct task *task, guest_addr to, int64_t ns)
{
    struct timespec time = ns_to_timespec(ns);

    return copy_to_guest(task, to, &time, sizeof(time));
}
