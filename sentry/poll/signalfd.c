#include "sentry/poll/signalfd.h"

#include <inttypes.h>
#include <sys/signalfd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/internal.h"

struct signalfd {
    struct file file;
    signal_set mask;
    struct wait_queue queue;
    struct list relays;
};

/* A file outlives processes and may be shared by several, so it hears of each one's signals through one of these. */
struct relay {
    struct list link;
    struct signalfd *signalfd;
    struct process *process;
    struct waiter waiter;
};

static struct signalfd *signalfd_of(struct file *file)
{
    return container_of(file, struct signalfd, file);
}

static void relay_wake(struct waiter *waiter, uint32_t events)
{
    wait_queue_wake(&container_of(waiter, struct relay, waiter)->signalfd->queue, events);
}

static void relay_free(struct relay *relay)
{
    list_remove(&relay->link);
    wait_queue_remove(&relay->waiter);
    process_put(relay->process);
    mem_free(relay);
}

static bool listen_to(struct signalfd *signalfd, struct process *process)
{
    list_for_each_safe(known, &signalfd->relays, struct relay, link) {
        if (known->process == process)
            return true;
        if (process_is_zombie(known->process))
            relay_free(known);
    }
    struct relay *relay = NEW(struct relay);
    if (!relay)
        return false;
    relay->signalfd = signalfd;
    relay->process = process_get(process);
    relay->waiter = (struct waiter){ .events = POLLIN, .wake = relay_wake };
    wait_queue_add(&process->signals.arrivals, &relay->waiter);
    list_append(&signalfd->relays, &relay->link);
    return true;
}

/* Which of a siginfo's overlapping fields mean something depends on who made it. */
static void describe_kernel_signal(const siginfo_t *info, struct signalfd_siginfo *record)
{
    switch (info->si_signo) {
    case SIGCHLD:
        record->ssi_pid = info->si_pid;
        record->ssi_uid = info->si_uid;
        record->ssi_status = info->si_status;
        record->ssi_utime = info->si_utime;
        record->ssi_stime = info->si_stime;
        break;
    case SIGSEGV:
    case SIGBUS:
    case SIGILL:
    case SIGFPE:
    case SIGTRAP:
        record->ssi_addr = (uintptr_t)info->si_addr;
        break;
    case SIGSYS:
        record->ssi_call_addr = (uintptr_t)info->si_call_addr;
        record->ssi_syscall = info->si_syscall;
        record->ssi_arch = info->si_arch;
        break;
    default:
        record->ssi_band = info->si_band;
        record->ssi_fd = info->si_fd;
        break;
    }
}

static struct signalfd_siginfo describe_signal(const siginfo_t *info)
{
    struct signalfd_siginfo record = { .ssi_signo = info->si_signo,
                                       .ssi_errno = info->si_errno,
                                       .ssi_code = info->si_code };

    if ((info->si_code > 0 && info->si_code < SI_KERNEL) || info->si_code == SI_SIGIO) {
        describe_kernel_signal(info, &record);
        return record;
    }
    if (info->si_code == SI_TIMER) {
        record.ssi_tid = info->si_timerid;
        record.ssi_overrun = info->si_overrun;
    } else {
        record.ssi_pid = info->si_pid;
        record.ssi_uid = info->si_uid;
    }
    if (info->si_code < 0) {
        record.ssi_ptr = (uintptr_t)info->si_ptr;
        record.ssi_int = info->si_int;
    }
    return record;
}

static long signalfd_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct signalfd *signalfd = signalfd_of(file);
    struct signalfd_siginfo record;
    siginfo_t info;
    long total = 0;

    if (guest_io_left(to) < sizeof(record))
        return -EINVAL;
    while (guest_io_left(to) >= sizeof(record) && signal_take(task, signalfd->mask, &info)) {
        record = describe_signal(&info);
        if (guest_io_put(to, &record, sizeof(record)) != (long)sizeof(record))
            return total ? total : -EFAULT;
        total += sizeof(record);
    }
    if (total)
        return total;
    return listen_to(signalfd, task->process) ? -EAGAIN : -ENOMEM;
}

static unsigned signalfd_ready(struct task *task, struct file *file)
{
    struct signalfd *signalfd = signalfd_of(file);

    if (!listen_to(signalfd, task->process))
        return POLLERR;
    return signal_pending_set(task) & signalfd->mask ? POLLIN : 0;
}

static void signalfd_describe(struct file *file, struct buffer *text)
{
    buffer_format(text, "sigmask:\t%016" PRIx64 "\n", signalfd_of(file)->mask);
}

static void signalfd_destroy(struct file *file)
{
    list_for_each_safe(relay, &signalfd_of(file)->relays, struct relay, link)
        relay_free(relay);
}

static const struct file_ops signalfd_ops = {
    .read = signalfd_read,
    .ready = signalfd_ready,
    .describe = signalfd_describe,
    .destroy = signalfd_destroy,
};

int signalfd_set_mask(struct file *file, signal_set mask)
{
    if (file->ops != &signalfd_ops)
        return -EINVAL;
    signalfd_of(file)->mask = mask & ~UNBLOCKABLE_SIGNALS;
    wait_queue_wake(&signalfd_of(file)->queue, POLLIN);
    return 0;
}

struct file *signalfd_new(struct kernel *kernel, signal_set mask, int flags)
{
    struct signalfd *signalfd = NEW(struct signalfd);

    if (!signalfd)
        return NULL;
    file_init_anonymous(&signalfd->file, &signalfd_ops, kernel, "anon_inode:[signalfd]", O_RDWR | flags);
    signalfd->file.queue = &signalfd->queue;
    signalfd_set_mask(&signalfd->file, mask);
    return &signalfd->file;
}
