/* The guest's side of the fast path. It runs on the mailbox's stack, and may be abandoned at any instruction: at a
 * fault or an interrupt the sentry puts the thread back at the syscall site. So it can read the guest's pointers
 * freely, and must change nothing that making the call again would not. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>

#include "platform/fast_path.h"
#include "platform/x86_64/mailbox.h"

/* About as long as a request to the file gofer takes. */
#define SPIN_CYCLES 200000

struct outcome {
    long result;
    bool answered;
};

__attribute__((visibility("hidden"))) struct outcome fast_call(struct mailbox *mailbox);

static void copy_path(struct mailbox *mailbox)
{
    int index = path_argument(mailbox->number);
    const char *path = index < 0 ? NULL : (const char *)mailbox->args[index];

    mailbox->path_size = 0;
    for (size_t i = 0; path && i < sizeof mailbox->path; i++) {
        if (!(mailbox->path[i] = path[i])) {
            mailbox->path_size = i + 1;
            return;
        }
    }
}

static bool entry_is(const struct name_entry *entry, const struct mailbox *mailbox)
{
    for (size_t i = 0; i < mailbox->path_size; i++) {
        if (entry->path[i] != mailbox->path[i])
            return false;
    }
    return true;
}

static int published_fact(const struct mailbox *mailbox)
{
    const struct name_table *table = (const struct name_table *)mailbox->names;

    if (!table || !mailbox->path_size || mailbox->path_size > sizeof table->entries->path || mailbox->path[0] != '/')
        return 0;
    uint64_t generation = table->generation;
    const struct name_entry *entry = &table->entries[name_table_home(mailbox->path)];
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

static void sleep_while(_Atomic uint32_t *word, uint32_t value)
{
    register long timeout __asm__("r10") = 0;
    long number = SYS_futex;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(word), "S"(FUTEX_WAIT), "d"(value), "r"(timeout)
                     : "rcx", "r11", "memory");
}

static void await_answer(struct mailbox *mailbox)
{
    uint64_t start = __builtin_ia32_rdtsc();
    uint32_t state;

    while ((state = mailbox->state) != MAILBOX_ANSWERED) {
        if (!mailbox->may_sleep && __builtin_ia32_rdtsc() - start < SPIN_CYCLES)
            spin_pause();
        else if (atomic_compare_exchange_strong(&mailbox->state, &state, state | MAILBOX_ASLEEP))
            sleep_while(&mailbox->state, state | MAILBOX_ASLEEP);
    }
}

/* The sentry looks once more after it stops listening, and we look after posting, so one of us sees the other. */
static bool post(struct mailbox *mailbox)
{
    uint32_t listener = mailbox->listener, posted = MAILBOX_POSTED;

    if (!listener || listener == current_processor() + 1)
        return false;
    atomic_store_explicit(&mailbox->may_sleep, false, memory_order_relaxed);
    mailbox->state = MAILBOX_POSTED;
    return mailbox->listener || !atomic_compare_exchange_strong(&mailbox->state, &posted, MAILBOX_IDLE);
}

struct outcome fast_call(struct mailbox *mailbox)
{
    long number = mailbox->number;

    copy_path(mailbox);
    int fact = published_fact(mailbox);
    if (fact && only_asks(number, mailbox->args) && (fact == NAME_IS_MISSING || number == SYS_readlink))
        return (struct outcome){ fact == NAME_IS_MISSING ? -ENOENT : -EINVAL, true };
    if (!post(mailbox))
        return (struct outcome){ 0, false };

    await_answer(mailbox);
    if (mailbox->output_size) {
        volatile uint64_t *to = (uint64_t *)mailbox->args[output_argument(number)];
        for (size_t i = 0; i < MAILBOX_OUTPUT_BYTES / sizeof *to; i++)
            to[i] = ((const uint64_t *)mailbox->output)[i];
    }
    return (struct outcome){ mailbox->result, true };
}
