#include "sentry/run/dispatch.h"

#include <string.h>

#include "base/bpf.h"
#include "sentry/core/config.h"
#include "sentry/core/syscall.h"
#include "sentry/fs/host/attempt.h"
#include "sentry/ptrace/ptrace.h"
#include "sentry/resident/resident.h"
#include "sentry/seccomp/filter.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/testbed/testbed.h"

#define REMINDER_PERIOD NS_PER_MS

struct reminder {
    struct loop_timer timer;
    struct task *task;
};

static bool traps_native_calls(const struct task *task)
{
    return testbed_needs_native_calls(task->kernel) || (task->seccomp && seccomp_restricts_native_calls(task));
}

enum run_mode dispatch_run_mode(struct task *task)
{
    enum run_mode mode = task->ptrace ? ptrace_run_mode(task) : RUN_FREELY;

    return mode == RUN_FREELY && traps_native_calls(task) ? RUN_TRAP_NATIVE : mode;
}

/* Whether the host would have run it, had the task been running freely. */
static bool is_native(const struct task *task, const struct platform_trap *call)
{
    struct seccomp_data data = { .nr = (int)call->number, .arch = call->arch };

    memcpy(data.args, call->args, sizeof data.args);
    return bpf_run(task->kernel->config->filters->guest_ptrace.filter, &data) == SECCOMP_RET_ALLOW;
}

static void remind(struct loop_timer *timer)
{
    struct task *task = container_of(timer, struct reminder, timer)->task;

    platform_interrupt(task->thread);
    loop_timer_set(task->kernel->loop, timer, deadline_after(REMINDER_PERIOD));
}

/* An interrupt that came after the trap found nothing to break, so it is repeated in case the call goes to sleep. */
static long run_on_host(struct task *task, const struct platform_trap *call)
{
    struct reminder reminder = { .timer.expired = remind, .task = task };

    if (task->core.interrupted)
        remind(&reminder.timer);
    long result = platform_call(task->thread, call->number, call->args);
    loop_timer_cancel(task->kernel->loop, &reminder.timer);
    return result;
}

static long run_handler(struct task *task, const struct platform_trap *call)
{
    const struct syscall_table *table = task->kernel->syscalls;
    bool known = call->kind == TRAP_SYSCALL && (size_t)call->number < table->count;
    const struct syscall_row *row = known ? &table->rows[call->number] : NULL;

    if (row && row->handler) {
        struct syscall_args args;
        memcpy(args.values, call->args, sizeof args.values);
        resident_before_call(task, call);
        long result = attempt_call(task, call->number, row, &args);
        resident_after_call(task, call, result);
        return result;
    }
    observe_unimplemented(task, call->number, row ? row->name : NULL,
                          call->kind == TRAP_FOREIGN ? "the 32-bit and x32 entries" : NULL);
    return row && row->error ? -row->error : -ENOSYS;
}

static long make_call(struct task *task, struct platform_trap *call)
{
    long result;

    if (task->seccomp && !seccomp_allows(task, call, &result))
        return result;
    /* A tracer may have changed the call into a native one. */
    if ((task->ptrace || traps_native_calls(task)) && is_native(task, call))
        return run_on_host(task, call);
    return run_handler(task, call);
}

long dispatch_call(struct task *task, struct platform_trap *call)
{
    long result = -ENOSYS;

    if (!task->ptrace || ptrace_syscall_entry(task, call)) {
        task->core.call = call->number;
        task->core.woken = false;
        result = testbed_make_call(task, call, make_call);
        platform_set_result(task->thread, result);
        if (result != -ERESTARTNOHAND)
            task->core.restart.valid = false;
        task->core.call = -1;
    }
    if (task->ptrace)
        ptrace_syscall_exit(task, call->number);
    return result;
}
