/*
 * A waiter sleeps in the host on the lock word itself, and an unlock clears the word and wakes them all to compete.
 * So the sentry keeps no state about a lock, and needs no way to tell that two mappings name the same one.
 */
#include "sentry/process/futex.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* How soon a waiter notices that the owner of a lock that is not robust has died. */
#define OWNER_CHECK_INTERVAL (200 * NS_PER_MS)
/* The low bit of a link in a robust list marks a priority-inheritance mutex. */
#define ROBUST_LINK_PI UINT64_C(1)
/* Another thread of the guest can keep a word changing for ever. */
#define SWAP_ATTEMPTS 16

struct robust_head {
    uint64_t next;
    int64_t word_offset;
    uint64_t pending;
};

static void wake(struct task *task, guest_addr word, int count)
{
    platform_call(task->thread, SYS_futex, (uint64_t[6]){ word.value, FUTEX_WAKE, (uint64_t)count });
}

static int read_word(struct task *task, guest_addr word, uint32_t *value)
{
    return word.value % sizeof *value ? -EINVAL : copy_from_guest(task, value, word, sizeof *value);
}

/* Returns 0, -EFAULT, or -EAGAIN with what the word held instead in `*value`. */
static int swap_word(struct task *task, guest_addr word, uint32_t *value, uint32_t desired)
{
    uint32_t expected = *value;

    if (platform_compare_swap(task->thread, word, expected, desired, value) < 0)
        return -EFAULT;
    return *value == expected ? 0 : -EAGAIN;
}

static bool is_owner(const struct task *task, uint32_t value)
{
    return (value & FUTEX_TID_MASK) == (uint32_t)task->tid;
}

static int abandon_robust(struct task *task, uint64_t link, int64_t word_offset, bool is_pending)
{
    guest_addr word = GUEST_ADDR((link & ~ROBUST_LINK_PI) + (uint64_t)word_offset);
    int waiters = link & ROBUST_LINK_PI ? INT_MAX : 1;
    uint32_t value;

    int error = read_word(task, word, &value);
    if (error)
        return error;
    /* It died between letting go and waking a waiter, or after being woken itself. */
    if (is_pending && !(value & FUTEX_TID_MASK))
        wake(task, word, waiters);
    for (int attempt = 0; attempt < SWAP_ATTEMPTS && is_owner(task, value); attempt++) {
        error = swap_word(task, word, &value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
        if (!error && value & FUTEX_WAITERS)
            wake(task, word, waiters);
        if (error != -EAGAIN)
            return error;
    }
    return 0;
}

static void release_robust_list(struct task *task)
{
    struct robust_head head;

    if (!task->robust_list.value || copy_from_guest(task, &head, task->robust_list, sizeof head) < 0)
        return;
    uint64_t link = head.next;
    for (int seen = 0; seen < ROBUST_LIST_LIMIT && (link & ~ROBUST_LINK_PI) != task->robust_list.value; seen++) {
        uint64_t next;
        int unreadable = copy_from_guest(task, &next, GUEST_ADDR(link & ~ROBUST_LINK_PI), sizeof next);
        if ((link != head.pending && abandon_robust(task, link, head.word_offset, false) < 0) || unreadable)
            return;
        link = next;
    }
    if (head.pending)
        abandon_robust(task, head.pending, head.word_offset, true);
}

static bool memory_outlives(const struct task *task)
{
    const struct process *process = task->process;
    return process->borrows_memory || (!process->is_exiting && process->task_count > 1);
}

void futex_release_all(struct task *task)
{
    release_robust_list(task);
    if (task->clear_child_tid.value && memory_outlives(task) &&
        zero_guest(task, task->clear_child_tid, sizeof(uint32_t)) == 0)
        wake(task, task->clear_child_tid, 1);
    task->robust_list = task->clear_child_tid = GUEST_ADDR(0);
}

/* Returns 0 with the lock, -EBUSY with the contended word in `*value`, -EAGAIN if the word changed, or an error. */
static int try_lock(struct task *task, guest_addr word, uint32_t *value, bool has_waited)
{
    int error = read_word(task, word, value);
    if (error)
        return error;
    if (is_owner(task, *value))
        return -EDEADLK;

    uint32_t mine = (uint32_t)task->tid | (*value & ~FUTEX_TID_MASK);
    int owner_id = (int)(*value & FUTEX_TID_MASK);
    if (owner_id == 0)
        return swap_word(task, word, value, mine);

    /* With this bit set the owner cannot let go unseen, so if it is gone it died holding the lock. */
    if (!(*value & FUTEX_WAITERS)) {
        error = swap_word(task, word, value, *value | FUTEX_WAITERS);
        return error ? error : -EAGAIN;
    }
    const struct task *owner = task_find(task->kernel, owner_id);
    if (owner && owner->state < TASK_ZOMBIE)
        return -EBUSY;
    return has_waited ? swap_word(task, word, value, mine | FUTEX_OWNER_DIED) : -ESRCH;
}

int futex_lock_pi(struct task *task, guest_addr word, clockid_t clock, int64_t deadline)
{
    bool has_waited = false;

    while (!signal_pending(task)) {
        uint32_t value;
        int error = try_lock(task, word, &value, has_waited);
        if (error == -EAGAIN)
            continue;
        if (error != -EBUSY)
            return error;
        int64_t left = deadline - clock_now(clock);
        if (left <= 0)
            return -ETIMEDOUT;
        struct timespec nap = ns_to_timespec(MIN(left, OWNER_CHECK_INTERVAL));
        platform_call_with(task->thread, SYS_futex, (uint64_t[6]){ word.value, FUTEX_WAIT, value }, 3, &nap,
                           sizeof nap);
        has_waited = true;
    }
    return -ERESTARTNOINTR;
}

int futex_trylock_pi(struct task *task, guest_addr word)
{
    int error = -EAGAIN;
    uint32_t value;

    for (int attempt = 0; attempt < SWAP_ATTEMPTS && error == -EAGAIN; attempt++)
        error = try_lock(task, word, &value, false);
    return error == -EBUSY ? -EAGAIN : error;
}

int futex_unlock_pi(struct task *task, guest_addr word)
{
    uint32_t value;

    int error = read_word(task, word, &value);
    if (error)
        return error;
    for (int attempt = 0; attempt < SWAP_ATTEMPTS; attempt++) {
        if (!is_owner(task, value))
            return -EPERM;
        error = swap_word(task, word, &value, 0);
        if (!error && value & FUTEX_WAITERS)
            wake(task, word, INT_MAX);
        if (error != -EAGAIN)
            break;
    }
    return error;
}
