/* What a sandbox is asked to watch for and to simulate. Zeroed, it traces and injects nothing, and logs findings. */
#pragma once

#include "base/macros.h"

#define SYSCALL_SET_SIZE 512
#define TESTBED_MOST_INJECTIONS 16

struct syscall_set {
    uint64_t words[SYSCALL_SET_SIZE / 64];
};

/* The last member stands for every number beyond the others. */
static inline bool syscall_set_has(const struct syscall_set *set, long number)
{
    size_t index = MIN((size_t)number, SYSCALL_SET_SIZE - 1);

    return (set->words[index / 64] >> (index % 64) & 1) != 0;
}

/* One --inject. Each of its calls is counted separately, from 1, over the whole sandbox. */
struct injection {
    struct syscall_set calls;
    uint64_t first, last, step; /* which occurrences */
    bool replaces_result;       /* the call is not made */
    long result;
    int signal;
    int64_t delay_before, delay_after; /* nanoseconds */
};

struct testbed_policy {
    bool traces;
    bool traces_by_default; /* no call was named, so `traced` is all of them */
    struct syscall_set traced;
    struct injection injections[TESTBED_MOST_INJECTIONS];
    size_t injection_count;
    bool kills_on_finding;
};
