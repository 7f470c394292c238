/* A call first writes its output, which it is harmless to write twice. If it changes anything, it then takes effect in
 * one instruction, which adds an entry to the log unless the sentry has recalled the loan. Whatever is unusual or
 * would fail is left to the sentry. */
#include "platform/x86_64/stub/loan.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/platform.h"
#include "platform/x86_64/stub/parcels.h"

#define UNBLOCKABLE (1UL << (SIGKILL - 1) | 1UL << (SIGSTOP - 1))
/* About a millisecond. The host may edit a file without telling the sentry. */
#define FILE_LIFETIME_CYCLES 2000000

static bool answer(struct mailbox *mailbox, long result)
{
    mailbox->result = result;
    return true;
}

static bool commit(struct mailbox *mailbox, const struct loan_entry *entry, long result)
{
    uint32_t ticket = mailbox->ticket, count = ticket & TICKET_ENTRIES;

    if (!(ticket & TICKET_IS_VALID) || count >= LOAN_LOG_ENTRIES)
        return false;
    copy_bytes(&mailbox->log[count], entry, sizeof *entry);
    mailbox->result = result;
    atomic_store_explicit(&mailbox->state, MAILBOX_LOGGING + count + 1, memory_order_release);
    return atomic_compare_exchange_strong(&mailbox->ticket, &ticket, ticket + 1);
}

/* An output that overwrote the input would change the call, should it have to be made again. */
static bool overlap(const void *input, const void *output, size_t size)
{
    return input && (uintptr_t)input - (uintptr_t)output + size < 2 * size;
}

static bool change_mask(struct mailbox *mailbox, int how, const uint64_t *set, uint64_t *old)
{
    struct loan *loan = &mailbox->loan;
    struct loan_entry entry;

    if ((unsigned)how > SIG_SETMASK || overlap(set, old, sizeof *set))
        return false;
    uint64_t given = set ? *set : 0, blocked = loan->blocked;
    if (old)
        *old = blocked;
    entry.change = LOAN_SET_MASK;
    entry.value = (how == SIG_BLOCK ? blocked | given : how == SIG_UNBLOCK ? blocked & ~given : given) & ~UNBLOCKABLE;
    if (!set || entry.value == blocked)
        return answer(mailbox, 0);
    loan->blocked = entry.value;
    return commit(mailbox, &entry, 0);
}

static bool change_action(struct mailbox *mailbox, int signal, const struct lent_action *new, struct lent_action *old)
{
    struct loan *loan = &mailbox->loan;
    struct loan_entry entry;

    if (signal < 1 || signal > LENT_SIGNALS || (1UL << (signal - 1) & UNBLOCKABLE) || overlap(new, old, sizeof *new))
        return false;
    struct lent_action *action = &loan->actions[signal - 1];
    if (new)
        entry.action = *new;
    if (old)
        *old = *action;
    if (!new)
        return answer(mailbox, 0);
    entry.change = LOAN_SET_ACTION;
    entry.signal = signal;
    entry.action.flags &= loan->known_action_flags;
    entry.action.mask &= ~UNBLOCKABLE;
    *action = entry.action;
    return commit(mailbox, &entry, 0);
}

static bool move_to(struct mailbox *mailbox, int64_t position, long result)
{
    struct loan_entry entry;

    if (position == mailbox->loan.file.position)
        return answer(mailbox, result);
    entry.change = LOAN_SEEK;
    entry.value = mailbox->loan.file.position = position;
    return commit(mailbox, &entry, result);
}

/* One that the sentry would neither refuse nor cut short. */
static bool is_plain_range(uint64_t start, uint64_t size)
{
    return size <= GIB && start <= GUEST_ADDRESS_LIMIT - size;
}

static bool read_file(struct mailbox *mailbox, void *to, uint64_t size, int64_t offset, bool advances)
{
    const struct lent_file *file = &mailbox->loan.file;

    if (file->end < 0 || !is_plain_range((uintptr_t)to, size) || !is_plain_range(offset, size))
        return false;
    if (offset >= file->end)
        return answer(mailbox, 0);
    if (!file->has_content)
        return false;
    size = MIN(size, (uint64_t)(file->end - offset));
    copy_bytes(to, mailbox->data + offset, size);
    return advances ? move_to(mailbox, offset + (int64_t)size, (long)size) : answer(mailbox, (long)size);
}

static bool seek_file(struct mailbox *mailbox, int64_t offset, int whence)
{
    const struct lent_file *file = &mailbox->loan.file;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : file->status.st_size, position;

    return (unsigned)whence <= SEEK_END && !__builtin_add_overflow(base, offset, &position) && position >= 0 &&
           move_to(mailbox, position, position);
}

static bool describe_file(struct mailbox *mailbox, struct stat *status)
{
    copy_bytes(status, &mailbox->loan.file.status, sizeof *status);
    return answer(mailbox, 0);
}

static bool close_file(struct mailbox *mailbox)
{
    struct loan_entry entry;

    entry.change = LOAN_CLOSE;
    mailbox->loan.file.fd = -1;
    return commit(mailbox, &entry, 0);
}

static bool answer_about_file(struct mailbox *mailbox, const uint64_t *args)
{
    const struct lent_file *file = &mailbox->loan.file;

    if (file->fd < 0 || (int)args[0] != file->fd || cycles_now() - mailbox->lent_at > FILE_LIFETIME_CYCLES)
        return false;
    switch (mailbox->number) {
    case SYS_read:
        return read_file(mailbox, (void *)args[1], args[2], file->position, true);
    case SYS_pread64:
        return read_file(mailbox, (void *)args[1], args[2], (int64_t)args[3], false);
    case SYS_lseek:
        return seek_file(mailbox, (int64_t)args[1], (int)args[2]);
    case SYS_fstat:
        return describe_file(mailbox, (struct stat *)args[1]);
    case SYS_newfstatat:
        return (int)args[3] == AT_EMPTY_PATH && mailbox->path.size == 1 &&
               describe_file(mailbox, (struct stat *)args[2]);
    case SYS_ioctl:
        return (uint32_t)args[1] == TCGETS && answer(mailbox, -ENOTTY);
    case SYS_close:
        return close_file(mailbox);
    default:
        return false;
    }
}

bool answer_from_loan(struct mailbox *mailbox)
{
    const struct loan *loan = &mailbox->loan;
    const uint64_t *args = mailbox->args;
    bool takes_signals = loan->has_signals && args[3] == sizeof loan->blocked;

    if (!(mailbox->ticket & TICKET_IS_VALID))
        return false;
    switch (mailbox->number) {
    case SYS_getpid:
        return answer(mailbox, loan->ids.pid);
    case SYS_gettid:
        return answer(mailbox, loan->ids.tid);
    case SYS_getuid:
        return answer(mailbox, loan->ids.uid);
    case SYS_geteuid:
        return answer(mailbox, loan->ids.euid);
    case SYS_getgid:
        return answer(mailbox, loan->ids.gid);
    case SYS_getegid:
        return answer(mailbox, loan->ids.egid);
    case SYS_write:
        return loan->sink >= 0 && (int)args[0] == loan->sink && is_plain_range(args[1], args[2]) &&
               answer(mailbox, (long)args[2]);
    case SYS_rt_sigprocmask:
        return takes_signals && change_mask(mailbox, (int)args[0], (const void *)args[1], (void *)args[2]);
    case SYS_rt_sigaction:
        return takes_signals && change_action(mailbox, (int)args[0], (const void *)args[1], (void *)args[2]);
    default:
        return answer_about_file(mailbox, args);
    }
}
