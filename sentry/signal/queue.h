/* Pending signals and their details. Nothing here wakes a task or looks at a disposition. */
#pragma once

#include <signal.h>

#include "sentry/task/signal_state.h"

struct process;

/* Most are the queue's own. A POSIX timer embeds one, so that its signal can never fail to be queued. */
struct queued_signal {
    struct list link;
    struct signal_queue *queue; /* NULL while it is on none */
    siginfo_t info;
    /* Set by the owner of an embedded one. Called as it leaves its queue, taken or discarded; may update `info`. */
    void (*released)(struct queued_signal *entry);
};

/* `process` is the one that the queue belongs to. Returns 0, or -EAGAIN if a signal that must be queued cannot be. */
int signal_queue_add(struct process *process, struct signal_queue *queue, const siginfo_t *info);
void signal_queue_link(struct signal_queue *queue, struct queued_signal *entry);
/* Takes an embedded entry back, if it is queued, without calling `released`. */
void signal_queue_unlink(struct queued_signal *entry);

/* Takes the most urgent of the `wanted` signals. Returns its number, or 0. */
int signal_queue_take(struct process *process, struct signal_queue *queue, signal_set wanted, siginfo_t *info);
void signal_queue_discard(struct process *process, struct signal_queue *queue, signal_set signals);
