#include "sentry/run/run.h"

#include "sentry/limits/limits.h"
#include "sentry/mm/shared_files.h"
#include "sentry/resident/resident.h"
#include "sentry/run/deliver.h"
#include "sentry/run/dispatch.h"
#include "sentry/signal/signal.h"
#include "sentry/task/account.h"
#include "sentry/task/task.h"

static void host_killed(void *owner)
{
    struct task *task = owner;
    siginfo_t info = signal_info(SIGKILL, SI_KERNEL);

    signal_from_host(task, &info);
}

/* A step may park, and more may come meanwhile. */
static void prepare_return(struct task *task)
{
    do {
        task->core.interrupted = false;
        task_run_work(task);
        if (!task_must_exit(task))
            resident_prepare(task);
        signal_deliver(task);
        if (!task->core.interrupted && !task_must_exit(task))
            resident_open(task);

    } while (task->core.interrupted && !task_must_exit(task));
}

void task_run(struct task *task)
{
    struct platform_trap trap;

    task->core.call = -1;
    platform_set_owner(task->thread, host_killed, task);
    limits_hold_if_paused(task);
    shared_files_hold_if_moving(task);
    for (prepare_return(task); !task_must_exit(task); prepare_return(task)) {
        enum run_mode mode = dispatch_run_mode(task);

        account_switch(task->kernel, NULL);
        platform_run(task->thread, mode, &trap);
        task->kernel->trap_count++;
        account_switch(task->kernel, task->process->account);

        switch (trap.kind) {
        case TRAP_SYSCALL:
        case TRAP_FOREIGN:
            dispatch_call(task, &trap);
            break;
        case TRAP_FAULT:
            signal_force(task, &trap.info);
            break;
        case TRAP_SIGNAL:
            signal_from_host(task, &trap.info);
            break;
        case TRAP_DEATH:
            host_killed(task);
            break;
        case TRAP_INTERRUPT:
            break;
        }
    }
}
