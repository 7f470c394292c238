/*
 * The mlock family. A guest may not pin the host's memory, so locking makes Linux's checks and asks the host to bring
 * the pages in, and nothing is ever locked.
 */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sentry/mm/map.h"
#include "sentry/task/task.h"
#include "syscalls/memory/handlers.h"

struct page_range {
    uint64_t start, length;
};

static int decode_range(const struct syscall_args *args, struct page_range *range)
{
    range->start = ALIGN_DOWN(arg_u64(args, 0), PAGE_BYTES);
    range->length = ALIGN_UP(arg_u64(args, 1) + (arg_u64(args, 0) - range->start), PAGE_BYTES);
    return range->start + range->length < range->start ? -EINVAL : 0;
}

static int check_allowance(const struct task *task, uint64_t length)
{
    uint64_t limit = task_has_capability(task, CAP_IPC_LOCK) ? RLIMIT_UNLIMITED : task_rlimit(task, RLIMIT_MEMLOCK);

    if (limit == 0)
        return -EPERM;
    return length > limit ? -ENOMEM : 0;
}

long sys_mlock(struct task *task, const struct syscall_args *args)
{
    struct page_range range;

    int error = decode_range(args, &range);
    if (!error)
        error = check_allowance(task, range.length);
    if (error)
        return error;
    /* A host without swap has nothing to bring in for anonymous memory, and says EBADF. */
    long result = map_call_on_range(task, SYS_madvise, range.start, range.length, MADV_WILLNEED);
    return result == -EBADF ? 0 : result;
}

long sys_mlock2(struct task *task, const struct syscall_args *args)
{
    return arg_int(args, 2) & ~MLOCK_ONFAULT ? -EINVAL : sys_mlock(task, args);
}

long sys_munlock(struct task *task, const struct syscall_args *args)
{
    struct page_range range;

    int error = decode_range(args, &range);
    return error ? error : map_check_range(task, range.start, range.length);
}

long sys_mlockall(struct task *task, const struct syscall_args *args)
{
    int flags = arg_int(args, 0);

    if ((flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) || !(flags & (MCL_CURRENT | MCL_FUTURE)))
        return -EINVAL;
    return check_allowance(task, 0);
}

long sys_munlockall(struct task *task, const struct syscall_args *args)
{
    return 0;
}
