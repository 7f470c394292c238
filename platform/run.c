/* Running a guest thread from one trap to the next. */
#include <string.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "platform/x86_64/abi.h"

#define GRACE NS_PER_SECOND

static void describe_notification(struct platform_thread *thread, struct platform_trap *trap)
{
    const struct seccomp_data *call = &thread->notification.data;

    listener_hold(thread);
    if (knock_receive(thread, trap))
        return;
    trap->kind = TRAP_SYSCALL;
    trap->arch = call->arch;
    trap->number = call->nr;
    trap->instruction = call->instruction_pointer;
    memcpy(trap->args, call->args, sizeof trap->args);
    thread->result = -ENOSYS;
}

static int resume_request(enum run_mode mode)
{
    return mode == RUN_FREELY ? PTRACE_CONT : mode == RUN_ONE_STEP ? PTRACE_SYSEMU_SINGLESTEP : PTRACE_SYSEMU;
}

/* Returns false if an interrupt came first. */
static bool release(struct platform_thread *thread, enum run_mode mode)
{
    bool answerable = thread->state == THREAD_NOTIFIED && !thread->resident.is_knocking && mode == RUN_FREELY;

    if (thread->resident.cell)
        thread->resident.cell->magic = mode == RUN_FREELY && !thread->resident.is_debugged ? CELL_MAGIC : 0;
    if (mode == RUN_FREELY && knock_can_resume(thread, &thread->regs)) {
        regs_leave_call(&thread->regs);
        thread->resident.cell->fpu = thread->resident.fpu;
        thread->resident.fpu = (struct fpu_moves){ 0 };
        knock_resume(thread, &thread->regs);
    } else if (answerable && thread->continues) {
        listener_continue(thread);
    } else if (answerable && !is_restart_code(thread->result)) {
        listener_answer(thread, thread->result);
    } else if (thread_stop(thread)) {
        if (thread->interrupt_wanted)
            return false;
        regs_leave_call(&thread->regs);
        knock_set_segment(thread);
        thread_resume(thread, resume_request(mode), &thread->regs);
    }
    thread->continues = thread->has_regs = thread->has_general_regs = false;
    return true;
}

static void await_trap(struct platform_thread *thread, enum run_mode mode, struct platform_trap *trap)
{
    for (;;) {
        thread_await(thread);

        if (thread->state == THREAD_NOTIFIED) {
            describe_notification(thread, trap);
            return;
        }
        if (thread->state == THREAD_DEAD) {
            trap->kind = TRAP_DEATH;
            return;
        }
        if (thread_decode_stop(thread, trap)) {
            resident_unwind(thread, trap);
            return;
        }
        thread->has_regs = false;
        thread_resume(thread, resume_request(mode), NULL);
    }
}

/* As Linux does with a signal frame that it cannot use. */
static bool settle_fpu_or_fault(struct platform_thread *thread, struct platform_trap *trap)
{
    int result = platform_settle_fpu(thread);

    if (result < 0) {
        trap->kind = thread->state == THREAD_DEAD ? TRAP_DEATH : TRAP_FAULT;
        trap->info = (siginfo_t){ .si_signo = SIGSEGV, .si_code = SI_KERNEL };
    }
    return result == 0;
}

void platform_run(struct platform_thread *thread, enum run_mode mode, struct platform_trap *trap)
{
    if (thread->held_signal.si_signo) {
        trap->kind = TRAP_SIGNAL;
        trap->info = thread->held_signal;
        thread->held_signal.si_signo = 0;
        return;
    }
    if ((mode != RUN_FREELY || !knock_can_resume(thread, &thread->regs)) && !settle_fpu_or_fault(thread, trap))
        return;
    thread->in_guest = true;
    if (release(thread, mode))
        await_trap(thread, mode, trap);
    else
        trap->kind = TRAP_INTERRUPT;
    thread->in_guest = thread->interrupt_wanted = false;
    if (trap->kind != TRAP_SYSCALL) {
        settle_fpu_or_fault(thread, trap);
        return;
    }
    thread->resident.caller = trap->instruction;
    if (!thread->resident.is_knocking)
        texts_note_trap(thread, trap);
}

void platform_set_result(struct platform_thread *thread, long result)
{
    if (thread->has_regs || thread->has_general_regs)
        regs_set_result(&thread->regs, result);
    else if (!thread->continues)
        thread->result = result;
}

void platform_interrupt(struct platform_thread *thread)
{
    if (!thread->in_guest)
        return;
    thread->interrupt_wanted = true;
    if (thread->state == THREAD_RUNNING)
        thread_send_interrupt(thread);
}

static void doom_arrives(struct loop_timer *timer)
{
    struct host_process *process = container_of(timer, struct host_process, doom);

    process->is_doomed = true;
    list_for_each(thread, &process->threads, struct platform_thread, link) {
        if (thread->state == THREAD_RUNNING)
            thread_send_interrupt(thread);
    }
    loop_timer_set(process->space->platform->loop, timer, deadline_after(GRACE));
}

void platform_doom(struct platform_thread *thread)
{
    struct loop_timer *doom = &thread->process->doom;

    doom->expired = doom_arrives;
    if (!doom->armed)
        loop_timer_set(thread->platform->loop, doom, deadline_after(GRACE));
}

bool platform_is_running(const struct platform_thread *thread)
{
    return thread->in_guest;
}
