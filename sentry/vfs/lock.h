/*
 * Advisory locks. POSIX locks belong to a descriptor table, open-file locks and flock locks to a struct file. The
 * first two are byte ranges that conflict with each other; flock locks conflict only among themselves.
 */
#pragma once

#include "sentry/vfs/file.h"

struct file_lock {
    struct host_lock range;
    const void *owner; /* the descriptor table or the file */
    int pid;           /* as F_GETLK reports it: -1 for an open-file lock */
};

/* Takes, changes or drops a lock. 0, -EAGAIN or -ENOLCK; with `wait`, also -EDEADLK or -ERESTARTSYS. */
int lock_set(struct task *task, struct file *file, const struct file_lock *lock, bool wait);
/* The lowest lock of a guest that stands in the way, borrowed; or NULL. */
const struct file_lock *lock_find_conflict(const struct inode *inode, const struct file_lock *lock);
/* Drops all that `owner` holds on the file's inode. */
void lock_release(struct file *file, const void *owner);
/* Appends the text of /proc/locks. */
void locks_describe(const struct kernel *kernel, struct buffer *text);
