/* The event loop of one thread: host descriptors, timers and fibers. Callbacks run outside any fiber, so they must
 * not park. They may start or stop any watch or timer, their own too. Once made, a loop needs the host calls
 * ppoll, epoll_wait, epoll_ctl and timerfd_settime. */
#pragma once

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/list.h"

struct loop;

/* Zero it, set `ready`, and embed it in its owner. */
struct loop_watch {
    void (*ready)(struct loop_watch *watch, uint32_t events);
    int fd;
    bool active;
};

/* Zero it, set `expired`, and embed it in its owner. */
struct loop_timer {
    void (*expired)(struct loop_timer *timer);
    int64_t deadline;
    bool armed;
    struct loop_timer *child, *sibling, *before; /* its place in the loop's heap */
};

MUST_USE struct loop *loop_new(void);
void loop_free(struct loop *loop);
/* Serves events until loop_stop. */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

/* Starts a watch, or changes its EPOLL* events. Gives -EPERM for a regular file. Stop it before closing `fd`. */
MUST_USE int loop_watch(struct loop *loop, struct loop_watch *watch, int fd, uint32_t events);
/* Does nothing to a watch that is not active. */
void loop_unwatch(struct loop *loop, struct loop_watch *watch);
/* Watches for input with poll, which keeps the scheduler's synchronous wake-up where epoll loses it. For two
 * descriptors at most, and for the life of the loop. */
void loop_watch_hot(struct loop *loop, struct loop_watch *watch, int fd);

/*
 * For state that changes with no event to tell of it. `catch_up` is called whenever the loop wakes, with NULL, and
 * before each turn of a fiber, with that fiber's tag.
 */
struct loop_prelude {
    void (*catch_up)(struct loop_prelude *prelude, void *tag);
};
void loop_set_prelude(struct loop *loop, struct loop_prelude *prelude);

/*
 * For events that come through memory. While it is active the loop does not sleep, and calls `spin`, which returns
 * whether it has found any. With `is_idle` no fiber can run, so it may look for a moment.
 */
struct loop_spinner {
    bool (*spin)(struct loop_spinner *spinner, bool is_idle);
    bool is_active;
};
/* NULL is allowed. */
void loop_set_spinner(struct loop *loop, struct loop_spinner *spinner);

/* Work that need not hold up the fiber that thinks of it. Zero it, set `run`, and list_remove its link to cancel it. */
struct loop_chore {
    void (*run)(struct loop_chore *chore);
    struct list link;
};

/* Runs the chore once, after the fibers and before the loop next waits. */
void loop_put_off(struct loop *loop, struct loop_chore *chore);

/* Arms or moves a timer, which fires once. Cannot fail. NO_DEADLINE cancels it. */
void loop_timer_set(struct loop *loop, struct loop_timer *timer, int64_t deadline);
void loop_timer_cancel(struct loop *loop, struct loop_timer *timer);
