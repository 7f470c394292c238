/* One sandbox's kernel: everything that would otherwise be a global variable. */
#pragma once

#include "base/error.h"
#include "base/fiber.h"
#include "base/offload.h"
#include "platform/platform.h"

#define RLIMITS_ON_HOST 3

struct kernel {
    const struct policy *policy;
    const struct sentry_config *config;
    const struct syscall_table *syscalls;
    struct loop *loop;
    struct offload *offload;
    struct platform *platform;
    uint64_t hash_seed;
    uint64_t trap_count;          /* how often a guest has come to the sentry: `ctxt` in /proc/stat */
    uint64_t gofer_request_count; /* to the file gofer: `intr` in /proc/stat */
    uint64_t last_unique_id;
    int64_t boot_time;                          /* on CLOCK_MONOTONIC */
    uint64_t descriptor_limit;                  /* how many host descriptors the sentry has room for */
    uint64_t inherited_limits[RLIMITS_ON_HOST]; /* see sentry/task/rlimit.h */
    int64_t host_files_stale_before; /* on CLOCK_MONOTONIC: what was learnt of them earlier must be asked again */
    bool calls_are_watched;          /* they are traced or tampered with, so a guest must answer none by itself */
    struct attempt *attempt;         /* of the last call that began one: sentry/fs/host/attempt.h */
    struct loop_chore settling;      /* see residents_settle() */

    /* Each subsystem's own state, which the others never look into. The table in sentry/boot/boot.c makes them, by
     * `int NAME_init(struct kernel *, struct error *)`, and frees them in reverse by `void NAME_destroy(kernel)`,
     * which runs only if all were made and no task is left. */
    struct observe *observe;
    struct tasks *tasks;
    struct limits *limits;
    struct mm_state *mm;
    struct vfs *vfs;
    struct ipc *ipc;
    struct ttys *ttys;
    struct net *net;
    struct view *view;
    struct holder *holder; /* made with the view */
    struct testbed *testbed;
    struct residents *residents;

    struct control *control;
};

/* Never 0, and never the same twice. */
static inline uint64_t kernel_unique_id(struct kernel *kernel)
{
    return ++kernel->last_unique_id;
}

/* Makes every edit that the host has made to its files so far visible to guests. Cheap. */
static inline void kernel_refresh_host_files(struct kernel *kernel)
{
    kernel->host_files_stale_before = monotonic_now();
}

/* Leaves the loop: the sentry exits, and any guest that is left dies with it. If none is, a sanitized build first
 * destroys the subsystems, and proves that no object is left. */
static inline void kernel_stop(struct kernel *kernel)
{
    loop_stop(kernel->loop);
}
