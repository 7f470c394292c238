/*
 * Operations on names and inodes, with all of Linux's checks, in Linux's order. Names are in the sentry's memory.
 * Only opening a FIFO or a device may wait.
 */
#pragma once

#include "sentry/vfs/file.h"
#include "sentry/vfs/path.h"

struct error;

int vfs_init(struct kernel *kernel, struct error *error);
void vfs_destroy(struct kernel *kernel);
/* Unmounts everything and drops every cached name, so that the filesystems can be freed. Safe to call twice. */
void vfs_unmount_all(struct kernel *kernel);

/* Who opens FIFOs and device nodes, of whichever filesystem. Call it before any task runs. */
typedef int special_opener(struct task *task, struct inode *node, int flags, struct file **result);
void vfs_set_openers(struct kernel *kernel, MAY_WAIT special_opener *open_fifo, special_opener *open_device);

struct open_request {
    int flags;
    uint32_t mode;
    unsigned walk_flags; /* the openat2 restrictions */
};

int vfs_open(struct task *task, int dirfd, const char *name, const struct open_request *request, struct file **result);
/* Opens for reading a folder, or the file that `kept` is, with no check: an atlas has made those. Never waits. */
int vfs_open_again(struct task *task, const struct path *path, struct file *kept, int flags, struct file **result);
/* Opens for execve: needs a regular file, execute permission and no MS_NOEXEC, but not read permission. */
int vfs_open_executable(struct task *task, const struct path *path, struct file **result);

/*
 * mkdir, mknod, symlink and bind: -EEXIST if the name is taken. Only `mode`, `rdev` and `target` of `node` are read,
 * and the umask is applied here. `result` may be NULL.
 */
int vfs_create(struct task *task, int dirfd, const char *name, const struct new_node *node, struct path *result);
/* Only the checks of vfs_create(), for a node that somebody else will make. Completes `node`, and gives its place. */
int vfs_prepare_create(struct task *task, const char *name, struct new_node *node, struct path *place);
/*
 * For building the tree at start-up: makes `name` exactly as `node` says, and any missing folder above it with the same
 * owner, even on a read-only mount. A name that exists already is no error. `result` may be NULL. The folders
 * that it makes are marked `is_invented`.
 */
int vfs_create_as_kernel(struct kernel *kernel, const char *name, const struct new_node *node, struct path *result);
int vfs_link(struct task *task, const struct path *existing, int dirfd, const char *name);
int vfs_unlink(struct task *task, int dirfd, const char *name);
int vfs_rmdir(struct task *task, int dirfd, const char *name);
int vfs_rename(struct task *task, int old_dirfd, const char *old_name, int new_dirfd, const char *new_name,
               unsigned flags);

/* `access` is a set of R_OK, W_OK and X_OK. 0 or -EACCES. A NULL task may do anything. */
int inode_permit(struct task *task, struct inode *inode, int access);
/* The check of mode bits and capabilities alone, for a `permit` operation to fall back on. */
int inode_permit_by_mode(struct task *task, const struct inode *inode, int access);
/* Whether the task owns the inode or has CAP_FOWNER. */
bool inode_is_owned_by(const struct inode *inode, struct task *task);
