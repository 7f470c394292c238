/* Running a guest thread from one trap to the next. */
#include <string.h>
#include <sys/ptrace.h>

#include "platform/x86_64/abi.h"

static void describe_notification(struct platform_thread *thread, struct platform_trap *trap)
{
    const struct seccomp_data *call = &thread->notification.data;

    trap->kind = TRAP_SYSCALL;
    trap->arch = call->arch;
    trap->number = call->nr;
    trap->instruction = call->instruction_pointer;
    memcpy(trap->args, call->args, sizeof trap->args);
    thread->result = -ENOSYS;
    listener_hold(thread);
}

static int resume_request(enum run_mode mode)
{
    return mode == RUN_FREELY ? PTRACE_CONT : mode == RUN_ONE_STEP ? PTRACE_SYSEMU_SINGLESTEP : PTRACE_SYSEMU;
}

static bool may_go_fast(const struct platform_thread *thread, enum run_mode mode)
{
    return mode == RUN_FREELY && !thread->fast.is_debugged;
}

/* Returns false if an interrupt came first. */
static bool release(struct platform_thread *thread, enum run_mode mode)
{
    bool answerable = thread->state == THREAD_NOTIFIED && !thread->fast.is_posted && mode == RUN_FREELY;

    fast_listen(thread, may_go_fast(thread, mode));
    if (thread->fast.is_posted && mode == RUN_FREELY && !is_restart_code(thread->result)) {
        fast_answer(thread);
    } else if (answerable && thread->continues) {
        listener_continue(thread);
    } else if (answerable && !is_restart_code(thread->result)) {
        listener_answer(thread, thread->result);
    } else if (thread_stop(thread)) {
        if (thread->interrupt_wanted)
            return false;
        regs_leave_call(&thread->regs);
        thread_resume(thread, resume_request(mode), &thread->regs);
    }
    thread->continues = thread->has_regs = false;
    return true;
}

static void await_trap(struct platform_thread *thread, enum run_mode mode, struct platform_trap *trap)
{
    for (;;) {
        thread_await(thread);
        if (thread->fast.just_posted && thread->state != THREAD_DEAD) {
            fast_describe(thread, trap);
            return;
        }
        if (thread->state == THREAD_NOTIFIED) {
            describe_notification(thread, trap);
            return;
        }
        if (thread->state == THREAD_DEAD) {
            trap->kind = TRAP_DEATH;
            return;
        }
        if (thread_decode_stop(thread, trap)) {
            fast_unwind(thread, trap);
            return;
        }
        thread->has_regs = false;
        thread_resume(thread, resume_request(mode), NULL);
    }
}

void platform_run(struct platform_thread *thread, enum run_mode mode, struct platform_trap *trap)
{
    if (thread->held_signal.si_signo) {
        trap->kind = TRAP_SIGNAL;
        trap->info = thread->held_signal;
        thread->held_signal.si_signo = 0;
        return;
    }
    thread->in_guest = true;
    if (may_go_fast(thread, mode))
        fast_prepare(thread);
    thread->platform->fast.guests_running++;
    thread->fast.may_post = release(thread, mode);
    if (thread->fast.may_post)
        await_trap(thread, mode, trap);
    else
        trap->kind = TRAP_INTERRUPT;
    thread->fast.may_post = false;
    thread->platform->fast.guests_running--;
    thread->in_guest = thread->interrupt_wanted = false;
    if (trap->kind == TRAP_SYSCALL && !thread->fast.is_posted)
        fast_note_trap(thread, trap);
}

void platform_set_result(struct platform_thread *thread, long result)
{
    if (thread->has_regs)
        regs_set_result(&thread->regs, result);
    else if (!thread->continues)
        thread->result = result;
}

void platform_interrupt(struct platform_thread *thread)
{
    if (!thread->in_guest)
        return;
    thread->interrupt_wanted = true;
    if (thread->state == THREAD_RUNNING && !thread->fast.is_posted)
        thread_send_interrupt(thread);
}

bool platform_is_running(const struct platform_thread *thread)
{
    return thread->in_guest;
}
