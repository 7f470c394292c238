/* The guest's side of the fast path. It runs on the mailbox's stack, and may be abandoned at any instruction: at a
 * fault or an interrupt the sentry puts the thread back at the syscall site. So it can read the guest's pointers
 * freely, and must change nothing that making the call again would not. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "platform/fast_path.h"
#include "platform/x86_64/stub/loan.h"
#include "platform/x86_64/stub/parcels.h"

/* How long to wait for an answer before sleeping. A guest that is alone spins through a large request to the file
 * gofer. In company it spins for what most calls take, then yields; not for long, since the host may ignore that. */
#define LONE_SPIN_CYCLES 1500000
#define SPIN_CYCLES 40000
#define AWAKE_CYCLES 300000

struct outcome {
    long result;
    bool answered;
};

__attribute__((visibility("hidden"))) struct outcome fast_call(struct mailbox *mailbox);

static bool entry_is(const struct name_entry *entry, const struct mailbox *mailbox)
{
    for (size_t i = 0; i < mailbox->path.size; i++) {
        if (entry->path[i] != mailbox->path_text[i])
            return false;
    }
    return true;
}

static int published_fact(const struct mailbox *mailbox)
{
    const struct name_table *table = (const struct name_table *)mailbox->names;

    if (!table || !mailbox->path.size || mailbox->path.size > sizeof table->entries->path ||
        mailbox->path_text[0] != '/')
        return 0;
    uint64_t generation = table->generation;
    const struct name_entry *entry = &table->entries[name_table_home(mailbox->path_text)];
    for (int probe = 0; probe < NAME_TABLE_PROBES && entry->generation == generation; probe++, entry++) {
        int fact = entry_is(entry, mailbox) ? entry->fact : 0;
        if (fact)
            return table->generation == generation ? fact : 0;
    }
    return 0;
}

/* Whether the call gets as far as looking the name up, and would create nothing. */
static bool only_asks(long number, const uint64_t *args)
{
    const uint64_t reading = O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW;

    switch (number) {
    case SYS_readlink:
        return (int)args[2] > 0;
    case SYS_access:
        return (uint32_t)args[1] <= (R_OK | W_OK | X_OK);
    case SYS_open:
    case SYS_openat:
        return !((uint32_t)args[number == SYS_open ? 1 : 2] & ~reading);
    case SYS_newfstatat:
        return !((uint32_t)args[3] & ~AT_SYMLINK_NOFOLLOW);
    default:
        return number == SYS_stat || number == SYS_lstat;
    }
}

static void call_host(long number, _Atomic uint32_t *word, uint32_t value)
{
    register long timeout __asm__("r10") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(word), "S"(FUTEX_WAIT), "d"(value), "r"(timeout)
                     : "rcx", "r11", "memory");
}

static void await_answer(struct mailbox *mailbox)
{
    uint64_t start = cycles_now();
    uint32_t state;

    while ((state = mailbox->state) != MAILBOX_ANSWERED) {
        uint64_t waited = cycles_now() - start;
        if (waited < (mailbox->has_company ? SPIN_CYCLES : LONE_SPIN_CYCLES) && !mailbox->may_sleep)
            spin_pause();
        else if (waited < AWAKE_CYCLES && mailbox->has_company)
            call_host(SYS_sched_yield, NULL, 0);
        else if (atomic_compare_exchange_strong(&mailbox->state, &state, state | MAILBOX_ASLEEP))
            call_host(SYS_futex, &mailbox->state, state | MAILBOX_ASLEEP);
    }
    atomic_store_explicit(&mailbox->is_waiting, false, memory_order_relaxed);
}

static bool is_heard(struct mailbox *mailbox)
{
    uint64_t number = mailbox->number;
    uint32_t listener = mailbox->listener;

    if (number >= MAILBOX_CALLS || (mailbox->must_trap[number / 64] >> number % 64 & 1))
        return false;
    mailbox->processor = current_processor() + 1;
    return listener && listener != mailbox->processor;
}

/* The sentry looks once more after it stops listening, and we look after posting, so one of us sees the other. */
static bool post(struct mailbox *mailbox)
{
    uint32_t posted = MAILBOX_POSTED;

    atomic_store_explicit(&mailbox->may_sleep, false, memory_order_relaxed);
    atomic_store_explicit(&mailbox->is_waiting, true, memory_order_relaxed);
    mailbox->state = MAILBOX_POSTED;
    return mailbox->listener || !atomic_compare_exchange_strong(&mailbox->state, &posted, MAILBOX_IDLE);
}

struct outcome fast_call(struct mailbox *mailbox)
{
    long number = mailbox->number;
    const struct call_shape *shape = shape_of(number);

    pack_path(mailbox, shape);
    int fact = published_fact(mailbox);
    if (fact && only_asks(number, mailbox->args) && (fact == NAME_IS_MISSING || number == SYS_readlink))
        return (struct outcome){ fact == NAME_IS_MISSING ? -ENOENT : -EINVAL, true };
    if (answer_from_loan(mailbox))
        return (struct outcome){ mailbox->result, true };
    if (!is_heard(mailbox))
        return (struct outcome){ 0, false };

    pack_data(mailbox, shape);
    if (!post(mailbox))
        return (struct outcome){ 0, false };
    await_answer(mailbox);
    unpack_data(mailbox);
    return (struct outcome){ mailbox->result, true };
}
