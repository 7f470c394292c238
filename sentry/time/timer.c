/*
 * The loop knows only CLOCK_MONOTONIC. A timer on another clock sleeps for as long as its expiry is sure to take, reads
 * its clock, and sleeps again if that was not enough.
 */
#include "sentry/time/timer.h"

#include "sentry/task/task.h"

/* A shorter period would leave its owner no time between signals. The expiries in between are counted all the same. */
#define SHORTEST_PERIOD (100 * NS_PER_US)
/* How late a timer can be when the host's clock is set forward, or the machine wakes from sleep. */
#define LONGEST_WALL_WAIT NS_PER_SECOND
#define SHORTEST_CPU_WAIT NS_PER_MS
#define LONGEST_IDLE_WAIT (32 * NS_PER_MS)

/* Setting the time of day must not move a relative timer. */
static bool runs_on_monotonic(const struct timer *timer)
{
    if (timer->clock.process)
        return false;
    return timer->clock.wall == CLOCK_MONOTONIC || (timer->is_relative && timer->clock.wall != CLOCK_BOOTTIME);
}

static int64_t timer_now(const struct timer *timer)
{
    return runs_on_monotonic(timer) ? monotonic_now() : guest_clock_now(&timer->clock);
}

/* At worst every thread runs all the time. While none does, look less and less often. */
static int64_t cpu_wait(struct timer *timer, int64_t now)
{
    int64_t threads = timer->clock.task ? 1 : MAX(timer->clock.process->task_count, 1);
    int64_t least = now == timer->last_reading ? MIN(timer->last_wait * 2, LONGEST_IDLE_WAIT) : 0;

    timer->last_reading = now;
    timer->last_wait = MAX(least, SHORTEST_CPU_WAIT);
    return MAX(MIN((timer->expiry - now) / threads, LONGEST_WALL_WAIT / 4), timer->last_wait);
}

static void schedule(struct timer *timer, int64_t now, int64_t least_wait)
{
    int64_t wait = timer->expiry - now;

    if (runs_on_monotonic(timer)) {
        loop_timer_set(timer->loop, &timer->wakeup, MAX(timer->expiry, now + least_wait));
        return;
    }
    if (wait > 0)
        wait = timer->clock.process ? cpu_wait(timer, now) : MIN(wait, LONGEST_WALL_WAIT);
    loop_timer_set(timer->loop, &timer->wakeup, deadline_after(MAX(wait, least_wait)));
}

static void check_expiry(struct loop_timer *wakeup)
{
    struct timer *timer = container_of(wakeup, struct timer, wakeup);
    int64_t now = timer_now(timer);

    if (now >= timer->expiry)
        timer->expired(timer);
    else if (now < 0 || (timer->clock.process && process_is_zombie(timer->clock.process)))
        timer->armed = false; /* its clock has stopped for good */
    else
        schedule(timer, now, 0);
}

void timer_init(struct timer *timer, struct loop *loop, struct guest_clock *clock, void (*expired)(struct timer *))
{
    *timer = (struct timer){ .loop = loop, .wakeup.expired = check_expiry, .clock = *clock, .expired = expired };
    *clock = (struct guest_clock){ 0 };
}

void timer_destroy(struct timer *timer)
{
    loop_timer_cancel(timer->loop, &timer->wakeup);
    guest_clock_release(&timer->clock);
}

void timer_set(struct timer *timer, struct timer_setting setting, bool absolute)
{
    timer->is_relative = !absolute;
    timer->interval = setting.interval;
    int64_t now = setting.value ? timer_now(timer) : -1;
    timer->armed = now >= 0;
    if (!timer->armed) {
        loop_timer_cancel(timer->loop, &timer->wakeup);
        return;
    }
    timer->expiry = absolute ? setting.value : time_add(now, setting.value);
    schedule(timer, now, 0);
}

struct timer_setting timer_get(const struct timer *timer)
{
    struct timer_setting setting = { .interval = timer->interval };
    int64_t now = timer->armed ? timer_now(timer) : -1;

    if (now < 0)
        return setting;
    if (now < timer->expiry)
        setting.value = timer->expiry - now;
    else if (timer->interval)
        setting.value = timer->interval - (now - timer->expiry) % timer->interval;
    else if (timer->wakeup.armed)
        setting.value = 1; /* about to expire, which is not the same as disarmed */
    return setting;
}

bool timer_is_due(const struct timer *timer)
{
    return timer->armed && timer_now(timer) >= timer->expiry;
}

uint64_t timer_advance(struct timer *timer)
{
    int64_t now = timer->armed ? timer_now(timer) : -1;

    if (now < 0 || now < timer->expiry)
        return 0;
    if (!timer->interval) {
        timer_set(timer, (struct timer_setting){ 0 }, false);
        return 1;
    }
    int64_t late = now - timer->expiry;
    timer->expiry = time_add(now, timer->interval - late % timer->interval);
    schedule(timer, now, SHORTEST_PERIOD);
    return late / timer->interval + 1;
}

struct sleeper {
    struct timer timer;
    struct task *task;
};

static void wake_sleeper(struct timer *timer)
{
    task_wake(container_of(timer, struct sleeper, timer)->task);
}

long timer_sleep(struct task *task, struct guest_clock *clock, int64_t time, bool absolute, int64_t *left)
{
    struct sleeper sleeper = { .task = task };
    int error = 0;

    timer_init(&sleeper.timer, task->kernel->loop, clock, wake_sleeper);
    timer_set(&sleeper.timer, (struct timer_setting){ .value = time }, absolute);
    while (time && !error && !timer_advance(&sleeper.timer))
        error = task_wait(task, NULL, 0, NO_DEADLINE);
    *left = timer_get(&sleeper.timer).value;
    timer_destroy(&sleeper.timer);
    return error ? -ERESTARTNOHAND : 0;
}
