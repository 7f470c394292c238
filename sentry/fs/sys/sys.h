/* /sys: enough for runtimes and tools to count processors, and to learn the sandbox's limits as cgroup files. */
#pragma once

struct inode;
struct kernel;

/* Makes the filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int sysfs_new(struct kernel *kernel, struct inode **root);
