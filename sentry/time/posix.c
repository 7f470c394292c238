#include "sentry/time/posix.h"
#include "sentry/time/cpu_signal.h"

#include "base/memory.h"
#include "sentry/signal/queue.h"
#include "sentry/signal/signal.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

/* For one process, whatever RLIMIT_SIGPENDING says. */
#define POSIX_TIMERS_MAX 8192
/* How often an ignored periodic timer looks whether it still is. */
#define IGNORED_PERIOD (10 * NS_PER_MS)

struct posix_timer {
    struct hash_node by_id;
    struct timer timer;
    struct process *process;
    struct task *target; /* a reference, or NULL for any thread */
    struct queued_signal signal;
    bool is_silent;
    int id;
    int overrun;
};

/* A periodic timer rests while its signal is pending, so a blocked one costs nothing. */
static void signal_released(struct queued_signal *signal)
{
    struct posix_timer *timer = container_of(signal, struct posix_timer, signal);
    uint64_t expiries = timer_advance(&timer->timer);

    timer->overrun = expiries ? MIN(expiries - 1, INT32_MAX) : 0;
    signal->info.si_overrun = timer->overrun;
}

static void posix_timer_expired(struct timer *base)
{
    struct posix_timer *timer = container_of(base, struct posix_timer, timer);

    if (timer->is_silent)
        return;
    struct task *target = timer->target;
    if (!target && base->clock.process == timer->process)
        target = cpu_signal_target(base, timer->signal.info.si_signo);
    if (signal_send_entry(timer->process, target, &timer->signal))
        return;
    timer_advance(base);
    if (base->armed && base->interval < IGNORED_PERIOD)
        loop_timer_set(base->loop, &base->wakeup, deadline_after(IGNORED_PERIOD));
}

struct posix_timer *posix_timer_find(const struct process *process, int id)
{
    hash_for_each_match(timer, &process->timers.posix, hash_integer(id), struct posix_timer, by_id) {
        if (timer->id == id)
            return timer;
    }
    return NULL;
}

static int take_free_id(struct process *process)
{
    int id;

    do {
        id = process->timers.next_posix_id;
        process->timers.next_posix_id = id == INT32_MAX ? 0 : id + 1;
    } while (posix_timer_find(process, id));
    return id;
}

static int check_event(struct process *process, const struct sigevent *event, struct task **target)
{
    switch (event->sigev_notify) {
    case SIGEV_NONE:
        return 0;
    case SIGEV_THREAD_ID:
        *target = task_find(process->kernel, event->_sigev_un._tid);
        return *target && (*target)->process == process && signal_is_valid(event->sigev_signo) ? 0 : -EINVAL;
    case SIGEV_SIGNAL:
    case SIGEV_THREAD:
        return signal_is_valid(event->sigev_signo) ? 0 : -EINVAL;
    default:
        return -EINVAL;
    }
}

int posix_timer_create(struct process *process, struct guest_clock *clock, const struct sigevent *event)
{
    struct task *target = NULL;

    if (event && check_event(process, event, &target))
        return -EINVAL;
    if (process->timers.posix.count >= MIN(process->rlimits[RLIMIT_SIGPENDING].soft, POSIX_TIMERS_MAX))
        return -EAGAIN;
    struct posix_timer *timer = NEW(struct posix_timer);
    if (!timer)
        return -EAGAIN;

    timer_init(&timer->timer, process->kernel->loop, clock, posix_timer_expired);
    timer->process = process;
    timer->target = target ? task_get(target) : NULL;
    timer->is_silent = event && event->sigev_notify == SIGEV_NONE;
    timer->id = take_free_id(process);
    timer->signal.released = signal_released;
    timer->signal.info = signal_info(event ? event->sigev_signo : SIGALRM, SI_TIMER);
    timer->signal.info.si_timerid = timer->id;
    if (event)
        timer->signal.info.si_value = event->sigev_value;
    else
        timer->signal.info.si_int = timer->id;
    hash_insert(&process->timers.posix, &timer->by_id, hash_integer(timer->id));
    return timer->id;
}

void posix_timer_set(struct posix_timer *timer, struct timer_setting setting, bool absolute)
{
    signal_queue_unlink(&timer->signal);
    timer->overrun = 0;
    timer_set(&timer->timer, setting.value ? setting : (struct timer_setting){ 0 }, absolute);
}

struct timer_setting posix_timer_get(const struct posix_timer *timer)
{
    return timer_get(&timer->timer);
}

int posix_timer_overrun(const struct posix_timer *timer)
{
    return timer->overrun;
}

void posix_timer_delete(struct posix_timer *timer)
{
    signal_queue_unlink(&timer->signal);
    hash_remove(&timer->process->timers.posix, &timer->by_id);
    timer_destroy(&timer->timer);
    task_put(timer->target);
    mem_free(timer);
}

void timers_exec(struct process *process)
{
    hash_for_each(timer, &process->timers.posix, struct posix_timer, by_id)
        posix_timer_delete(timer);
    hash_destroy(&process->timers.posix);
}
