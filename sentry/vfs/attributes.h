/*
 * Asking for and changing a file's mode, owner, times and size, with Linux's checks.
 */
#pragma once

#include "sentry/vfs/file.h"

/* faccessat. `access` is a set of R_OK, W_OK and X_OK, judged by the task's present cred. */
int vfs_access(struct task *task, const struct path *path, int access);

/* The same for an inode whose filesystem vouches for its attributes. */
int vfs_access_by_mode(struct task *task, const struct path *path, int access);

int vfs_chmod(struct task *task, const struct path *path, uint32_t mode);
/* CRED_NO_ID leaves an id as it is. */
int vfs_chown(struct task *task, const struct path *path, uint32_t uid, uint32_t gid);
/* `times` is the access time and the modification time, with UTIME_NOW and UTIME_OMIT as in utimensat. */
int vfs_set_times(struct task *task, const struct path *path, const struct timespec times[2]);

int vfs_truncate(struct task *task, const struct path *path, int64_t size);
int file_truncate(struct task *task, struct file *file, int64_t size);
/* The part of both that follows the checks of type and permission. `file` may be NULL. */
int truncate_checked(struct task *task, const struct path *path, struct file *file, int64_t size);
int file_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length);

/* Clears the set-id bits, as any change of content by a task without CAP_FSETID does. */
int inode_drop_privileges(struct task *task, struct inode *inode);

static inline struct stat attributes_to_stat(const struct attributes *attributes)
{
    return (struct stat){
        .st_dev = attributes->dev,
        .st_ino = attributes->ino,
        .st_nlink = attributes->nlink,
        .st_mode = attributes->mode,
        .st_uid = attributes->uid,
        .st_gid = attributes->gid,
        .st_rdev = attributes->rdev,
        .st_size = attributes->size,
        .st_blksize = PAGE_BYTES,
        .st_blocks = attributes->blocks,
        .st_atim = attributes->atime,
        .st_mtim = attributes->mtime,
        .st_ctim = attributes->ctime,
    };
}
