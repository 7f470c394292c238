/* The frame that a signal handler finds on its stack, exactly as Linux lays it out. All of these may park. */
#pragma once

#include "sentry/signal/signal.h"

/* Settles an interrupted syscall, saves the thread's state and `mask`, and enters the handler. 0 or a negative
 * errno. */
MUST_USE int frame_push(struct task *task, const struct signal_action *action, const siginfo_t *info, signal_set mask);
/* Restores the registers and the alternate stack from the frame that a handler has just returned through. */
MUST_USE int frame_pop(struct task *task, signal_set *mask);
/* The register in which a syscall returns its result. */
long frame_result(struct task *task);
uint64_t frame_stack_pointer(struct task *task);

/* Works out the trap number, error code and address that later frames show. */
void frame_record_fault(struct task *task, const siginfo_t *info);
