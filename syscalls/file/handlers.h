/*
 * Declares this family's handlers, and the decoding of names that they share.
 */
#pragma once

#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/vfs.h"
#include "syscalls/table.h"

#include "syscalls/file/rows.def"

/* Copies a name in. 0, -EFAULT or -ENAMETOOLONG. */
MUST_USE int copy_name(struct task *task, char name[static PATH_MAX], guest_addr address);

/* path_resolve, which also tells the observer of a name that is missing. */
int resolve_name(struct task *task, int dirfd, const char *name, unsigned walk_flags, struct path *result);
/* The same for a name in the guest. `at_flags` may hold AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH; others are ignored. */
int resolve_guest_name(struct task *task, int dirfd, guest_addr name, int at_flags, struct path *result);
/* The place of a descriptor that was not opened with O_PATH. */
int resolve_descriptor(struct task *task, int fd, struct path *result);

static inline unsigned walk_flags_of(int at_flags)
{
    return (at_flags & AT_SYMLINK_NOFOLLOW ? 0 : WALK_FOLLOW) | (at_flags & AT_EMPTY_PATH ? WALK_EMPTY : 0);
}

/* The lock commands of fcntl. */
long control_locks(struct task *task, int fd, struct file *file, int command, guest_addr argument);
