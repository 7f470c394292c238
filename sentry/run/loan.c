#include "sentry/run/loan.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/loan.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/notify.h"

_Static_assert(sizeof(struct lent_action) == sizeof(struct signal_action) && LENT_SIGNALS == SIGNAL_MAX,
               "actions are lent as they are");

static void lend_ids(const struct task *task, struct loan *loan)
{
    const struct cred *cred = task->cred;

    loan->ids = (struct lent_ids){ task->process->pid,  task->tid,      cred->uid.real,
                                   cred->uid.effective, cred->gid.real, cred->gid.effective };
}

static void lend_signals(const struct task *task, struct loan *loan)
{
    const struct signal_handlers *handlers = task->process->signals.handlers;
    bool is_quiet = task->process->task_count == 1 && handlers->references == 1 && !signal_pending_set(task);

    loan->has_signals = is_quiet;
    if (!is_quiet)
        return;
    loan->blocked = task->signals.blocked;
    loan->known_action_flags = SIGNAL_KNOWN_ACTION_FLAGS;
    memcpy(loan->actions, handlers->actions, sizeof loan->actions);
}

/* The descriptor that the next calls are likely to be about, or -1. */
static int descriptor_in_use(const struct platform_trap *call, long result)
{
    switch (call && result >= 0 ? call->number : -1) {
    case SYS_open:
    case SYS_openat:
        return (int)result;
    case SYS_read:
    case SYS_pread64:
    case SYS_lseek:
        return (int)call->args[0];
    default:
        return -1;
    }
}

/* Whether reading and closing it is nobody's business but this task's. */
static bool may_lend(const struct task *task, struct file *file)
{
    const struct inode *inode = file->inode;

    return file->ops->is_at_rest && (file->flags & (O_ACCMODE | O_PATH)) == O_RDONLY && file->references == 1 &&
           !fd_table_is_shared(task->fds) && inode->writers <= 0 && !inode->locks && file->ops->is_at_rest(file) &&
           !notify_is_watched(&file->path);
}

/* Returns where the file ends, or -1 unless all of it is lent. */
static int64_t lend_content(struct task *task, struct file *file)
{
    struct guest_io io;
    size_t size;
    void *room = platform_loan_room(task->thread, &size);

    if (file->inode->attributes.size >= (int64_t)size)
        return -1;
    guest_io_init_local(&io, room, size);
    long count = file->ops->read(task, file, &io, 0);
    io_counts_add(&task->process->reads, (struct io_counts){ 1, MAX(count, 0) });
    return count < (long)size ? MAX(count, -1) : -1;
}

static void lend_file(struct task *task, struct lent_file *lent, const struct platform_trap *call, long result)
{
    int fd = descriptor_in_use(call, result);
    struct file *file = fd < 0 ? NULL : fd_table_peek(task->fds, fd);

    if (!file || !may_lend(task, file) || inode_refresh(task, file->inode) < 0) {
        task->core.loan.fd = lent->fd = -1;
        return;
    }
    bool is_new = call->number == SYS_open || call->number == SYS_openat;
    bool has_met_end =
        call->number == SYS_read && (uint64_t)result < call->args[2] && file->position == file->inode->attributes.size;
    int64_t end = is_new ? lend_content(task, file) : has_met_end ? file->position : -1;

    task->core.loan.fd = fd;
    *lent = (struct lent_file){ .fd = fd,
                                .has_content = is_new,
                                .position = file->position,
                                .end = end,
                                .status = attributes_to_stat(&file->inode->attributes) };
}

static bool is_sink(const struct task *task, int fd)
{
    const struct file *file = fd_table_peek(task->fds, fd);

    return file && file->ops->is_sink && file_is_writable(file) && !fd_table_is_shared(task->fds) &&
           !(file->path.mount && notify_is_watched(&file->path));
}

static void lend_sink(struct task *task, struct loan *loan, const struct platform_trap *call)
{
    int *sink = &task->core.loan.sink;

    if (call && call->number == SYS_write && is_sink(task, (int)call->args[0]))
        *sink = (int)call->args[0];
    loan->sink = is_sink(task, *sink) ? *sink : -1;
}

static void replay(struct task *task, const struct loan_entry *entry)
{
    int *fd = &task->core.loan.fd;
    struct signal_action action;

    if (entry->change == LOAN_SET_MASK) {
        signal_set_mask(task, entry->value);
    } else if (entry->change == LOAN_SET_ACTION) {
        memcpy(&action, &entry->action, sizeof action);
        signal_change_action(task->process, entry->signal, &action, NULL);
    } else if (entry->change == LOAN_SEEK && *fd >= 0) {
        file_seek(task, fd_table_peek(task->fds, *fd), (int64_t)entry->value, SEEK_SET);
    } else if (entry->change == LOAN_CLOSE && *fd >= 0) {
        fd_close(task, *fd);
        *fd = -1;
    }
}

static void recall(struct task *task)
{
    struct loan_entry log[LOAN_LOG_ENTRIES];

    task->core.loan.recall = NULL;
    list_remove(&task->core.loan.link);
    size_t count = platform_recall(task->thread, log);
    for (size_t i = 0; i < count; i++)
        replay(task, &log[i]);
}

void loan_grant(struct task *task, const struct platform_trap *call, long result)
{
    struct loan *loan = task_is_watched(task) ? NULL : platform_lend(task->thread);

    if (!loan)
        return;
    lend_ids(task, loan);
    lend_signals(task, loan);
    lend_file(task, &loan->file, call, result);
    lend_sink(task, loan, call);
    task->core.loan.recall = recall;
    list_append(&task->kernel->loans, &task->core.loan.link);
}

/* These see another task only through /proc or by a signal, both of which recall for themselves. */
static bool leaves_loans_alone(const struct platform_trap *call)
{
    switch (call->number) {
    case SYS_openat:
        return !(call->args[2] & (O_ACCMODE | O_CREAT | O_TRUNC));
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
    case SYS_close:
    case SYS_lseek:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_access:
    case SYS_readlink:
    case SYS_getdents64:
    case SYS_mmap:
    case SYS_dup2:
    case SYS_wait4:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_set_robust_list:
        return true;
    default:
        return false;
    }
}

void loans_recall_for(struct task *task, const struct platform_trap *call)
{
    struct task *holder;

    if (!task->ptrace && leaves_loans_alone(call))
        return;
    while ((holder = list_first(&task->kernel->loans, struct task, core.loan.link)))
        recall(holder);
}
