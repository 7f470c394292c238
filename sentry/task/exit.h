/* How tasks end, and what their parents hear. A status is in wait()'s format: `code << 8`, or a signal's number. */
#pragma once

#include <stdbool.h>

struct kernel;
struct process;
struct task;

#define EXIT_STATUS_DUMPED 0x80

/*
 * Ends the current task, on its own fiber; so unwind to where no reference is held first. If the process is exiting,
 * its status wins. The host thread may have died already.
 */
_Noreturn void task_exit(struct task *task, int status);

/* exit_group(), and death by a signal: tells the siblings to end, then does as task_exit(). */
_Noreturn void task_exit_group(struct task *task, int status);

/* Tells every task of the process to end, unless they have been told already. From any fiber; never parks. */
void process_begin_exit(struct process *process, int status);

/* The same for every process, with SIGKILL, and refuses new ones. The end of process 1 does this. */
void kernel_end_all_tasks(struct kernel *kernel);

/* Record a completed group stop or a continuation for wait(), and wake the parent. The caller sends SIGCHLD. */
void process_report_stop(struct process *process, int signo);
void process_report_continue(struct process *process);
