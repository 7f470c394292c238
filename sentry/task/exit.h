/* Telling tasks to end. A status is in wait()'s format: `code << 8`, or a signal's number. */
#pragma once

struct kernel;
struct process;
struct task;

#define EXIT_STATUS_DUMPED 0x80

static inline int exit_code_status(int code)
{
    return (code & 0xff) << 8;
}

static inline int stop_status(int signo)
{
    return signo << 8 | 0x7f;
}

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

/* Call when a task's fiber ends. */
void kernel_stop_if_empty(struct kernel *kernel);

/* The CLD_* code for an exit status, and the exit code or signal that goes with it. */
int exit_status_code(int status);
int exit_status_value(int status);
