/*
 * Lets a syscall wait for the host although no filesystem operation may park. An operation that would have to wait
 * gives the result of attempt_defer() before it has changed anything. The task then waits at the top of the call, where
 * it holds nothing, and makes the call again. What it waited for is kept for it until the call ends.
 *
 * Where no attempt allows that, the operation blocks the sentry's thread.
 */
#pragma once

#include "base/offload.h"
#include "sentry/core/syscall.h"

struct gofer_client;
struct kernel;
struct task;

/* What a call may wait for. */
enum {
    ATTEMPT_ASKS = 1,   /* a request to the file gofer that changes nothing */
    ATTEMPT_READS = 2,  /* the bytes of a host file */
    ATTEMPT_COPIES = 4, /* a large copy-up */
};

/* Something that a call has waited for. Embed it. */
struct attempt_gain {
    struct list in_attempt;
    void (*release)(struct attempt_gain *gain); /* when the call ends; it also tells the kinds apart */
};

struct attempt {
    struct fiber *fiber;
    unsigned allows, restarts;
    int64_t began_at; /* 0 until it is first deferred */
    struct list gains;
    /* Gives 0, or an error that ends the call. */
    MAY_WAIT int (*wait)(struct task *task, void *subject);
    void *subject;
    struct awaited_reply {
        struct gofer_client *gofer;
        uint32_t ticket;
    } reply; /* a subject for late.c */
};

/* Runs a row's handler, as often as it takes. Parks. */
long attempt_call(struct task *task, long number, const struct syscall_row *row, const struct syscall_args *args);

/* That of the running call, if it may wait for `what`; or NULL. */
struct attempt *attempt_allowing(const struct kernel *kernel, unsigned what);
/* Has the call wait and start again, if it then fails. Returns the error to fail with, which it must do without
 * parking. `gain` may be NULL. */
int attempt_defer(struct attempt *attempt, struct attempt_gain *gain,
                  MAY_WAIT int (*wait)(struct task *task, void *subject), void *subject);
/* Takes that back, for a caller that can do without. */
void attempt_go_on(const struct kernel *kernel);
/* Call before a change that must not be made twice. A call that takes a path can then wait only for a copy-up. */
void attempt_commit(const struct kernel *kernel);
/* The time by which freshness is judged. It stands still for a call that has waited, or that might never end. */
int64_t attempt_now(const struct kernel *kernel);

/* Work for a helper thread, for which a task waits until it is killed. Zero it, and set `job.work` and `destroy`. */
struct attempt_job {
    struct offload_job job;
    void (*destroy)(struct attempt_job *job);
    struct task *task;
    bool is_running;
};

/* Parks. Gives 0 once job.result is set, or -EINTR. */
int attempt_job_run(struct task *task, struct attempt_job *job);
/* Destroys it, now or when its work ends. */
void attempt_job_release(struct attempt_job *job);
