/* The devpts filesystem: one folder that holds ptmx and a node for each terminal. */
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/tty/devices.h"
#include "sentry/tty/state.h"

#define TTY_GROUP 5
#define MULTIPLEXER_INO 2
#define FIRST_SLAVE_INO 3

struct devpts_root {
    struct inode inode;
    struct inode *multiplexer;
};

static const struct inode_ops node_ops = { .change = inode_change_in_memory };

static struct inode *node_new(struct superblock *superblock, uint32_t mode, uint64_t ino, uint64_t device)
{
    struct inode *node = NEW(struct inode);
    if (!node)
        return NULL;
    inode_init(node, &node_ops, superblock, S_IFCHR | mode, 0, 0);
    node->attributes.ino = ino;
    node->attributes.rdev = device;
    return node;
}

struct inode *devpts_new_node(struct inode *root, int index, uint32_t uid)
{
    struct inode *node = node_new(root->superblock, 0620, FIRST_SLAVE_INO + index, makedev(TTY_SLAVE_MAJOR, index));
    if (node) {
        node->attributes.uid = uid;
        node->attributes.gid = TTY_GROUP;
    }
    return node;
}

static struct inode *find_node(struct inode *root, const char *name)
{
    if (strcmp(name, "ptmx") == 0)
        return container_of(root, struct devpts_root, inode)->multiplexer;
    if (name[strspn(name, "0123456789")] != '\0' || (name[0] == '0' && name[1] != '\0'))
        return NULL;
    const struct tty *tty = tty_find(root->superblock->kernel, strtoul(name, NULL, 10));
    return tty ? tty->node : NULL;
}

static int root_lookup(struct task *task, struct inode *root, const char *name, struct inode **result)
{
    struct inode *node = find_node(root, name);
    if (!node)
        return -ENOENT;
    *result = inode_get(node);
    return 0;
}

static int root_list(struct task *task, struct inode *root, struct listing *listing)
{
    int result = listing_add(listing, "ptmx", MULTIPLEXER_INO, S_IFCHR);

    for (int index = 0; index < TTY_COUNT_MAX && result == 0; index++) {
        char name[sizeof("-2147483648")];
        if (!tty_find(root->superblock->kernel, index))
            continue;
        snprintf(name, sizeof(name), "%d", index);
        result = listing_add(listing, name, FIRST_SLAVE_INO + index, S_IFCHR);
    }
    return result;
}

static void root_destroy(struct inode *inode)
{
    inode_put(container_of(inode, struct devpts_root, inode)->multiplexer);
}

static const struct inode_ops root_ops = {
    .lookup = root_lookup,
    .list = root_list,
    .change = inode_change_in_memory,
    .destroy = root_destroy,
};

static const struct superblock_ops devpts_ops = { 0 };

struct inode *devpts_new(struct kernel *kernel)
{
    AUTO_FREE struct devpts_root *root = NEW(struct devpts_root);
    struct superblock *superblock = root ? NEW(struct superblock) : NULL;
    if (!superblock)
        return NULL;

    superblock_init(superblock, &devpts_ops, kernel, "devpts", DEVPTS_SUPER_MAGIC);
    root->multiplexer =
        node_new(superblock, 0666, MULTIPLEXER_INO, makedev(TTY_AUXILIARY_MAJOR, TTY_MULTIPLEXER_MINOR));
    if (root->multiplexer) {
        inode_init(&root->inode, &root_ops, superblock, S_IFDIR | 0755, 0, 0);
        root->inode.attributes.ino = 1;
    }
    superblock_put(superblock);
    return root->multiplexer ? &TAKE(root)->inode : NULL;
}

int devpts_root(struct kernel *kernel, struct inode **root)
{
    *root = inode_get(kernel->ttys->root);
    return 0;
}
