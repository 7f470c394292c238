/* Having a guest thread make a host call for the sentry.
 *
 * The stub lies in guest memory, where another thread can overwrite it. So a call goes on to the host only with
 * registers that the sentry has set or checked at the trap itself, and any other trap ends the process. */
#include <string.h>
#include <sys/ptrace.h>

#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

static int tampered(struct platform_thread *thread)
{
    thread_kill(thread);
    return -ESRCH;
}

/* Reads the stop without disturbing the guest's own registers. */
static bool decode(struct platform_thread *thread, struct platform_trap *trap, struct user_regs_struct *regs)
{
    struct user_regs_struct guest = thread->regs;
    bool had_regs = thread->has_regs;
    bool meaningful = thread_decode_stop(thread, trap);

    *regs = thread->regs;
    thread->regs = guest;
    thread->has_regs = had_regs;
    if (meaningful && trap->kind == TRAP_SIGNAL)
        thread->held_signal = trap->info;
    return meaningful && trap->kind != TRAP_SIGNAL;
}

/* Notes the child of a clone, and lets its parent go on. */
static bool pass_birth(struct platform_thread *thread, struct injection *call, int request)
{
    unsigned long child;

    if (thread->stop != STOP_CHILD || host_ptrace(PTRACE_GETEVENTMSG, thread, 0, (uintptr_t)&child) != 0)
        return false;
    call->child = (pid_t)child;
    thread_resume(thread, request, NULL);
    return true;
}

/*
 * Waits for a call, a fault, or an interrupt that is wanted. Returns false if the thread has died or is doomed, or has
 * made the exec that `call` asked for. `call` may be NULL.
 */
static bool next_trap(struct platform_thread *thread, struct platform_trap *trap, struct user_regs_struct *regs,
                      struct injection *call)
{
    for (thread_await(thread); thread->state == THREAD_STOPPED; thread_await(thread)) {
        if (call && (call->has_execed = thread->stop == STOP_EXEC))
            return false;
        if (call && pass_birth(thread, call, PTRACE_CONT))
            continue;
        if (thread->process->is_doomed)
            return false;
        if (decode(thread, trap, regs) && (trap->kind != TRAP_INTERRUPT || thread->interrupt_wanted))
            return true;
        thread_resume(thread, PTRACE_CONT, NULL);
    }
    trap->kind = TRAP_SYSCALL;
    trap->number = thread->notification.data.nr;
    trap->instruction = thread->notification.data.instruction_pointer;
    memcpy(trap->args, thread->notification.data.args, sizeof trap->args);
    return thread->state == THREAD_NOTIFIED;
}

/* Returns whether the routine is to end in a knock. */
static bool enter_stub(struct platform_thread *thread, unsigned routine, struct user_regs_struct *regs, bool may_knock)
{
    if (thread->state == THREAD_STOPPED) {
        knock_set_segment(thread);
        regs_keep_segment_bases(regs, &thread->regs);
    }
    bool knocks = may_knock && knock_is_possible(thread);
    regs_jump_to_stub(regs, thread->process->space->stub + routine);
    regs_set_ending(regs, knocks);
    if (thread->state == THREAD_NOTIFIED)
        knock_resume(thread, regs);
    else
        thread_resume(thread, PTRACE_CONT, regs);
    return knocks;
}

static bool finish_by_knock(struct platform_thread *thread, const struct platform_trap *trap,
                            struct user_regs_struct *regs)
{
    if (thread->state != THREAD_NOTIFIED || trap->number != KNOCK_CALL ||
        trap->instruction != thread->process->space->stub + STUB_FINISH_RETURN)
        return false;
    regs_set_result(regs, (long)trap->args[0]);
    thread->has_general_regs = thread->resident.is_knocking = true;
    listener_hold(thread);
    return true;
}

struct routine {
    unsigned offset;
    bool needs_stop; /* it is to end in one, and then `regs` are all as it left them */
    injection_permit *permit;
    void *context;
    struct injection *call; /* if it may clone, exec or exit */
};

static int run_routine(struct platform_thread *thread, const struct routine *routine, struct user_regs_struct *regs)
{
    bool knocks = enter_stub(thread, routine->offset, regs, !routine->needs_stop);
    struct platform_trap trap;

    while (next_trap(thread, &trap, regs, routine->call)) {
        uint64_t offset = regs_instruction(regs) - thread->process->space->stub;
        if (knocks && finish_by_knock(thread, &trap, regs))
            return 0;
        if (trap.kind == TRAP_INTERRUPT)
            return -EINTR;
        if (trap.kind == TRAP_FAULT && (offset < STUB_ROUTINES_END || routine->offset == STUB_MOVE_FPU))
            return trap.info.si_signo == SIGTRAP ? 0 : -EFAULT;
        bool runnable = thread->state == THREAD_NOTIFIED || thread->stop == STOP_SECCOMP;
        if (trap.kind != TRAP_SYSCALL || !runnable || !routine->permit ||
            !routine->permit(thread, &trap, routine->context))
            return tampered(thread);
        if (thread->state == THREAD_NOTIFIED)
            listener_continue(thread);
        else if (thread->state == THREAD_STOPPED)
            thread_resume(thread, PTRACE_CONT, NULL);
        if (routine->call && routine->call->leave)
            return 0;
    }
    return routine->call && routine->call->has_execed ? 0 : tampered(thread);
}

int inject_routine(struct platform_thread *thread, unsigned routine, struct user_regs_struct *regs,
                   injection_permit *permit, void *context)
{
    return run_routine(thread, &(struct routine){ routine, .permit = permit, .context = context }, regs);
}

/* Brings the thread to the entry of a call that the host would run. Often it is at one already. */
static bool reach_call_entry(struct platform_thread *thread, const struct injection *call)
{
    struct user_regs_struct regs = thread->regs;
    struct platform_trap trap;

    if (thread->stop == STOP_SECCOMP)
        return true;
    regs_set_operands(&regs, call->number, 0);
    regs_set_args(&regs, call->args);
    enter_stub(thread, STUB_CALL, &regs, false);
    return next_trap(thread, &trap, &regs, NULL) && thread->state == THREAD_STOPPED && thread->stop == STOP_SECCOMP;
}

/* Follows a call from its entry to its exit. No guest code runs in between. */
static long follow_call(struct platform_thread *thread, struct injection *call)
{
    struct user_regs_struct regs;

    for (thread_await(thread); thread->state == THREAD_STOPPED; thread_await(thread)) {
        if (thread->stop == STOP_EXEC) {
            call->has_execed = true;
            return 0;
        }
        if (thread->stop == STOP_SYSCALL && host_ptrace(PTRACE_GETREGS, thread, 0, (uintptr_t)&regs) == 0)
            return regs_result(&regs);
        if (!pass_birth(thread, call, PTRACE_SYSCALL))
            break;
    }
    return tampered(thread);
}

/* A call with rules in several classes goes by its arguments. */
static bool permit_same_call(struct platform_thread *thread, const struct platform_trap *trap, void *context)
{
    const struct injection *call = context;

    return trap->number == call->number && !memcmp(trap->args, call->args, sizeof call->args) && !call->child;
}

/* The same with the fewest stops, for a thread that is knocking. Only the host's word counts that it has succeeded. */
static long inject_marked(struct platform_thread *thread, struct injection *call)
{
    struct user_regs_struct regs = thread->regs;

    call->args[5] = INJECTED_MARK;
    regs_set_operands(&regs, call->number, 0);
    regs_set_args(&regs, call->args);
    int result = run_routine(thread, &(struct routine){ STUB_CALL, false, permit_same_call, call, call }, &regs);
    if (result < 0 || call->has_execed || call->leave)
        return result;
    return call->child ?: regs_result(&regs) < 0 && regs_result(&regs) > -ERESTARTSYS ? regs_result(&regs) : -EAGAIN;
}

long inject_traced(struct platform_thread *thread, struct injection *call)
{
    long result;

    if (call_may_be_marked(call->number) && knock_can_resume(thread, &thread->regs))
        return inject_marked(thread, call);

    do {
        if (!thread_stop(thread))
            return -ESRCH;
        if (!reach_call_entry(thread, call))
            return tampered(thread);
        struct user_regs_struct regs = thread->regs;
        regs_jump_to_stub(&regs, thread->process->space->stub + STUB_CALL_RETURN);
        regs_set_call(&regs, call->number);
        regs_set_args(&regs, call->args);
        thread_resume(thread, PTRACE_SYSCALL, &regs);
        if (call->leave)
            return 0;
        result = follow_call(thread, call);
    } while (is_restart_code(result));
    return result;
}

static long inject_native(struct platform_thread *thread, struct injection *call)
{
    bool needs_stop = call_may_sleep(call->number, call->args) || call->number == SYS_arch_prctl;

    if (!(needs_stop ? thread_stop(thread) : thread_hold(thread)))
        return -ESRCH;
    struct user_regs_struct regs = thread->regs;
    regs_set_operands(&regs, call->number, 0);
    regs_set_args(&regs, call->args);
    thread->in_guest = call_may_sleep(call->number, call->args);
    int result = run_routine(thread, &(struct routine){ STUB_CALL, needs_stop, permit_same_call, call }, &regs);
    thread->in_guest = thread->interrupt_wanted = false;
    if (result < 0 && result != -EINTR)
        return result;
    if (needs_stop)
        regs_keep_segment_bases(&thread->regs, &regs);
    if (result == -EINTR && regs_instruction(&regs) < thread->process->space->stub + STUB_CALL_RETURN)
        return -ERESTARTNOINTR;
    return regs_result(&regs);
}

long platform_call(struct platform_thread *thread, long number, const uint64_t args[6])
{
    struct injection call = { .number = number };

    memcpy(call.args, args, sizeof call.args);
    return call_is_traced(number) ? inject_traced(thread, &call) : inject_native(thread, &call);
}

long platform_call_with(struct platform_thread *thread, long number, const uint64_t args[6], int index, void *data,
                        size_t size)
{
    struct space *space = thread->process->space;
    uint64_t placed[6];

    INVARIANT(size <= PAGE_BYTES);
    memcpy(placed, args, sizeof placed);
    placed[index] = ALIGN_DOWN(space->scratch_end - size, 16);

    fiber_mutex_lock(thread->platform->loop, &space->turn);
    long result = guest_put(thread, placed[index], data, size);
    if (result == 0)
        result = platform_call(thread, number, placed);
    if (result >= 0 && guest_get(thread, data, placed[index], size) < 0)
        result = -EFAULT;
    fiber_mutex_unlock(&space->turn);
    return result;
}

int platform_compare_swap(struct platform_thread *thread, guest_addr address, uint32_t expected, uint32_t desired,
                          uint32_t *seen)
{
    if (!thread_hold(thread))
        return -ESRCH;
    struct user_regs_struct regs = thread->regs;
    regs_set_operands(&regs, expected, 0);
    regs_set_args(&regs, (uint64_t[6]){ address.value, desired });
    int result = inject_routine(thread, STUB_COMPARE_SWAP, &regs, NULL, NULL);
    *seen = (uint32_t)regs_result(&regs);
    return result;
}
