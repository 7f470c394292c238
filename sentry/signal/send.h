/* Sending a signal whose queue entry belongs to the sender. */
#pragma once

#include "sentry/signal/queue.h"

struct task;

/* To `task`, or to any thread if that is NULL. `entry` must be on no queue. Returns false if it was not queued,
 * because it is ignored or its target has gone. */
bool signal_send_entry(struct process *process, struct task *task, struct queued_signal *entry);
