/*
 * Signals, as the rest of the kernel sees them. Dispositions, masks and queues live here and never on the host; a
 * task acts on its signals in sentry/run/deliver.h, on its way back to the guest. Of these, only signal_force() can
 * park.
 */
#pragma once

#include <signal.h>

#include "sentry/task/signal_state.h"

struct process;
struct process_group;
struct queued_signal;
struct task;

/* Sending. None of these checks permission, and a target that has exited is no error. */

/* A cleared siginfo with these two fields set. */
siginfo_t signal_info(int signo, int code);
/* The same, naming `sender` in si_pid and si_uid. */
siginfo_t signal_info_from(const struct task *sender, int signo, int code);

/* To any one thread of the process, or to this thread. Returns 0, or -EAGAIN when a real-time queue is full. */
int signal_send_process(struct process *process, const siginfo_t *info);
int signal_send_task(struct task *task, const siginfo_t *info);
/* With an entry of the sender's own: to `task`, or to any thread if that is NULL. `entry` must be on no queue. Returns
 * false if it was not queued, because it is ignored or its target has gone. */
bool signal_send_entry(struct process *process, struct task *task, struct queued_signal *entry);

/* From the kernel (SI_KERNEL): a terminal's SIGINT or SIGHUP, a limit, the launcher. As for the init of a PID
 * namespace, process 1 gets only SIGKILL, SIGSTOP and what it handles. */
void signal_raise_process(struct process *process, int signo);
/* The same, to every member. */
void group_raise(struct process_group *group, int signo);
/* From a task to itself, as SIGPIPE and SIGXFSZ are. */
void signal_raise_task(struct task *task, int signo);

/* A fault or a seccomp trap. If the task blocks or ignores it, the default action is taken instead. */
void signal_force(struct task *task, const siginfo_t *info);
/* What the host sent the task's host process: a user's kill, or its death as SIGKILL. */
void signal_from_host(struct task *task, const siginfo_t *info);

/* Asking. */

/* What a terminal asks before it sends SIGTTIN or SIGTTOU. */
bool signal_blocked_or_ignored(const struct task *task, int signo);
/* SigIgn and SigCgt of /proc/PID/status. */
signal_set signal_ignored_set(const struct process *process);
signal_set signal_caught_set(const struct process *process);

/* Masks. SIGKILL and SIGSTOP are dropped from every mask. */

void signal_set_mask(struct task *task, signal_set mask);
/*
 * For ppoll, pselect6 and epoll_pwait: blocks `mask` until the call returns. Pass the call's result through
 * signal_end_temporary_mask(), which is harmless if no mask was set. After -EINTR or -ERESTARTNOHAND the old mask
 * comes back only once the signal has been delivered.
 */
void signal_begin_temporary_mask(struct task *task, signal_set mask);
long signal_end_temporary_mask(struct task *task, long result);

/* A task's life. */

/* Embedded state. `parent` is NULL for a process started from nothing. Returns 0 or -ENOMEM. */
int process_signals_init(struct process *process, const struct process *parent, uint64_t clone_flags);
void task_signals_init(struct task *task, const struct task *parent, uint64_t clone_flags);
/* Call as the process is reaped. Safe after a failed init. */
void process_signals_destroy(struct process *process);
/* Call as the task starts to exit: drops its own signals, and leaves shared ones and a group stop to its siblings. */
void signal_task_exit(struct task *task);
/* Call once the siblings are gone: resets handlers and the alternate stack. Returns 0 or -ENOMEM. */
int signal_exec(struct task *task);

/*
 * Sends the parent `signo` (0 for none) about a child's exit. `code` is CLD_EXITED, CLD_KILLED or CLD_DUMPED.
 * Returns true if the parent has asked for its children to be reaped at once (SIG_IGN or SA_NOCLDWAIT).
 */
bool signal_notify_exit(struct process *parent, const struct process *child, int signo, int code, int status);
