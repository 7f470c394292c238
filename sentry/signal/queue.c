#include "sentry/signal/queue.h"

#include "base/memory.h"
#include "sentry/signal/internal.h"

/* Whatever RLIMIT_SIGPENDING says. It bounds the heap that a process can take, and each search of a queue. */
#define QUEUED_SIGNALS_MAX 65536

#define FAULT_SIGNALS                                                                                           \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGSYS))

static struct queued_signal *oldest_entry(const struct signal_queue *queue, int signo)
{
    list_for_each(entry, &queue->entries, struct queued_signal, link) {
        if (entry->info.si_signo == signo)
            return entry;
    }
    return NULL;
}

void signal_queue_link(struct signal_queue *queue, struct queued_signal *entry)
{
    entry->queue = queue;
    list_append(&queue->entries, &entry->link);
    queue->pending |= SIGNAL_BIT(entry->info.si_signo);
}

void signal_queue_unlink(struct queued_signal *entry)
{
    struct signal_queue *queue = TAKE(entry->queue);

    if (!queue)
        return;
    list_remove(&entry->link);
    if (!oldest_entry(queue, entry->info.si_signo))
        queue->pending &= ~SIGNAL_BIT(entry->info.si_signo);
}

int signal_queue_add(struct process *process, struct signal_queue *queue, const siginfo_t *info)
{
    bool realtime = info->si_signo >= SIGNAL_FIRST_REALTIME;
    uint64_t limit = MIN(process->rlimits[RLIMIT_SIGPENDING].soft, QUEUED_SIGNALS_MAX);
    bool has_room = process->signals.queued < limit || (!realtime && info->si_code >= 0);
    struct queued_signal *entry = has_room ? NEW(struct queued_signal) : NULL;

    if (entry) {
        entry->info = *info;
        process->signals.queued++;
        signal_queue_link(queue, entry);
        return 0;
    }
    if (realtime && info->si_code != SI_USER)
        return -EAGAIN;
    queue->pending |= SIGNAL_BIT(info->si_signo); /* kill() may not fail, so only its details are lost */
    return 0;
}

/* `entry` has left its queue. */
static void release_entry(struct process *process, struct queued_signal *entry, siginfo_t *info)
{
    if (entry->released)
        entry->released(entry);
    if (info)
        *info = entry->info;
    if (!entry->released) {
        process->signals.queued--;
        mem_free(entry);
    }
}

int signal_queue_take(struct process *process, struct signal_queue *queue, signal_set wanted, siginfo_t *info)
{
    signal_set ready = queue->pending & wanted;

    if (!ready)
        return 0;
    int signo = __builtin_ctzll(ready & FAULT_SIGNALS ? ready & FAULT_SIGNALS : ready) + 1;
    struct queued_signal *entry = oldest_entry(queue, signo);
    if (entry) {
        signal_queue_unlink(entry);
        release_entry(process, entry, info);
    } else {
        queue->pending &= ~SIGNAL_BIT(signo);
        *info = signal_info(signo, SI_USER);
    }
    return signo;
}

void signal_queue_discard(struct process *process, struct signal_queue *queue, signal_set signals)
{
    if (!(queue->pending & signals))
        return;
    queue->pending &= ~signals;
    list_for_each_safe(entry, &queue->entries, struct queued_signal, link) {
        if (signals & SIGNAL_BIT(entry->info.si_signo)) {
            list_remove(&entry->link);
            entry->queue = NULL;
            release_entry(process, entry, NULL);
        }
    }
}
