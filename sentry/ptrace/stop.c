/* A tracee's side: each kind of stop, and what the tracer's way of resuming it leads to. */
#include <sys/syscall.h>

#include "sentry/core/kernel.h"
#include "sentry/ptrace/internal.h"
#include "sentry/ptrace/x86_64/registers.h"
#include "sentry/signal/internal.h"

/* Not task_wait, which runs pending work on the thread while the tracer may be using it. Only the moving of mappings
 * cannot be put off, since other processes wait for it. The tracer's requests wait meanwhile. */
static void await_tracer(struct task *task, const struct ptrace_stop *stop)
{
    for (;;) {
        if (!stop->inspected && list_is_linked(&task->remapping.work.link)) {
            list_remove(&task->remapping.work.link);
            task->remapping.work.run(task, &task->remapping.work);
            continue;
        }
        if (!stop->inspected && stop_is_over(task, stop))
            return;
        task->core.waiting = true;
        fiber_park(task->kernel->loop);
        task->core.waiting = false;
    }
}

/* Returns the signal that it was resumed with. By then the task may have no tracer, or another. */
static int stop_for_tracer(struct task *task, struct ptrace_stop *stop)
{
    platform_regs(task->thread);
    if (!task->ptrace || stop_is_over(task, stop))
        return stop->code <= SIGNAL_MAX ? stop->code : 0;
    bool is_group_stop = !stop->info || stop->code >> 8 == PTRACE_EVENT_STOP;
    task->ptrace->stop = stop;
    task->ptrace->trap_is_due = false; /* any stop answers PTRACE_INTERRUPT */
    ptrace_tell_tracer(task->ptrace, is_group_stop ? CLD_STOPPED : CLD_TRAPPED, stop->code & 0x7f);
    await_tracer(task, stop);
    if (task->ptrace)
        task->ptrace->stop = NULL;
    return stop->signo;
}

/* Stops as for a SIGTRAP whose wait status is `code`. Returns the signal that the tracer resumed it with. */
static int ptrace_trap(struct task *task, int code, uint64_t message)
{
    siginfo_t info = signal_info(code & 0x7f, code);

    info.si_pid = task->tid;
    info.si_uid = task->cred->uid.real;
    return stop_for_tracer(task, &(struct ptrace_stop){ .code = code, .message = message, .info = &info });
}

bool ptrace_event(struct task *task, int event, uint64_t message)
{
    if (!task->ptrace || !task->thread || !(task->ptrace->options & 1U << event))
        return false;
    ptrace_trap(task, EVENT_CODE(event, SIGTRAP), message);
    return true;
}

/* Signals */

bool ptrace_offer_signal(struct task *task, siginfo_t *info)
{
    int signo = stop_for_tracer(task, &(struct ptrace_stop){ .code = info->si_signo, .info = info });

    if (signo == 0 || task->must_exit)
        return false;
    if (signo != info->si_signo)
        *info = task->ptrace ? signal_info_from(task->ptrace->tracer, signo, SI_USER) : signal_info(signo, SI_USER);
    if (!(task->signals.blocked & SIGNAL_BIT(signo)))
        return true;
    signal_send_task(task, info);
    return false;
}

void ptrace_group_stop(struct task *task, int signo)
{
    if (task->ptrace->seized)
        ptrace_trap(task, EVENT_CODE(PTRACE_EVENT_STOP, signo), 0);
    else
        stop_for_tracer(task, &(struct ptrace_stop){ .code = signo });
}

void ptrace_take_trap(struct task *task)
{
    int signo = task->process->signals.stop_signal;

    ptrace_group_stop(task, signo ? signo : SIGTRAP);
}

void ptrace_handler_entered(struct task *task)
{
    if (task->ptrace->mode == RESUME_ONE_STEP)
        ptrace_trap(task, SIGTRAP, 0);
}

/* Syscalls */

enum run_mode ptrace_run_mode(struct task *task)
{
    switch (task->ptrace->mode) {
    case RESUME_CONTINUE:
        return RUN_FREELY;
    case RESUME_ONE_STEP:
        /* The host cannot step over a call that the sentry serves, so that step ends in ptrace_syscall_exit. */
        return registers_at_syscall(task) ? RUN_TRAP_NATIVE : RUN_ONE_STEP;
    default:
        return RUN_TRAP_NATIVE;
    }
}

static void syscall_stop(struct task *task, uint64_t message)
{
    int mark = task->ptrace->options & PTRACE_O_TRACESYSGOOD ? SYSCALL_STOP_MARK : 0;
    int signo = ptrace_trap(task, SIGTRAP | mark, message);

    if (signo) {
        siginfo_t info = signal_info(signo, SI_KERNEL);
        signal_send_task(task, &info);
    }
}

static bool reload_call(struct task *task, struct platform_trap *trap)
{
    registers_get_call(task, &trap->number, trap->args);
    return trap->number != -1 && !task->must_exit;
}

bool ptrace_syscall_entry(struct task *task, struct platform_trap *trap)
{
    enum resume_mode mode = task->ptrace->mode;

    if (mode != RESUME_TO_SYSCALL && mode != RESUME_TO_SKIPPED_SYSCALL)
        return true;
    syscall_stop(task, MESSAGE_SYSCALL_ENTRY);
    if (mode == RESUME_TO_SYSCALL)
        return reload_call(task, trap);
    trap->number = -1;
    return false;
}

bool ptrace_seccomp_event(struct task *task, uint16_t data, struct platform_trap *trap)
{
    if (ptrace_event(task, PTRACE_EVENT_SECCOMP, data))
        return reload_call(task, trap);
    platform_set_result(task->thread, -ENOSYS);
    return false;
}

static void report_exec(struct task *task)
{
    int old_id = task->ptrace->known_id;

    task->ptrace->known_id = task->tid;
    if (!ptrace_event(task, PTRACE_EVENT_EXEC, old_id) && !task->ptrace->seized)
        signal_raise_task(task, SIGTRAP);
}

void ptrace_syscall_exit(struct task *task, long number)
{
    if ((number == SYS_execve || number == SYS_execveat) && registers_finish_exec(task, number) && task->ptrace)
        report_exec(task);
    if (!task->ptrace || task->must_exit)
        return;
    if (task->ptrace->mode == RESUME_TO_SYSCALL) {
        syscall_stop(task, MESSAGE_SYSCALL_EXIT);
    } else if (task->ptrace->mode == RESUME_ONE_STEP) {
        siginfo_t info = signal_info(SIGTRAP, TRAP_BRKPT);
        info.si_addr = (void *)registers_instruction(task);
        signal_force(task, &info);
    }
}
