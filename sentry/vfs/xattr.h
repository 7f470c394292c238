/*
 * Extended attributes: the calls with their checks, and a set in memory for filesystems to keep them in.
 * The user, trusted and security namespaces exist. There are no POSIX access control lists.
 */
#pragma once

#include <linux/limits.h>

#include "base/list.h"
#include "sentry/vfs/path.h"

long vfs_get_xattr(struct task *task, const struct path *path, const char *name, void *value, size_t size);
long vfs_list_xattrs(struct task *task, const struct path *path, char *names, size_t size);
int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value, size_t size,
                  int flags);
int vfs_remove_xattr(struct task *task, const struct path *path, const char *name);

/* A zeroed set is empty. The functions answer as the inode operations of the same names must. */
struct xattr_set {
    struct list entries;
};

long xattr_set_get(const struct xattr_set *set, const char *name, void *value, size_t size);
long xattr_set_list(const struct xattr_set *set, char *names, size_t size);
int xattr_set_store(struct xattr_set *set, const char *name, const void *value, size_t size, int flags);
int xattr_set_remove(struct xattr_set *set, const char *name);
void xattr_set_clear(struct xattr_set *set);
