/*
 * Descriptor tables. A table is shared by the tasks that were cloned with CLONE_FILES, and owns their POSIX locks.
 * Nothing here waits.
 */
#pragma once

#include "sentry/vfs/file.h"

struct fd_table;

/* The most descriptors that a table holds, whatever RLIMIT_NOFILE says: fs.nr_open. */
#define FD_TABLE_LIMIT (1024 * 1024)

/* Both give NULL when out of memory. */
struct fd_table *fd_table_new(void);
struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_share(struct fd_table *table);
/* The last reference closes every descriptor. NULL is allowed. */
void fd_table_put(struct fd_table *table);
bool fd_table_is_shared(const struct fd_table *table);
/* Gives the task a table of its own if it shares one. 0 or -ENOMEM. */
int fd_table_unshare(struct task *task);

/* A new reference, or NULL if `fd` is closed or was opened with O_PATH. */
struct file *fd_table_get(const struct fd_table *table, int fd);
/* The same, but O_PATH descriptors count. */
struct file *fd_table_get_any(const struct fd_table *table, int fd);
/* Borrowed, O_PATH included: valid only until the task next waits or closes something. */
struct file *fd_table_peek(const struct fd_table *table, int fd);
/* The lowest open descriptor at or above `from`, or -1. */
int fd_table_next(const struct fd_table *table, int from);
/* The number of slots, as FDSize in /proc/PID/status. */
int fd_table_capacity(const struct fd_table *table);

bool fd_table_closes_on_exec(const struct fd_table *table, int fd);
void fd_table_set_close_on_exec(struct fd_table *table, int fd, bool close_on_exec);

/*
 * Puts the file under the task's lowest free descriptor, and returns that, -EMFILE or -ENOMEM. The table takes its own
 * reference: the caller keeps, and must drop, the one it has.
 */
int fd_install(struct task *task, struct file *file, bool close_on_exec);
/* The same, at or above `lowest`. */
int fd_install_from(struct task *task, struct file *file, int lowest, bool close_on_exec);
/* Puts the file under exactly `fd`, closing what was there. It does not look at RLIMIT_NOFILE. 0, -EBADF or -ENOMEM. */
int fd_table_replace(struct fd_table *table, int fd, struct file *file, bool close_on_exec);
/* Whether fd_install would find a number, for a call that must fail with EMFILE before it has any effect. */
bool fd_available(struct task *task);
/* The opposite, and it reports no limit as met. */
bool fd_table_is_full(const struct task *task);

/* 0 or -EBADF. */
int fd_close(struct task *task, int fd);
/* What execve does, after fd_table_unshare. */
void fd_close_on_exec(struct task *task);
