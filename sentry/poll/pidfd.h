/* Descriptors that name a process. One is readable once its process has ended. */
#pragma once

struct file;
struct process;
struct task;

/* `flags` may be O_NONBLOCK. Returns a descriptor that closes on exec, -EMFILE or -ENOMEM. */
int pidfd_install(struct task *task, struct process *process, int flags);

/* Borrowed from the file, or NULL if that is no pidfd. It may have been reaped: then its `leader` is NULL. */
struct process *pidfd_process(const struct file *file);
