/* /sys: enough for runtimes and tools to count processors, and to learn the sandbox's limits as cgroup files. */
#pragma once

struct inode;
struct kernel;

/* Where, beneath the root of /sys, the second filesystem belongs. Runtimes look for it in the mount table. */
#define SYS_CGROUP_FOLDER "fs/cgroup"

/* Each makes a filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int sysfs_new(struct kernel *kernel, struct inode **root);
int cgroupfs_new(struct kernel *kernel, struct inode **root);
