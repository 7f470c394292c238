/* A small process that waits only for this one to be killed, and then tidies up after it. */
#pragma once

#include <sys/types.h>

#include "base/loop.h"

/* Zero it, set `loop`, `tidy` and `watch.ready`, which is called if the guard is killed, and embed it in its owner. */
struct guard {
    struct loop *loop;
    /* Runs in the guard, with every signal blocked. Of later changes it sees only those to shared memory. */
    void (*tidy)(struct guard *guard);
    struct loop_watch watch;
    pid_t pid;
};

/* Does nothing if it is running. The guard keeps only these two descriptors. */
void guard_start(struct guard *guard, int first_fd, int second_fd);
/* Ends it without its tidying. Does nothing unless it is running. */
void guard_stop(struct guard *guard);
