/* One sandbox's kernel: everything that would otherwise be a global variable. */
#pragma once

#include "base/error.h"
#include "base/fiber.h"
#include "base/offload.h"
#include "platform/platform.h"

struct kernel {
    const struct policy *policy;
    const struct sentry_config *config;
    const struct syscall_table *syscalls;
    struct loop *loop;
    struct offload *offload;
    struct platform *platform;
    uint64_t hash_seed;
    uint64_t last_unique_id;
    int64_t boot_time; /* on CLOCK_MONOTONIC */
    struct list loans; /* the tasks that hold one: see loan.h */

    /* Each subsystem's own state, which the others never look into. sentry/core/boot.c makes them in this order,
     * by `int NAME_init(struct kernel *, struct error *)`, and frees them in reverse by `void NAME_destroy(kernel)`. */
    struct control *control; /* control_init: sentry/control/control.h */
    struct observe *observe; /* observe_init: sentry/observe/observe.h */
    struct tasks *tasks;     /* tasks_init: sentry/task/task.h */
    struct mm_state *mm;     /* mm_init: sentry/mm/mm.h */
    struct vfs *vfs;         /* vfs_init: sentry/vfs/vfs.h */
    struct ipc *ipc;         /* ipc_init: sentry/ipc/ipc.h */
    struct ttys *ttys;       /* ttys_init: sentry/tty/tty.h */
    struct net *net;         /* net_init: sentry/net/net.h */
    struct view *view;       /* view_init, which builds the mount tree: sentry/fs/view.h */
    struct testbed *testbed; /* testbed_init: sentry/testbed/testbed.h */
};

/* Never 0, and never the same twice. */
static inline uint64_t kernel_unique_id(struct kernel *kernel)
{
    return ++kernel->last_unique_id;
}

/* Leaves the loop: the sentry exits, and any guest that is left dies with it. If none is, a sanitized build first
 * destroys the subsystems, and proves that no object is left. */
void kernel_stop(struct kernel *kernel);
