/* The inodes of a generated filesystem: made on look-up from its tables, and holding nothing but their numbers. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "sentry/fs/synthetic/synthetic.h"
#include "sentry/vfs/vfs.h"

#define ROOT_INO 1

struct synthetic_filesystem {
    struct superblock superblock;
    const struct synthetic_type *type;
};

struct synthetic_listing {
    const struct synthetic_node *folder;
    struct listing *listing;
    int error;
};

static const struct inode_ops plain_ops, magic_link_ops;

static struct synthetic_filesystem *filesystem_of(struct superblock *superblock)
{
    return container_of(superblock, struct synthetic_filesystem, superblock);
}

/* The same for a name whenever it is asked for, though its inode may have been dropped in between. */
static uint64_t child_ino(const struct synthetic_node *folder, const char *name)
{
    return (hash_bytes(name, strlen(name), folder->inode.attributes.ino) >> 16) + ROOT_INO + 1;
}

static struct synthetic_node *node_new(struct superblock *superblock, const struct synthetic_entry *entry, uint64_t ino)
{
    struct synthetic_node *node = NEW(struct synthetic_node);
    if (!node)
        return NULL;
    inode_init(&node->inode, entry->follow ? &magic_link_ops : &plain_ops, superblock, entry->mode, 0, 0);
    node->inode.attributes.ino = ino;
    /* A count of 1 tells tree walkers not to infer the number of subfolders from it. */
    node->inode.attributes.nlink = 1;
    node->kernel = superblock->kernel;
    node->entry = entry;
    return node;
}

static int node_refresh(struct task *task, struct inode *inode)
{
    const struct synthetic_type *type = filesystem_of(inode->superblock)->type;
    if (type->refresh)
        type->refresh(synthetic_node_of(inode));
    return 0;
}

static const struct synthetic_entry *find_in(const struct synthetic_entry *entries, const char *name)
{
    for (; entries && entries->name; entries++) {
        if (strcmp(entries->name, name) == 0)
            return entries;
    }
    return NULL;
}

/* The number that `digits` spell in their one canonical way, or -1. */
static int parse_number(const char *digits)
{
    int64_t number = 0;

    if (digits[0] == '\0' || (digits[0] == '0' && digits[1] != '\0'))
        return -1;
    for (; *digits; digits++) {
        number = number * 10 + (*digits - '0');
        if (*digits < '0' || *digits > '9' || number > INT_MAX)
            return -1;
    }
    return (int)number;
}

/* The number of the folder's family member of this name, or -1. */
static int find_member(const struct synthetic_node *folder, const char *name)
{
    const struct synthetic_family *family = folder->entry->family;

    if (!family)
        return -1;
    if (family->name) {
        for (int number = 0; family->name(number); number++) {
            if (strcmp(family->name(number), name) == 0)
                return number;
        }
        return -1;
    }
    size_t prefix = strlen(family->member->name);
    int number = strncmp(name, family->member->name, prefix) == 0 ? parse_number(name + prefix) : -1;
    return number >= 0 && family->has(folder, number) ? number : -1;
}

static int node_lookup(struct task *task, struct inode *directory, const char *name, struct inode **result)
{
    const struct synthetic_node *folder = synthetic_node_of(directory);
    const struct synthetic_entry *entry = find_in(folder->entry->children, name);

    if (!entry)
        entry = find_in(folder->entry->shared_children, name);
    int number = entry ? -1 : find_member(folder, name);
    if (!entry && number < 0)
        return -ENOENT;
    struct synthetic_node *node =
        node_new(directory->superblock, entry ? entry : folder->entry->family->member, child_ino(folder, name));
    if (!node)
        return -ENOMEM;
    memcpy(node->keys, folder->keys, sizeof(node->keys));
    if (!entry)
        node->keys[folder->entry->family->key] = number;
    *result = &node->inode;
    return node_refresh(task, &node->inode);
}

static bool node_still_valid(struct task *task, struct inode *directory, const char *name, struct inode *child)
{
    const struct synthetic_node *folder = synthetic_node_of(directory);
    const struct synthetic_family *family = folder->entry->family;

    if (!family || (child && synthetic_node_of(child)->entry != family->member))
        return true;
    return (find_member(folder, name) >= 0) == (child != NULL);
}

static void add_name(struct synthetic_listing *listing, const char *name, uint32_t mode)
{
    if (!listing->error)
        listing->error = listing_add(listing->listing, name, child_ino(listing->folder, name), mode);
}

void synthetic_list(struct synthetic_listing *listing, int number)
{
    const struct synthetic_entry *member = listing->folder->entry->family->member;
    char name[NAME_MAX + 1];

    snprintf(name, sizeof(name), "%s%d", member->name, number);
    add_name(listing, name, member->mode);
}

static void add_entries(struct synthetic_listing *listing, const struct synthetic_entry *entries)
{
    for (; entries && entries->name; entries++)
        add_name(listing, entries->name, entries->mode);
}

static int node_list(struct task *task, struct inode *directory, struct listing *names)
{
    const struct synthetic_node *folder = synthetic_node_of(directory);
    const struct synthetic_family *family = folder->entry->family;
    struct synthetic_listing listing = { .folder = folder, .listing = names };

    add_entries(&listing, folder->entry->children);
    add_entries(&listing, folder->entry->shared_children);
    if (family && family->name) {
        for (int number = 0; family->name(number); number++)
            add_name(&listing, family->name(number), family->member->mode);
    } else if (family) {
        family->list(folder, &listing);
    }
    return listing.error;
}

static int node_permit(struct task *task, struct inode *inode, int access)
{
    const struct synthetic_type *type = filesystem_of(inode->superblock)->type;
    const struct synthetic_node *node = synthetic_node_of(inode);

    if ((access & W_OK) && inode_is_regular(inode) && !node->entry->store && !node->entry->open)
        return -EACCES;
    node_refresh(task, inode);
    return type->permit ? type->permit(task, node, access) : inode_permit_by_mode(task, inode, access);
}

static long node_read_link(struct task *task, struct inode *inode, char *buffer, size_t size)
{
    AUTO_BUFFER struct buffer target = { 0 };

    int error = task ? node_permit(task, inode, 0) : -ENOENT;
    if (!error)
        error = synthetic_generate(task, synthetic_node_of(inode), &target);
    if (error)
        return error;
    size = MIN(size, target.size);
    memcpy(buffer, buffer_text(&target), size);
    return (long)size;
}

static int node_follow_link(struct task *task, struct inode *inode, struct path *result)
{
    const struct synthetic_node *node = synthetic_node_of(inode);

    int error = task ? node_permit(task, inode, 0) : -ENOENT;
    return error ? error : node->entry->follow(task, node, result);
}

/* Shells truncate what they are about to write, and that must work. */
static int node_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    return change->mask & (CHANGE_MODE | CHANGE_UID | CHANGE_GID) ? -EPERM : 0;
}

static const struct inode_ops plain_ops = {
    .lookup = node_lookup,
    .still_valid = node_still_valid,
    .list = node_list,
    .open = synthetic_open,
    .read_link = node_read_link,
    .refresh = node_refresh,
    .change = node_change,
    .permit = node_permit,
};

static const struct inode_ops magic_link_ops = {
    .read_link = node_read_link,
    .follow_link = node_follow_link,
    .refresh = node_refresh,
};

static const struct superblock_ops filesystem_ops = { 0 };

int synthetic_new(struct kernel *kernel, const struct synthetic_type *type, struct inode **root)
{
    struct synthetic_filesystem *filesystem = NEW(struct synthetic_filesystem);
    if (!filesystem)
        return -ENOMEM;
    filesystem->type = type;
    superblock_init(&filesystem->superblock, &filesystem_ops, kernel, type->name, type->magic);
    filesystem->superblock.has_fleeting_names = true;
    struct synthetic_node *node = node_new(&filesystem->superblock, type->root, ROOT_INO);
    superblock_put(&filesystem->superblock);
    if (!node)
        return -ENOMEM;
    *root = &node->inode;
    return 0;
}
