/*
 * A host tree that the guest may change without the host seeing it. The changes form a tree in memory, over the host's.
 * They vanish with the sandbox, or are held: then the tree is filled from the sealed layers as it is used, and each
 * change goes to the open layer's journal as it is made (store/journal.h).
 *
 * What the kernel itself creates, with a NULL task, replaces any host entry of that name and is no change of the
 * guest's. It gives -EEXIST only where a held change has the name.
 */
#pragma once

#include "gofer/protocol/launcher.h"
#include "sentry/fs/host/cache.h"

/* Makes the filesystem for one of the policy's mounts. One that is no host tree starts empty. */
int overlay_new(struct host_cache *cache, uint32_t mount_index, struct inode **root);

/* Makes and frees kernel->holder, which all held overlays share. It outlives them. */
int holder_init(struct host_cache *cache);
void holder_destroy(struct kernel *kernel);
/* Call before the overlays are unmounted. */
void holder_let_go(struct kernel *kernel);

/*
 * Has the launcher seal the open layer if it sees fit, and takes its new view. No guest's call is served meanwhile.
 * Returns 0, or the launcher's reason why `command` must not start.
 */
int holder_take_turn(struct kernel *kernel, enum view_occasion occasion, uint32_t command);
