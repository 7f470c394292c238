/* poll and ppoll. */
#include "sentry/poll/poll.h"

#include "base/memory.h"
#include "sentry/task/task.h"
#include "syscalls/poll/handlers.h"
#include "syscalls/poll/waiting.h"

#define FEW_ENTRIES 32

static bool any_result_is_set(const struct pollfd *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (entries[i].revents)
            return true;
    return false;
}

static long poll_guest_array(struct task *task, guest_addr array, uint32_t count, int64_t deadline)
{
    struct pollfd few[FEW_ENTRIES];
    size_t size = count * sizeof(few[0]);

    if (count > task_rlimit(task, RLIMIT_NOFILE))
        return -EINVAL;
    AUTO_FREE struct pollfd *many = count > FEW_ENTRIES ? mem_alloc_raw(size) : NULL;
    struct pollfd *entries = count > FEW_ENTRIES ? many : few;
    if (!entries)
        return -ENOMEM;
    if (copy_from_guest(task, entries, array, size) < 0)
        return -EFAULT;

    bool has_old_results = any_result_is_set(entries, count);
    long result = poll_descriptors(task, entries, count, POLLERR | POLLHUP, deadline);
    if ((result > 0 || has_old_results) && copy_to_guest(task, array, entries, size) < 0)
        return -EFAULT;
    return result;
}

long sys_poll(struct task *task, const struct syscall_args *args)
{
    int64_t deadline = deadline_of_timeout(task, arg_int(args, 2) * NS_PER_MS);
    return poll_guest_array(task, arg_addr(args, 0), arg_u32(args, 1), deadline);
}

long sys_ppoll(struct task *task, const struct syscall_args *args)
{
    guest_addr timeout = arg_addr(args, 2);
    int64_t deadline;

    long result = copy_deadline_from_guest(task, &deadline, timeout);
    if (result == 0)
        result = begin_mask_from_guest(task, arg_addr(args, 3), arg_u64(args, 4));
    if (result < 0)
        return result;
    result = poll_guest_array(task, arg_addr(args, 0), arg_u32(args, 1), deadline);
    return finish_masked_wait(task, result, timeout, deadline);
}
