/* A filesystem in the sentry's memory, such as /tmp and /dev/shm. */
#pragma once

#include "sentry/vfs/inode.h"

struct tmpfs_options {
    uint64_t size_limit; /* in bytes; 0 leaves only the sandbox's memory limit */
    uint32_t mode;       /* the permissions of its root */
    uint32_t uid;
    uint32_t gid;
};

/* Makes an empty filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int tmpfs_new(struct kernel *kernel, const struct tmpfs_options *options, struct inode **root);
/* Applies mount options such as "size=64m,mode=1777,uid=0,gid=0" to `options`. 0 or -EINVAL. */
int tmpfs_parse_options(const char *text, struct tmpfs_options *options);
