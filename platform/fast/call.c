/* A call that came by a mailbox, from its claim to its answer. Meanwhile the thread still runs, in the stub. */
#include <linux/futex.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "platform/x86_64/abi.h"

bool fast_claim(struct platform_thread *thread)
{
    struct fast_thread *fast = &thread->fast;
    struct mailbox *mailbox = fast->mailbox;
    uint32_t state = mailbox->state;

    /* A thread that is stopping is put back at its site, and calls again. */
    if ((state & ~MAILBOX_ASLEEP) != MAILBOX_POSTED || thread->state != THREAD_RUNNING || !fast->may_post ||
        thread->interrupt_sent)
        return false;
    /* An honest guest changes the word at most once meanwhile: to sleep, or to take the call back. */
    if (!atomic_compare_exchange_strong(&mailbox->state, &state, MAILBOX_CLAIMED | (state & MAILBOX_ASLEEP)) &&
        (state != (MAILBOX_POSTED | MAILBOX_ASLEEP) ||
         !atomic_compare_exchange_strong(&mailbox->state, &state, MAILBOX_CLAIMED | MAILBOX_ASLEEP)))
        return false;

    size_t path_size = *(volatile uint16_t *)&mailbox->path_size;
    fast->number = (int)*(volatile int64_t *)&mailbox->number;
    memcpy(fast->args, mailbox->args, sizeof fast->args);
    fast->has_path = path_size && path_size <= sizeof fast->path && path_argument(fast->number) >= 0;
    if (fast->has_path)
        *(char *)mempcpy(fast->path, mailbox->path, path_size - 1) = '\0';
    fast->has_output = fast->may_post = false;
    fast->is_posted = fast->just_posted = true;
    thread->result = -ENOSYS;
    if (thread->waiter)
        fiber_wake(thread->waiter);
    return true;
}

void fast_describe(struct platform_thread *thread, struct platform_trap *trap)
{
    thread->fast.just_posted = false;
    trap->kind = call_is_foreign(NATIVE_AUDIT_ARCH, thread->fast.number) ? TRAP_FOREIGN : TRAP_SYSCALL;
    trap->arch = NATIVE_AUDIT_ARCH;
    trap->number = thread->fast.number;
    trap->instruction = thread->fast.mailbox->saved.site + SYSCALL_INSTRUCTION_BYTES;
    memcpy(trap->args, thread->fast.args, sizeof trap->args);
}

const char *platform_posted_string(const struct platform_thread *thread, guest_addr address)
{
    const struct fast_thread *fast = &thread->fast;

    return fast->is_posted && fast->has_path && fast->args[path_argument(fast->number)] == address.value ? fast->path
                                                                                                         : NULL;
}

bool fast_keep_output(struct platform_thread *thread, const struct iovec *local, const struct iovec *remote)
{
    struct fast_thread *fast = &thread->fast;
    int index = output_argument(fast->number);

    if (index < 0 || (uintptr_t)remote->iov_base != fast->args[index] || local->iov_len != sizeof fast->output ||
        remote->iov_len != sizeof fast->output)
        return false;
    memcpy(fast->output, local->iov_base, sizeof fast->output);
    fast->has_output = true;
    return true;
}

void fast_answer(struct platform_thread *thread)
{
    struct mailbox *mailbox = thread->fast.mailbox;

    mailbox->result = thread->result;
    mailbox->output_size = thread->fast.has_output ? sizeof mailbox->output : 0;
    if (thread->fast.has_output)
        memcpy(mailbox->output, thread->fast.output, sizeof mailbox->output);
    thread->fast.is_posted = false;
    if (atomic_exchange(&mailbox->state, MAILBOX_ANSWERED) & MAILBOX_ASLEEP)
        syscall(SYS_futex, &mailbox->state, FUTEX_WAKE, 1);
}

/* Leaves the registers after the site, with the output that the stub would have copied in place. */
static void finish_at_site(struct platform_thread *thread)
{
    const struct fast_thread *fast = &thread->fast;
    long result = thread->result;

    if (fast->has_output &&
        guest_put(thread, fast->args[output_argument(fast->number)], fast->output, sizeof fast->output) < 0)
        result = -EFAULT;
    regs_step_over_call(&thread->regs);
    regs_set_result(&thread->regs, result);
}

bool fast_recall(struct platform_thread *thread)
{
    struct platform_trap trap;

    thread->fast.is_posted = false;
    if (thread->state == THREAD_RUNNING)
        thread_send_interrupt(thread);
    if (!thread_stop(thread))
        return false;
    if (thread->stop == STOP_SIGNAL && thread_decode_stop(thread, &trap) && trap.kind == TRAP_SIGNAL)
        thread->held_signal = trap.info;
    site_restore(thread);
    finish_at_site(thread);
    regs_set_call(&thread->regs, thread->fast.number);
    return true;
}

void fast_unwind(struct platform_thread *thread, struct platform_trap *trap)
{
    if (!thread->process->space->fast.patches.trampolines || trap->kind == TRAP_SYSCALL || trap->kind == TRAP_FOREIGN)
        return;
    bool unwound = site_unwind(thread, trap);
    if (!unwound && thread->fast.mailbox && site_registers_are_saved(thread)) {
        bool answered = thread->fast.mailbox->state == MAILBOX_ANSWERED;
        site_restore(thread);
        if (answered)
            finish_at_site(thread);
        unwound = true;
    }
    /* The real syscall will meet the same bad pointer, and give EFAULT. A debugger's step still counts. */
    bool stepped = trap->info.si_signo == SIGTRAP && trap->info.si_code != SI_KERNEL;
    if (unwound && trap->kind == TRAP_FAULT && !stepped)
        trap->kind = TRAP_INTERRUPT;
}
