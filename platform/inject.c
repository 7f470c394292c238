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
    bool meaningful = thread_decode_stop(thread, trap);

    *regs = thread->regs;
    thread->regs = guest;
    if (meaningful && trap->kind == TRAP_SIGNAL)
        thread->held_signal = trap->info;
    return meaningful && trap->kind != TRAP_SIGNAL;
}

/* Waits for a call, a fault, or an interrupt that is wanted. Returns false if the thread has died. */
static bool next_trap(struct platform_thread *thread, struct platform_trap *trap, struct user_regs_struct *regs)
{
    for (thread_await(thread); thread->state == THREAD_STOPPED; thread_await(thread)) {
        if (decode(thread, trap, regs) && (trap->kind != TRAP_INTERRUPT || thread->interrupt_wanted))
            return true;
        thread_resume(thread, PTRACE_CONT, NULL);
    }
    trap->kind = TRAP_SYSCALL;
    trap->number = thread->notification.data.nr;
    memcpy(trap->args, thread->notification.data.args, sizeof trap->args);
    return thread->state == THREAD_NOTIFIED;
}

static void enter_stub(struct platform_thread *thread, unsigned routine, struct user_regs_struct *regs)
{
    regs_jump_to_stub(regs, thread->process->space->stub + routine);
    thread_resume(thread, PTRACE_CONT, regs);
}

int inject_routine(struct platform_thread *thread, unsigned routine, struct user_regs_struct *regs,
                   injection_permit *permit, void *context)
{
    struct platform_trap trap;

    enter_stub(thread, routine, regs);
    while (next_trap(thread, &trap, regs)) {
        uint64_t offset = regs_instruction(regs) - thread->process->space->stub;
        if (trap.kind == TRAP_INTERRUPT)
            return -EINTR;
        if (trap.kind == TRAP_FAULT && offset < STUB_ROUTINES_END)
            return trap.info.si_signo == SIGTRAP ? 0 : -EFAULT;

        bool runnable = thread->state == THREAD_NOTIFIED || thread->stop == STOP_SECCOMP;
        if (trap.kind != TRAP_SYSCALL || !runnable || !permit || !permit(thread, &trap, context))
            return tampered(thread);
        if (thread->state == THREAD_NOTIFIED)
            listener_continue(thread);
        else if (thread->state == THREAD_STOPPED)
            thread_resume(thread, PTRACE_CONT, NULL);
    }
    return -ESRCH;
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
    enter_stub(thread, STUB_CALL, &regs);
    return next_trap(thread, &trap, &regs) && thread->state == THREAD_STOPPED && thread->stop == STOP_SECCOMP;
}

/* Follows a call from its entry to its exit. No guest code runs in between. */
static long follow_call(struct platform_thread *thread, struct injection *call)
{
    struct user_regs_struct regs;
    unsigned long child;

    for (thread_await(thread); thread->state == THREAD_STOPPED; thread_await(thread)) {
        if (thread->stop == STOP_EXEC) {
            call->has_execed = true;
            return 0;
        }
        if (thread->stop == STOP_SYSCALL && host_ptrace(PTRACE_GETREGS, thread, 0, (uintptr_t)&regs) == 0)
            return regs_result(&regs);
        if (thread->stop == STOP_CHILD && host_ptrace(PTRACE_GETEVENTMSG, thread, 0, (uintptr_t)&child) == 0)
            call->child = (pid_t)child;
        else
            break;
        thread_resume(thread, PTRACE_SYSCALL, NULL);
    }
    return tampered(thread);
}

long inject_traced(struct platform_thread *thread, struct injection *call)
{
    long result;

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

/* A call with rules in both classes goes by its arguments. */
static bool permit_same_call(struct platform_thread *thread, const struct platform_trap *trap, void *context)
{
    const struct injection *call = context;
    return trap->number == call->number && !memcmp(trap->args, call->args, sizeof call->args);
}

static long inject_native(struct platform_thread *thread, struct injection *call)
{
    struct user_regs_struct regs = thread->regs;

    regs_set_operands(&regs, call->number, 0);
    regs_set_args(&regs, call->args);
    thread->in_guest = call_may_sleep(call->number);
    int result = inject_routine(thread, STUB_CALL, &regs, permit_same_call, call);
    thread->in_guest = thread->interrupt_wanted = false;

    if (result == 0 || result == -EINTR)
        regs_keep_segment_bases(&thread->regs, &regs);
    if (result == -EINTR && regs_instruction(&regs) != thread->process->space->stub + STUB_CALL_RETURN)
        return -ERESTARTNOINTR;
    return result == 0 || result == -EINTR ? regs_result(&regs) : result;
}

long platform_call(struct platform_thread *thread, long number, const uint64_t args[6])
{
    struct injection call = { .number = number };

    memcpy(call.args, args, sizeof call.args);
    if (!thread_stop(thread))
        return -ESRCH;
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
    if (!thread_stop(thread))
        return -ESRCH;
    struct user_regs_struct regs = thread->regs;
    regs_set_operands(&regs, expected, 0);
    regs_set_args(&regs, (uint64_t[6]){ address.value, desired });
    int result = inject_routine(thread, STUB_COMPARE_SWAP, &regs, NULL, NULL);
    *seen = (uint32_t)regs_result(&regs);
    return result;
}
