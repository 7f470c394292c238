#include "sentry/time/cpu_signal.h"

#include "sentry/task/task.h"

/* Reading a thread's time is a request to the launcher, so an idle thread is left alone for this many expiries. */
#define IDLE_EXPIRIES 8

/* The thread's CPU time for which it has had no signal yet, or 0 if it has been idle. */
static int64_t unsampled_time(struct task *task, int64_t period)
{
    struct cpu_sampling *sampling = &task->cpu_sampling;

    if (sampling->rest > 0) {
        sampling->rest--;
        return 0;
    }
    int64_t now = task_cpu_time(task);
    if (now <= sampling->seen) {
        sampling->rest = IDLE_EXPIRIES;
        return 0;
    }
    sampling->seen = now;
    /* What it used long ago, or with the signal blocked, must not earn it a run of signals. */
    sampling->sampled = MIN(MAX(sampling->sampled, now - 2 * period), now);
    return now - sampling->sampled;
}

struct task *cpu_signal_target(const struct timer *timer, int signo)
{
    const struct process *process = timer->clock.process;
    int64_t period = MIN(MAX(timer->interval, NS_PER_MS), NS_PER_SECOND), most = 0;
    struct task *chosen = NULL;

    if (!process || timer->clock.task || process->task_count == 1)
        return NULL;
    list_for_each(task, &process->tasks, struct task, process_link) {
        bool accepts = task->state == TASK_ALIVE && !(task->signals.blocked & SIGNAL_BIT(signo));
        int64_t unsampled = accepts ? unsampled_time(task, period) : 0;

        if (unsampled > most) {
            most = unsampled;
            chosen = task;
        }
    }
    if (chosen)
        chosen->cpu_sampling.sampled += period;
    return chosen;
}
