/* /proc: the sandbox's own processes, mounts and limits, and nothing of the host's. */
#pragma once

struct inode;
struct kernel;

/* Makes the filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int procfs_new(struct kernel *kernel, struct inode **root);
