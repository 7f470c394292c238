/* Opening and closing the loan in a thread's mailbox. */
#include <string.h>

#include "platform/internal.h"

struct loan *platform_lend(struct platform_thread *thread)
{
    struct mailbox *mailbox = thread->fast.mailbox;

    if (!mailbox)
        return NULL;
    mailbox->lent_at = cycles_now();
    atomic_store_explicit(&mailbox->ticket, TICKET_IS_VALID, memory_order_relaxed);
    return &mailbox->loan;
}

void *platform_loan_room(struct platform_thread *thread, size_t *size)
{
    *size = sizeof thread->fast.mailbox->data;
    return thread->fast.mailbox->data;
}

size_t platform_recall(struct platform_thread *thread, struct loan_entry log[static LOAN_LOG_ENTRIES])
{
    struct mailbox *mailbox = thread->fast.mailbox;
    size_t count = atomic_fetch_and(&mailbox->ticket, TICKET_ENTRIES) & TICKET_ENTRIES;

    count = MIN(count, LOAN_LOG_ENTRIES);
    memcpy(log, mailbox->log, count * sizeof *log);
    return count;
}

bool loan_has_taken_call(const struct mailbox *mailbox)
{
    return mailbox->state == MAILBOX_LOGGING + (mailbox->ticket & TICKET_ENTRIES);
}
