/*
 * Raises inotify events. The VFS does so for all that guests do; a filesystem only for changes made from outside.
 * Each call costs one test when nothing is watched.
 */
#pragma once

#include <sys/inotify.h>

#include "sentry/vfs/path.h"

/* An event about `name` in a watched folder, or about the watched inode itself if `name` is NULL. */
void notify_inode(struct inode *inode, uint32_t mask, const char *name, uint32_t cookie);
/* Whether notify_path would tell anybody. */
bool notify_is_watched(const struct path *path);
/* An event about a file, for its own watchers and those of its folder. Adds IN_ISDIR where it belongs. */
void notify_path(const struct path *path, uint32_t mask);
/* The inode's last link has gone: IN_DELETE_SELF, and the end of its watches. */
void notify_deleted(struct inode *inode);
/* A number that ties an IN_MOVED_FROM to its IN_MOVED_TO. */
uint32_t notify_new_cookie(struct kernel *kernel);
