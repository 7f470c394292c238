/* The process table's share of execve(). The loader calls these on the task's own fiber, in this order. */
#pragma once

#include <stdbool.h>

struct cred;
struct task;

/*
 * The point of no return, while the old image is still there. Ends the siblings and waits for them, makes the task
 * the leader, and releases its futexes. Returns 0, or -EINTR if the task is being killed.
 */
int task_begin_exec(struct task *task);

/*
 * Once the host image is new. Takes over `cred`, from cred_for_exec(), and names the task after the last component of
 * `path`, and frees a vfork parent. The loader has set `mm`, and sees to descriptors, signals and timers.
 */
void task_finish_exec(struct task *task, const struct cred *cred, bool is_secure, const char *path);
