/* select and pselect6: their three sets of bits become one array for poll_descriptors(), and back. */
#include <string.h>
#include <sys/time.h>

#include "base/memory.h"
#include "sentry/poll/poll.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/poll/handlers.h"
#include "syscalls/poll/waiting.h"

#define SET_COUNT 3
#define WORD_BITS 64

/* What makes a descriptor ready in each set, and a bit that only this set asks for. */
static const struct {
    short events, own;
} meanings[SET_COUNT] = {
    { POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR, POLLIN },
    { POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR, POLLOUT },
    { POLLPRI, POLLPRI },
};

struct sets {
    int limit; /* one more than the highest descriptor */
    size_t words;
    uint64_t *bits; /* each set's words in turn */
};

static uint64_t *word_of(const struct sets *sets, int set, int fd)
{
    return &sets->bits[set * sets->words + fd / WORD_BITS];
}

static uint64_t bit_of(int fd)
{
    return UINT64_C(1) << (fd % WORD_BITS);
}

static size_t count_bits(const struct sets *sets)
{
    size_t count = 0;

    for (size_t i = 0; i < SET_COUNT * sets->words; i++)
        count += __builtin_popcountll(sets->bits[i]);
    return count;
}

/* Returns the number of entries, or -EBADF. */
static long sets_to_entries(struct task *task, const struct sets *sets, struct pollfd *entries)
{
    long count = 0;

    for (int fd = 0; fd < sets->limit; fd++) {
        int events = 0;
        for (int set = 0; set < SET_COUNT; set++)
            if (*word_of(sets, set, fd) & bit_of(fd))
                events |= meanings[set].events;
        if (!events)
            continue;
        if (!fd_table_peek(task->fds, fd))
            return -EBADF;
        entries[count++] = (struct pollfd){ .fd = fd, .events = (short)events };
    }
    return count;
}

static void entries_to_sets(const struct pollfd *entries, size_t count, const struct sets *sets)
{
    memset(sets->bits, 0, SET_COUNT * sets->words * sizeof(uint64_t));
    for (const struct pollfd *entry = entries; entry < entries + count; entry++)
        for (int set = 0; set < SET_COUNT; set++)
            if ((entry->events & meanings[set].own) && (entry->revents & (meanings[set].events | POLLNVAL)))
                *word_of(sets, set, entry->fd) |= bit_of(entry->fd);
}

static long select_sets(struct task *task, const struct sets *sets, int64_t deadline)
{
    AUTO_FREE struct pollfd *entries = mem_alloc_array(count_bits(sets) + 1, sizeof(*entries));
    if (!entries)
        return -ENOMEM;
    long count = sets_to_entries(task, sets, entries);
    long result = count < 0 ? count : poll_descriptors(task, entries, count, 0, deadline);
    if (result < 0)
        return result;
    entries_to_sets(entries, count, sets);
    return (long)count_bits(sets);
}

/* The first four arguments are the same in both calls. */
static long select_guest_sets(struct task *task, const struct syscall_args *args, int64_t deadline)
{
    int limit = arg_int(args, 0), capacity = fd_table_capacity(task->fds);

    if (limit < 0)
        return -EINVAL;
    struct sets sets = { .limit = MIN(limit, MAX(capacity, WORD_BITS)) };
    sets.words = ((size_t)sets.limit + WORD_BITS - 1) / WORD_BITS;
    size_t size = sets.words * sizeof(uint64_t);
    AUTO_FREE uint64_t *bits = sets.bits = mem_alloc(SET_COUNT * size + 1);
    if (!bits)
        return -ENOMEM;

    for (int set = 0; set < SET_COUNT; set++)
        if (arg_u64(args, 1 + set) && copy_from_guest(task, word_of(&sets, set, 0), arg_addr(args, 1 + set), size) < 0)
            return -EFAULT;
    long result = select_sets(task, &sets, deadline);
    for (int set = 0; set < SET_COUNT && result >= 0; set++)
        if (arg_u64(args, 1 + set) && copy_to_guest(task, arg_addr(args, 1 + set), word_of(&sets, set, 0), size) < 0)
            return -EFAULT;
    return result;
}

long sys_select(struct task *task, const struct syscall_args *args)
{
    const long us_per_second = NS_PER_SECOND / NS_PER_US;
    guest_addr timeout = arg_addr(args, 4);
    int64_t deadline = NO_DEADLINE;
    struct timeval time;

    if (timeout.value) {
        if (copy_from_guest(task, &time, timeout, sizeof(time)) < 0)
            return -EFAULT;
        struct timespec exact = { time_add(time.tv_sec, time.tv_usec / us_per_second),
                                  time.tv_usec % us_per_second * NS_PER_US };
        if (!timespec_is_valid(exact))
            return -EINVAL;
        deadline = deadline_of_timeout(task, timespec_to_ns(exact));
    }

    long result = select_guest_sets(task, args, deadline);
    if (!deadline_counts_down(deadline))
        return result;
    time = ns_to_timeval(time_until(deadline));
    return copy_to_guest(task, timeout, &time, sizeof(time)) < 0 && result == -ERESTARTNOHAND ? -EINTR : result;
}

long sys_pselect6(struct task *task, const struct syscall_args *args)
{
    guest_addr timeout = arg_addr(args, 4);
    int64_t deadline;

    int result = copy_deadline_from_guest(task, &deadline, timeout);
    if (result == 0)
        result = begin_packed_mask_from_guest(task, arg_addr(args, 5));
    if (result < 0)
        return result;
    return finish_masked_wait(task, select_guest_sets(task, args, deadline), timeout, deadline);
}
