/* The timers that a process has one each of: its interval timers, and the one behind RLIMIT_CPU. */
#include "sentry/time/interval.h"
#include "sentry/time/cpu_signal.h"

#include <sys/time.h>

#include "base/memory.h"
#include "sentry/signal/signal.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"

struct process_timer {
    struct timer timer;
    struct process *process;
    int signo;
};

static struct process_timer *process_timer_new(struct process *process, int which, void (*expired)(struct timer *))
{
    static const int signals[] = { [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF };
    struct process_timer *owner = NEW(struct process_timer);
    struct guest_clock clock = { .wall = CLOCK_MONOTONIC };

    if (!owner)
        return NULL;
    if (which != ITIMER_REAL)
        clock = guest_clock_of_process(process, which == ITIMER_VIRTUAL ? CPU_USER : CPU_PRECISE);
    timer_init(&owner->timer, process->kernel->loop, &clock, expired);
    owner->process = process;
    owner->signo = signals[which];
    return owner;
}

static void process_timer_free(struct process_timer *owner)
{
    if (owner)
        timer_destroy(&owner->timer);
    mem_free(owner);
}

static void interval_expired(struct timer *timer)
{
    struct process_timer *owner = container_of(timer, struct process_timer, timer);
    struct task *target = cpu_signal_target(timer, owner->signo);
    siginfo_t info = signal_info(owner->signo, SI_KERNEL);

    timer_advance(timer);
    if (target)
        signal_send_task(target, &info);
    else
        signal_send_process(owner->process, &info);
}

struct timer_setting interval_timer_get(const struct process *process, int which)
{
    const struct process_timer *owner = process->timers.interval[which];

    return owner ? timer_get(&owner->timer) : (struct timer_setting){ 0 };
}

int interval_timer_set(struct process *process, int which, struct timer_setting setting)
{
    struct process_timer **owner = &process->timers.interval[which];

    if (!*owner)
        *owner = process_timer_new(process, which, interval_expired);
    if (!*owner)
        return -ENOMEM;
    if (which == ITIMER_REAL && !setting.value)
        setting.interval = 0;
    timer_set(&(*owner)->timer, setting, false);
    return 0;
}

/* As in Linux, each SIGXCPU raises the soft limit by a second, which is what makes it repeat. */
static void cpu_limit_reached(struct timer *timer)
{
    struct process *process = container_of(timer, struct process_timer, timer)->process;
    struct rlimit_pair *limit = &process->rlimits[RLIMIT_CPU];

    observe_ulimit(process, RLIMIT_CPU);
    if (limit->soft >= limit->hard) {
        signal_raise_process(process, SIGKILL);
        return;
    }
    limit->soft++;
    timers_apply_cpu_limit(process);
    signal_raise_process(process, SIGXCPU);
}

int timers_apply_cpu_limit(struct process *process)
{
    struct process_timer **owner = &process->timers.cpu_limit;
    uint64_t seconds = process->rlimits[RLIMIT_CPU].soft;

    if (seconds >= INT64_MAX / NS_PER_SECOND || process_is_zombie(process)) {
        process_timer_free(TAKE(*owner));
        return 0;
    }
    if (!*owner)
        *owner = process_timer_new(process, ITIMER_PROF, cpu_limit_reached);
    if (!*owner)
        return -ENOMEM;
    timer_set(&(*owner)->timer, (struct timer_setting){ .value = (int64_t)seconds * NS_PER_SECOND + 1 }, true);
    return 0;
}

void timers_destroy(struct process *process)
{
    timers_exec(process);
    process_timer_free(TAKE(process->timers.cpu_limit));
    for (int which = 0; which < INTERVAL_TIMER_COUNT; which++)
        process_timer_free(TAKE(process->timers.interval[which]));
}
