/* The life of a task's fiber: run the guest, serve its trap, deliver its signals, and again. */
#pragma once

struct task;

/* The body of a task's fiber, once it has a thread with a program. Each turn it runs pending work, then
 * `signal_deliver(task)`, then the guest. It returns as soon as `task_must_exit(task)` holds, and the caller then ends
 * the task. A fault goes to `signal_force(task, info)`, a host signal to `signal_from_host(task, info)`, and death on
 * the host to the latter as SIGKILL. */
void task_run(struct task *task);
