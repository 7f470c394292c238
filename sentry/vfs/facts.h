/*
 * The sentry's side of the name facts in platform/fast_path.h, by which a guest learns without a trap that an absolute
 * name is missing, or is no link. A compiler spends most of its calls asking just that.
 */
#pragma once

#include <stdbool.h>

struct dentry;
struct kernel;
struct task;

/* Whether the facts are true for this task, and nothing needs to see the calls that they answer. Cheap. */
bool vfs_facts_hold_for(const struct task *task);
/* Publishes what is true of `name`, if it is absolute and can only change through the VFS. Costs one more walk. */
void vfs_facts_learn(struct task *task, const char *name);
/* Withdraws them all. */
void vfs_facts_forget(struct kernel *kernel);
/* Withdraws them all if one rests on this name, or on this folder's permissions. */
void vfs_facts_forget_about(const struct dentry *dentry);
/* Withdraws them for good: for a change that reaches tasks while they run, such as chroot. */
void vfs_facts_disable(struct kernel *kernel);
