/*
 * flock, and the lock commands of fcntl.
 */
#include <sys/file.h>
#include <unistd.h>

#include "sentry/vfs/lock.h"
#include "syscalls/file/handlers.h"

long sys_flock(struct task *task, const struct syscall_args *args)
{
    int operation = arg_int(args, 1) & ~LOCK_NB;

    if (operation != LOCK_SH && operation != LOCK_EX && operation != LOCK_UN)
        return -EINVAL;

    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    if (!file || (operation != LOCK_UN && !file_is_readable(file) && !file_is_writable(file)))
        return -EBADF;

    short type = operation == LOCK_SH ? F_RDLCK : operation == LOCK_EX ? F_WRLCK : F_UNLCK;
    struct file_lock lock = { { .whole_file = true, .type = type, .end = INT64_MAX }, file, task->process->pid };
    return lock_set(task, file, &lock, !(arg_int(args, 1) & LOCK_NB));
}

static int decode_range(struct task *task, struct file *file, const struct flock *request, struct host_lock *range)
{
    if (request->l_whence < SEEK_SET || request->l_whence > SEEK_END)
        return -EINVAL;

    int64_t origin = file_seek_plain(task, file, 0, request->l_whence);
    if (origin < 0)
        return origin;
    if (__builtin_add_overflow(origin, request->l_start, &range->start))
        return -EOVERFLOW;
    if (range->start < 0)
        return -EINVAL;

    range->end = INT64_MAX;
    if (request->l_len > 0 && __builtin_add_overflow(range->start, request->l_len - 1, &range->end))
        return -EOVERFLOW;
    if (request->l_len < 0) {
        range->end = range->start - 1;
        range->start += request->l_len;
    }
    range->type = request->l_type;
    return range->start >= 0 && range->type >= F_RDLCK && range->type <= F_UNLCK ? 0 : -EINVAL;
}

static long report_conflict(struct task *task, struct file *file, const struct file_lock *lock, struct flock *answer,
                            guest_addr address)
{
    const struct file_lock *held = lock_find_conflict(file->inode, lock);
    struct file_lock on_host = { .range = lock->range }; /* with pid 0, as for a holder in another PID namespace */

    if (!held && lock->range.type != F_UNLCK && file->ops->find_host_lock &&
        file->ops->find_host_lock(file, &on_host.range))
        held = &on_host;
    answer->l_type = F_UNLCK;
    if (held) {
        answer->l_type = held->range.type;
        answer->l_whence = SEEK_SET;
        answer->l_start = held->range.start;
        answer->l_len = held->range.end == INT64_MAX ? 0 : held->range.end - held->range.start + 1;
        answer->l_pid = held->pid;
    }
    return copy_to_guest(task, address, answer, sizeof(*answer));
}

long control_locks(struct task *task, int fd, struct file *file, int command, guest_addr argument)
{
    bool by_file = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    struct file_lock lock = { .owner = by_file ? (void *)file : task->fds, .pid = by_file ? -1 : task->process->pid };
    struct flock request;

    if (copy_from_guest(task, &request, argument, sizeof(request)) < 0)
        return -EFAULT;
    int status = decode_range(task, file, &request, &lock.range);
    if (status < 0)
        return status;
    if (by_file && request.l_pid != 0)
        return -EINVAL;
    if (command == F_GETLK || command == F_OFD_GETLK)
        return request.l_type == F_UNLCK && !by_file ? -EINVAL : report_conflict(task, file, &lock, &request, argument);
    if ((request.l_type == F_RDLCK && !file_is_readable(file)) ||
        (request.l_type == F_WRLCK && !file_is_writable(file)))
        return -EBADF;

    status = lock_set(task, file, &lock, command == F_SETLKW || command == F_OFD_SETLKW);
    /* Another thread may have closed the descriptor during the wait, and nothing would ever drop this lock. */
    if (status == 0 && !by_file && fd_table_peek(task->fds, fd) != file) {
        lock_release(file, task->fds);
        return -EBADF;
    }
    return status;
}
