/* /proc: the sandbox's own processes, mounts and limits, and nothing of the host's. */
#pragma once

struct inode;
struct kernel;
struct process;

/* Makes the filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int procfs_new(struct kernel *kernel, struct inode **root);

/* The process, borrowed, whose /proc/PID this is. 0, -ESRCH if it has gone, or -EBADF for any other inode. */
int procfs_folder_process(struct inode *inode, struct process **process);
