/* Acting on pending signals, on the way back to the guest, and coming back from a handler. */
#pragma once

struct task;

/*
 * Runs on the task's own fiber before it returns to the guest, and is cheap when there is nothing to do. Acts on
 * pending signals (builds frames, stays stopped until continued, or starts its process's exit), and turns a
 * syscall's -ERESTART* result into a restart or EINTR.
 */
void signal_deliver(struct task *task);

/* rt_sigreturn(). Returns the value that the interrupted code had in its result register. */
long signal_return(struct task *task);
