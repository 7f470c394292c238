/*
 * A host tree that writes through: each change is made on the host at once, by the file gofer, and file locks are
 * shared with the host.
 *
 * What the kernel itself creates, with a NULL task, is only a placeholder: it covers any host entry of that name, holds
 * nothing but other placeholders, and never reaches the host.
 */
#pragma once

#include "sentry/fs/host/cache.h"

/* Makes the filesystem for one of the policy's mounts. */
int volume_new(struct host_cache *cache, uint32_t mount_index, struct inode **root);

bool volume_owns(const struct inode *inode);
