/*
 * Places in the guest's file tree, and the walk that turns a name into one.
 */
#pragma once

#include <limits.h>

#include "sentry/vfs/inode.h"

struct dentry;
struct mount;

/* Holds a reference on both members, or is empty: all zero. */
struct path {
    struct mount *mount;
    struct dentry *dentry;
};

struct path path_get(const struct path *path);
/* Leaves it empty. An empty path is allowed. */
void path_put(struct path *path);
/* Initialise such a variable with { 0 }. */
#define AUTO_PATH __attribute__((cleanup(path_put)))

/* Borrowed. */
struct inode *path_inode(const struct path *path);
/* The last component, borrowed until the next rename. */
const char *path_name(const struct path *path);

static inline bool path_equal(const struct path *a, const struct path *b)
{
    return a->mount == b->mount && a->dentry == b->dentry;
}

enum walk_flags {
    WALK_FOLLOW = 1 << 0,    /* follow a link in the last component */
    WALK_DIRECTORY = 1 << 1, /* the result must be a folder */
    WALK_EMPTY = 1 << 2,     /* "" means `dirfd` itself: AT_EMPTY_PATH */
    /* The RESOLVE_* flags of openat2. */
    WALK_NO_MOUNT_CROSSING = 1 << 3,
    WALK_NO_MAGIC_LINKS = 1 << 4,
    WALK_NO_LINKS = 1 << 5,
    WALK_BENEATH = 1 << 6,
    WALK_IN_ROOT = 1 << 7,
    /* What the walk is for, which only words a refusal. With none of these it is a mere look. */
    WALK_TO_READ = 1 << 8,
    WALK_TO_WRITE = 1 << 9,
    WALK_TO_EXECUTE = 1 << 10,
    WALK_TO_MODIFY = 1 << 11, /* to make, remove or rename an entry */
};

/* Resolves `name`, which is in the sentry's memory, from `dirfd` or AT_FDCWD. Never waits. */
int path_resolve(struct task *task, int dirfd, const char *name, unsigned flags, struct path *result);
/* The same from the top of the mount tree, with no task and no permission check. */
int path_resolve_as_kernel(struct kernel *kernel, const char *name, unsigned flags, struct path *result);

/*
 * Writes the absolute name as `task` sees it (from the top if NULL), with " (deleted)" where Linux adds it, and a
 * terminator. Returns its length, or -ENAMETOOLONG.
 */
long path_format(struct task *task, const struct path *path, char *buffer, size_t size);

/* A task's root, working directory and umask, shared by the tasks that were cloned with CLONE_FS. */
struct fs_context {
    uint32_t references;
    uint32_t umask;
    struct path root;
    struct path cwd;
};

/* At the top of the mount tree, with a umask of 022. Both give NULL when out of memory. */
struct fs_context *fs_context_new(struct kernel *kernel);
struct fs_context *fs_context_copy(const struct fs_context *context);
struct fs_context *fs_context_share(struct fs_context *context);
/* NULL is allowed. */
void fs_context_put(struct fs_context *context);
/* chdir and chroot, with their checks. */
int fs_change_directory(struct task *task, const struct path *path);
int fs_change_root(struct task *task, const struct path *path);
/* The text that getcwd gives, as path_format. -ENOENT once the folder has been removed. */
long fs_format_cwd(struct task *task, char *buffer, size_t size);
