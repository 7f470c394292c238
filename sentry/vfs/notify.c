/*
 * Watches: each joins an inode, which it keeps, to an inotify instance, and passes on the events that it asks for.
 */
#include "sentry/vfs/notify.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/inotify.h"
#include "sentry/vfs/state.h"

#define KEPT_BITS (IN_ALL_EVENTS | IN_ONESHOT | IN_EXCL_UNLINK)

struct watch {
    struct hash_node in_instance;
    struct list on_inode;
    struct inotify *inotify;
    struct inode *inode;
    int number;
    uint32_t mask;
};

struct inode_watches {
    struct list watches;
};

static void watch_destroy(struct watch *watch)
{
    AUTO_INODE struct inode *inode = watch->inode;

    hash_remove(&watch->inotify->watches, &watch->in_instance);
    list_remove(&watch->on_inode);
    mem_free(watch);
    vfs_of(inode)->inotify_watches--;
    if (!list_is_empty(&inode->watches->watches))
        return;
    mem_free(TAKE(inode->watches));
    if (inode->ops->set_watched)
        inode->ops->set_watched(inode, false);
}

static void watch_end(struct watch *watch)
{
    inotify_post(watch->inotify, watch->number, IN_IGNORED, 0, NULL);
    watch_destroy(watch);
}

static struct watch *first_watch(const struct inode *inode)
{
    return inode->watches ? list_first(&inode->watches->watches, struct watch, on_inode) : NULL;
}

static struct watch *next_watch(const struct watch *watch)
{
    return list_next(&watch->inode->watches->watches, watch, struct watch, on_inode);
}

static int watch_new(struct inotify *inotify, struct inode *inode, uint32_t mask)
{
    struct vfs *vfs = vfs_of(inode);
    bool is_first = !inode->watches;

    if (vfs->inotify_watches >= INOTIFY_MAX_WATCHES || inotify->last_watch == INT_MAX)
        return -ENOSPC;

    struct watch *watch = NEW(struct watch);
    if (!watch || (is_first && !(inode->watches = NEW(struct inode_watches)))) {
        mem_free(watch);
        return -ENOMEM;
    }
    int number = ++inotify->last_watch;
    *watch = (struct watch){ .inotify = inotify, .inode = inode_get(inode), .number = number, .mask = mask };
    hash_insert(&inotify->watches, &watch->in_instance, hash_integer(number));
    list_append(&inode->watches->watches, &watch->on_inode);
    vfs->inotify_watches++;
    if (is_first && inode->ops->set_watched)
        inode->ops->set_watched(inode, true);
    return number;
}

int watch_add(struct inotify *inotify, struct inode *inode, uint32_t mask)
{
    struct watch *watch = first_watch(inode);

    while (watch && watch->inotify != inotify)
        watch = next_watch(watch);
    if (!watch)
        return watch_new(inotify, inode, mask & KEPT_BITS);
    if (mask & IN_MASK_CREATE)
        return -EEXIST;
    watch->mask = (mask & IN_MASK_ADD ? watch->mask : 0) | (mask & KEPT_BITS);
    return watch->number;
}

int watch_remove(struct inotify *inotify, int number)
{
    hash_for_each_match(watch, &inotify->watches, hash_integer(number), struct watch, in_instance) {
        if (watch->number == number) {
            watch_end(watch);
            return 0;
        }
    }
    return -EINVAL;
}

void watch_remove_all(struct inotify *inotify)
{
    hash_for_each(watch, &inotify->watches, struct watch, in_instance)
        watch_destroy(watch);
    hash_destroy(&inotify->watches);
}

void watch_describe_all(const struct inotify *inotify, struct buffer *text)
{
    hash_for_each(watch, &inotify->watches, struct watch, in_instance) {
        const struct attributes *attributes = &watch->inode->attributes;

        buffer_format(text, "inotify wd:%x ino:%" PRIx64 " sdev:%" PRIx64 " mask:%x ignored_mask:0\n", watch->number,
                      attributes->ino, attributes->dev, watch->mask);
    }
}

static void deliver(struct inode *inode, uint32_t mask, const char *name, uint32_t cookie, bool is_unlinked)
{
    for (struct watch *watch = first_watch(inode), *next; watch; watch = next) {
        next = next_watch(watch);
        if (!(watch->mask & mask & IN_ALL_EVENTS) || (is_unlinked && (watch->mask & IN_EXCL_UNLINK)))
            continue;
        inotify_post(watch->inotify, watch->number, mask, cookie, name);
        if (watch->mask & IN_ONESHOT)
            watch_end(watch);
    }
}

void notify_inode(struct inode *inode, uint32_t mask, const char *name, uint32_t cookie)
{
    deliver(inode, mask, name, cookie, false);
}

bool notify_is_watched(const struct path *path)
{
    const struct dentry *dentry = path->dentry;

    return dentry->inode->watches || (dentry->parent && dentry->parent->inode && dentry->parent->inode->watches);
}

void notify_path(const struct path *path, uint32_t mask)
{
    const struct dentry *dentry = path->dentry;
    struct inode *parent = dentry->parent ? dentry->parent->inode : NULL;

    if (!notify_is_watched(path))
        return;
    if (inode_is_directory(dentry->inode))
        mask |= IN_ISDIR;
    if (parent)
        deliver(parent, mask, dentry->name, 0, dentry_is_deleted(dentry));
    deliver(dentry->inode, mask, NULL, 0, dentry_is_deleted(dentry));
}

void notify_deleted(struct inode *inode)
{
    AUTO_INODE struct inode *held = inode_get(inode);
    struct watch *watch;

    notify_inode(held, IN_DELETE_SELF, NULL, 0);
    while ((watch = first_watch(held)))
        watch_end(watch);
}

uint32_t notify_new_cookie(struct kernel *kernel)
{
    struct vfs *vfs = kernel->vfs;

    if (++vfs->last_cookie == 0)
        vfs->last_cookie++;
    return vfs->last_cookie;
}
