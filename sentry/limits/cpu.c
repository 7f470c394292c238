/*
 * --cpus as stop and go. Each nanosecond of CPU time, the sentry's included, takes 1 / cpus of wall time to earn, and
 * guests that have run ahead of that are held until the clock catches up. They cannot tell, but for the time.
 */
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/limits/limits.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

#define CHECK_INTERVAL (20 * NS_PER_MS)
/* How much of an idle spell may be spent later, as a cgroup's period allows. */
#define BURST (100 * NS_PER_MS)
/* The kernel thread rests this many times as long as a check took. */
#define REST_FACTOR 20

static void hold(struct task *task, struct task_work *work)
{
    struct cpu_throttle *throttle = &task->kernel->limits->cpu_throttle;
    int64_t release_at = throttle->resume_at;
    int result = 0;

    while (result == 0)
        result = task_wait_as(task, WAIT_KILLABLE, &throttle->resumed, WAIT_ANY,
                              throttle->is_paused ? NO_DEADLINE : release_at);
}

static void hold_soon(struct task *task)
{
    task->throttle_work.run = hold;
    task_add_work(task, &task->throttle_work);
}

void limits_hold_if_paused(struct task *task)
{
    if (task->kernel->limits->cpu_throttle.is_paused)
        hold_soon(task);
}

/* A task with no program yet is held once it has one, so a built-in command runs on. */
void limits_set_paused(struct kernel *kernel, bool is_paused)
{
    struct cpu_throttle *throttle = &kernel->limits->cpu_throttle;

    if (is_paused == throttle->is_paused)
        return;
    throttle->is_paused = is_paused;
    if (!is_paused) {
        wait_queue_wake(&throttle->resumed, WAIT_ANY);
        return;
    }
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        list_for_each(task, &process->tasks, struct task, process_link) {
            if (task->state == TASK_ALIVE && task->mm)
                hold_soon(task);
        }
    }
}

/* A task that waits in the sentry uses nothing, and is caught by a later check if it wakes. */
static void hold_running_tasks(struct kernel *kernel)
{
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        list_for_each(task, &process->tasks, struct task, process_link) {
            if (task->state == TASK_ALIVE && task->thread && !task->core.waiting)
                hold_soon(task);
        }
    }
}

static void check(struct loop_timer *timer)
{
    struct cpu_throttle *throttle = container_of(timer, struct cpu_throttle, timer);
    struct kernel *kernel = throttle->kernel;
    int64_t own = clock_now(CLOCK_PROCESS_CPUTIME_ID);
    struct usage guests = sandbox_cpu_usage(kernel);
    int64_t rest = (clock_now(CLOCK_PROCESS_CPUTIME_ID) - own) * REST_FACTOR;
    int64_t used = own + (int64_t)(guests.user_ns + guests.system_ns);
    int64_t cost = (used - throttle->used_ns) * 1000 / (int64_t)kernel->policy->limits.millicpus;
    int64_t now = monotonic_now();

    throttle->resume_at = MAX(throttle->resume_at, throttle->checked_at - BURST) + cost;
    throttle->checked_at = now;
    throttle->used_ns = used;
    if (throttle->resume_at > now)
        hold_running_tasks(kernel);
    loop_timer_set(kernel->loop, timer, now + MAX(CHECK_INTERVAL, rest));
}

void cpu_throttle_start(struct cpu_throttle *throttle, struct kernel *kernel)
{
    uint64_t millicpus = kernel->policy->limits.millicpus;

    if (millicpus == 0 || kernel->policy->limits.by_cgroup ||
        millicpus >= cpu_mask_count(&kernel->tasks->cpus) * UINT64_C(1000))
        return;
    throttle->kernel = kernel;
    throttle->timer.expired = check;
    throttle->checked_at = throttle->resume_at = monotonic_now();
    loop_timer_set(kernel->loop, &throttle->timer, deadline_after(CHECK_INTERVAL));
}
