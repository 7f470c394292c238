/*
 * Checks and steps that opening, creating, removing and renaming share. Private to sentry/vfs/.
 */
#pragma once

#include "sentry/vfs/path.h"

/* Whether the task may add a name to the folder. */
int check_may_create(struct task *task, struct inode *directory);
/* Whether the task may take this name, which exists, out of its folder, given what type it must have. */
int check_may_remove(struct task *task, const struct dentry *victim, bool as_directory);
/* Completes `node` for a task and a folder: its owner, its group and the umask. */
void choose_ownership(struct task *task, const struct inode *directory, struct new_node *node);
/* Creates the node that `place`, whose dentry has no inode yet, names. Checks and reports it. */
int create_at(struct task *task, const struct path *place, const struct new_node *node);
/* Brings the cache and the watchers up to date after a filesystem has removed or replaced a name. */
void finish_removal(struct dentry *victim);
