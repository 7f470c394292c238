/* The signal state that tasks and processes embed. Others may read it; only sentry/signal/ changes it. */
#pragma once

#include "base/list.h"
#include "sentry/task/wait.h"

#define SIGNAL_MAX 64
#define SIGNAL_FIRST_REALTIME 32

/* Linux's sigset_t: bit N - 1 is signal N. */
typedef uint64_t signal_set;

#define SIGNAL_BIT(signo) ((signal_set)1 << ((signo)-1))

static inline bool signal_is_valid(int64_t signo)
{
    return signo >= 1 && signo <= SIGNAL_MAX;
}

#define SA_EXPOSES_TAG_BITS 0x00000800
#define SA_HAS_RESTORER 0x04000000
/* rt_sigaction drops all others. */
#define SIGNAL_KNOWN_ACTION_FLAGS                                                                     \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND | \
     SA_EXPOSES_TAG_BITS | SA_HAS_RESTORER)

/* Laid out as rt_sigaction takes it. */
struct signal_action {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    signal_set mask;
};

/* Shared by CLONE_SIGHAND. */
struct signal_handlers {
    unsigned references;
    struct signal_action actions[SIGNAL_MAX];
};

struct signal_queue {
    signal_set pending;
    struct list entries; /* struct queued_signal, oldest first. A pending signal lacks one if memory ran out. */
};

/* Laid out as sigaltstack takes it. */
struct signal_stack {
    uint64_t base;
    uint32_t flags;
    uint32_t padding;
    uint64_t size;
};

/* What the processor said of a fault, for the signal frame. */
struct signal_fault {
    uint64_t trap, error, address;
};

struct task_signals {
    signal_set blocked;
    signal_set saved_mask; /* comes back when the call ends, if `mask_is_temporary` */
    signal_set awaited;    /* blocked by the guest, and let through only for sigtimedwait */
    struct signal_queue queue;
    struct signal_stack stack;
    struct signal_fault last_fault;
    bool mask_is_temporary;
    bool interrupted; /* signal_deliver has something to look at */
    bool must_stop;   /* it has yet to join a group stop */
    bool stopped;     /* parked in a group stop */
    bool exiting;     /* it takes no more signals */
};

struct process_signals {
    struct signal_handlers *handlers;
    struct signal_queue queue;
    struct wait_queue arrivals; /* woken with POLLIN by each signal for the process or one of its threads */
    unsigned queued;            /* entries in all its queues, for RLIMIT_SIGPENDING */
    unsigned continuations;     /* counts each SIGCONT sent */
    int stop_signal;            /* not 0 from the start of a group stop until SIGCONT */
    bool stopped;               /* every thread has joined it */
};
