/* A call that came by a mailbox, from its claim to its answer. Meanwhile the thread still runs, in the stub. */
#include <linux/futex.h>
#include <string.h>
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

    fast->number = (int)*(volatile int64_t *)&mailbox->number;
    memcpy(fast->args, mailbox->args, sizeof fast->args);
    parcels_receive(fast);
    fast->may_post = false;
    fast->is_posted = fast->just_posted = true;
    thread->result = -ENOSYS;
    if (thread->waiter)
        fiber_wake(thread->waiter);
    return true;
}

void fast_describe(struct platform_thread *thread, struct platform_trap *trap)
{
    thread->fast.just_posted = false;
    thread->fast.server = fiber_current(thread->platform->loop);
    trap->kind = call_is_foreign(NATIVE_AUDIT_ARCH, thread->fast.number) ? TRAP_FOREIGN : TRAP_SYSCALL;
    trap->arch = NATIVE_AUDIT_ARCH;
    trap->number = thread->fast.number;
    trap->instruction = thread->fast.mailbox->saved.site + SYSCALL_INSTRUCTION_BYTES;
    memcpy(trap->args, thread->fast.args, sizeof trap->args);
}

void fast_answer(struct platform_thread *thread)
{
    struct mailbox *mailbox = thread->fast.mailbox;

    mailbox->result = thread->result;
    mailbox->output.size = thread->fast.output_written;
    thread->fast.is_posted = false;
    if (atomic_exchange(&mailbox->state, MAILBOX_ANSWERED) & MAILBOX_ASLEEP)
        syscall(SYS_futex, &mailbox->state, FUTEX_WAKE, 1);
}

/* Puts the output where the stub would have, and returns the call's result. */
static long deliver(struct platform_thread *thread)
{
    return parcels_deliver(thread) < 0 ? -EFAULT : thread->result;
}

static void finish_at_site(struct platform_thread *thread, long result)
{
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
    finish_at_site(thread, deliver(thread));
    regs_set_call(&thread->regs, thread->fast.number);
    return true;
}

void fast_unwind(struct platform_thread *thread, struct platform_trap *trap)
{
    if (!thread->process->space->fast.patches.count || trap->kind == TRAP_SYSCALL || trap->kind == TRAP_FOREIGN)
        return;
    bool unwound = site_unwind(thread, trap);
    if (!unwound && thread->fast.mailbox && site_registers_are_saved(thread)) {
        const struct mailbox *mailbox = thread->fast.mailbox;
        bool answered = mailbox->state == MAILBOX_ANSWERED, logged = loan_has_taken_call(mailbox);
        site_restore(thread);
        if (answered || logged)
            finish_at_site(thread, logged ? mailbox->result : deliver(thread));
        unwound = true;
    }
    /* The real syscall will meet the same bad pointer, and give EFAULT. A debugger's step still counts. */
    bool stepped = trap->info.si_signo == SIGTRAP && trap->info.si_code != SI_KERNEL;
    if (unwound && trap->kind == TRAP_FAULT && !stepped)
        trap->kind = TRAP_INTERRUPT;
}
