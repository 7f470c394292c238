/*
 * A host tree that the guest may change without the host seeing it. The changes form a tree in memory, over the host's.
 * They vanish with the sandbox, or are also written to a store as they are made (store/journal.h).
 *
 * What the kernel itself creates, with a NULL task, replaces any host entry of that name and is no change of the
 * guest's. It gives -EEXIST only where a held change has the name.
 */
#pragma once

#include "sentry/fs/host/cache.h"

/* Makes the filesystem for one of the policy's mounts, with the changes that it already holds. */
int overlay_new(struct host_cache *cache, uint32_t mount_index, struct inode **root);
