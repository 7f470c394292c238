/* Runs a host call that may block on a helper thread, so that it holds up nobody else. Threads are made on demand.
 * The work touches no kernel state and does not use base/memory.h. */
#pragma once

#include "base/loop.h"

struct offload;

MUST_USE struct offload *offload_new(struct loop *loop);
/* Abandons work that is still running: call it only on the way to exit. */
void offload_free(struct offload *offload);
/* Once it has, offload_free leaves its one block allocated. */
bool offload_has_threads(const struct offload *offload);

/* Zero it, set both functions, and embed it in its owner. */
struct offload_job {
    long (*work)(struct offload_job *job);
    void (*finished)(struct offload_job *job); /* a callback of the loop */
    long result;
    struct list link;
};

/* False if there is no thread to run it. */
MUST_USE bool offload_start(struct offload *offload, struct offload_job *job);

/* Parks the running fiber, uninterruptibly, and returns what `work` returned. */
long offload_call(struct offload *offload, long (*work)(void *argument), void *argument);
