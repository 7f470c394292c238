/* How tasks end, and what their parents hear. A status is in wait()'s format: `code << 8`, or a signal's number. */
#pragma once

#include <stdbool.h>

struct kernel;
struct process;
struct task;

#define EXIT_STATUS_DUMPED 0x80

/*
 * These three only mark tasks and interrupt them, and return. They never park, and may be called from anywhere. Each
 * task is torn down by its own fiber once task_run() returns. The first status given stands.
 */

/* exit(): one thread. */
void task_begin_exit(struct task *task, int status);
/* exit_group(), and death by a signal. Does nothing to the reaper. */
void process_begin_exit(struct process *process, int status);
/* Kills every process and refuses new ones, as the end of process 1 does. Calls kernel_stop() once none is left. */
void kernel_end_all_tasks(struct kernel *kernel);

/* Record a completed group stop or a continuation for wait(), and wake the parent. The caller sends SIGCHLD. */
void process_report_stop(struct process *process, int signo);
void process_report_continue(struct process *process);
