#include "syscalls/poll/waiting.h"

#include "sentry/poll/poll.h"
#include "sentry/signal/signal.h"
#include "sentry/time/time.h"

int64_t deadline_of_timeout(struct task *task, int64_t ns)
{
    return ns == 0 ? POLL_AT_ONCE : task_deadline(task, ns);
}

int copy_deadline_from_guest(struct task *task, int64_t *deadline, guest_addr timeout)
{
    int64_t ns = -1;

    int result = timeout.value ? copy_duration_from_guest(task, &ns, timeout) : 0;
    if (result == 0)
        *deadline = deadline_of_timeout(task, ns);
    return result;
}

bool deadline_counts_down(int64_t deadline)
{
    return deadline != POLL_AT_ONCE && deadline != NO_DEADLINE;
}

int64_t time_until(int64_t deadline)
{
    int64_t left = deadline - monotonic_now();
    return MAX(left, 0);
}

int begin_mask_from_guest(struct task *task, guest_addr mask, uint64_t size)
{
    signal_set set;

    if (!mask.value)
        return 0;
    if (size != sizeof(set))
        return -EINVAL;
    if (copy_from_guest(task, &set, mask, sizeof(set)) < 0)
        return -EFAULT;
    signal_begin_temporary_mask(task, set);
    return 0;
}

int begin_packed_mask_from_guest(struct task *task, guest_addr pair)
{
    struct {
        guest_addr set;
        uint64_t size;
    } mask = { 0 };

    if (pair.value && copy_from_guest(task, &mask, pair, sizeof(mask)) < 0)
        return -EFAULT;
    return begin_mask_from_guest(task, mask.set, mask.size);
}

long finish_masked_wait(struct task *task, long result, guest_addr timeout, int64_t deadline)
{
    /* A time-out in read-only memory is no error, but the call cannot then be restarted. */
    if (deadline_counts_down(deadline) && copy_duration_to_guest(task, timeout, time_until(deadline)) < 0 &&
        result == -ERESTARTNOHAND)
        result = -EINTR;
    return signal_end_temporary_mask(task, result);
}
