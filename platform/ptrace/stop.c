/* Bringing a host thread into a ptrace stop, reading why it is there, and letting it go. */
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/x86_64/abi.h"

#define SI_CODE_SECCOMP 1

long host_ptrace(int request, const struct platform_thread *thread, uintptr_t address, uintptr_t data)
{
    return host_result(syscall(SYS_ptrace, request, thread->tid, address, data));
}

void thread_send_interrupt(struct platform_thread *thread)
{
    if (!thread->interrupt_sent)
        host_ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    thread->interrupt_sent = true;
}

/* Only a fatal signal takes a thread out of a stop unasked, so its death will be reported. */
static bool load_regs(struct platform_thread *thread)
{
    thread->has_regs = host_ptrace(PTRACE_GETREGS, thread, 0, (uintptr_t)&thread->regs) == 0;
    if (!thread->has_regs)
        thread->state = THREAD_RUNNING;
    return thread->has_regs;
}

bool thread_take_regs(struct platform_thread *thread)
{
    const struct user_regs_struct general = thread->regs;

    thread->continues = thread->is_owed_answer = false;
    if (thread->state != THREAD_STOPPED || !load_regs(thread))
        return false;
    if (thread->has_general_regs)
        regs_take_general(&thread->regs, &general);
    else
        regs_set_result(&thread->regs, thread->result);
    return true;
}

bool thread_stop(struct platform_thread *thread)
{
    if (thread->state == THREAD_NOTIFIED)
        listener_withdraw(thread);
    for (thread_await(thread); thread->state == THREAD_STOPPED; thread_await(thread)) {
        if (thread->has_regs)
            return true;
        thread_take_regs(thread);
    }
    return false;
}

bool thread_hold(struct platform_thread *thread)
{
    return knock_can_resume(thread, &thread->regs) || thread_stop(thread);
}

void thread_continue(struct platform_thread *thread, int request)
{
    host_ptrace(request, thread, 0, 0);
    thread->resumed_by = request;
    thread->state = THREAD_RUNNING;
}

void thread_resume(struct platform_thread *thread, int request, const struct user_regs_struct *regs)
{
    /* Registers that the host refuses are half written, and the thread may be at the entry of a call. */
    if (regs && host_ptrace(PTRACE_SETREGS, thread, 0, (uintptr_t)regs) == -EIO) {
        thread_kill(thread);
        return;
    }
    thread_continue(thread, request);
}

/* The sentry has no `kill`. Before Linux 5.19 PTRACE_KILL works only at a signal, so the thread is made to fault. */
void thread_kill(struct platform_thread *thread)
{
    struct user_regs_struct regs;

    while (thread->state != THREAD_DEAD) {
        if (thread->state == THREAD_NOTIFIED) {
            listener_withdraw(thread);
        } else if (thread->state == THREAD_STOPPED) {
            if (host_ptrace(PTRACE_GETREGS, thread, 0, (uintptr_t)&regs) == 0) {
                regs_jump_to_stub(&regs, FAULTING_ADDRESS);
                host_ptrace(PTRACE_SETREGS, thread, 0, (uintptr_t)&regs);
                host_ptrace(PTRACE_KILL, thread, 0, 0);
            }
            thread->state = THREAD_RUNNING;
        } else {
            thread_send_interrupt(thread);
        }
        thread_await(thread);
    }
}

static void describe_call(struct platform_thread *thread, struct platform_trap *trap, uint32_t arch, long number)
{
    trap->kind = call_is_foreign(arch, number) ? TRAP_FOREIGN : TRAP_SYSCALL;
    trap->arch = arch;
    trap->number = number;
    trap->instruction = regs_instruction(&thread->regs);
    regs_get_args(&thread->regs, trap->args);
    regs_set_call(&thread->regs, number);
    regs_set_result(&thread->regs, -ENOSYS);
}

static bool decode_signal(struct platform_thread *thread, struct platform_trap *trap)
{
    const siginfo_t *info = &trap->info;

    if (host_ptrace(PTRACE_GETSIGINFO, thread, 0, (uintptr_t)&trap->info) < 0)
        return false;
    int number = info->si_signo;
    bool faults = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGTRAP;
    if (number == SIGSYS && info->si_code == SI_CODE_SECCOMP)
        describe_call(thread, trap, info->si_arch, info->si_syscall);
    else
        trap->kind = faults && info->si_code > 0 ? TRAP_FAULT : TRAP_SIGNAL;
    return true;
}

static bool has_queued_signal(struct platform_thread *thread)
{
    struct __ptrace_peeksiginfo_args first = { .nr = 1 };
    siginfo_t info;

    return host_ptrace(PTRACE_PEEKSIGINFO, thread, (uintptr_t)&first, (uintptr_t)&info) != 0;
}

bool thread_decode_stop(struct platform_thread *thread, struct platform_trap *trap)
{
    struct __ptrace_syscall_info call = { 0 };

    if (!load_regs(thread))
        return false;
    /* A call that was waiting to be received by the sentry has not run, whatever handler comes next. */
    long number = regs_call(&thread->regs);
    uint64_t args[6];
    regs_get_args(&thread->regs, args);
    if (number >= 0 && regs_result(&thread->regs) == -ERESTARTSYS && !call_may_sleep(number, args))
        regs_set_result(&thread->regs, -ERESTARTNOINTR);

    switch (thread->stop) {
    case STOP_SECCOMP:
        describe_call(thread, trap, NATIVE_AUDIT_ARCH, number);
        return true;
    case STOP_SYSCALL:
        host_ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, (uintptr_t)&call);
        describe_call(thread, trap, call.arch, number);
        return call.op == PTRACE_SYSCALL_INFO_ENTRY;
    case STOP_SIGNAL:
        return decode_signal(thread, trap);
    default:
        /* An interrupt overtakes a trap or a fault that has already happened. That must be served first, while the
         * registers still belong to it. */
        trap->kind = TRAP_INTERRUPT;
        return !has_queued_signal(thread);
    }
}
