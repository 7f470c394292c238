/*
 * tmpfs as a whole: its nodes, their attributes, its totals and its mount options.
 */
#include "sentry/fs/tmpfs/tmpfs.h"

#include <ctype.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sentry/fs/tmpfs/node.h"
#include "sentry/limits/machine.h"

#define EMPTY_FOLDER_SIZE 40

static long node_read_link(struct task *task, struct inode *inode, char *buffer, size_t size)
{
    size_t length = MIN(size, (size_t)inode->attributes.size);

    memcpy(buffer, tmpfs_node_of(inode)->target, length);
    return length;
}

static int node_refresh(struct task *task, struct inode *inode)
{
    const struct tmpfs_node *node = tmpfs_node_of(inode);

    if (inode_is_regular(inode) && (node->file.charge_is_stale || node->file.is_mapped))
        tmpfs_recount(inode);
    return 0;
}

static int64_t node_vouch(struct inode *inode, const char *name)
{
    return inode_is_regular(inode) && tmpfs_node_of(inode)->file.is_mapped ? 0 : NO_DEADLINE;
}

static int node_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    int status = change->mask & CHANGE_SIZE ? tmpfs_truncate(inode, change->size) : 0;

    return status < 0 ? status : inode_change_in_memory(task, inode, change);
}

static long node_get_xattr(struct task *task, struct inode *inode, const char *name, void *value, size_t size)
{
    return xattr_set_get(&tmpfs_node_of(inode)->xattrs, name, value, size);
}

static long node_list_xattrs(struct task *task, struct inode *inode, char *names, size_t size)
{
    return xattr_set_list(&tmpfs_node_of(inode)->xattrs, names, size);
}

static int stamp_if_done(struct inode *inode, int status)
{
    if (status == 0)
        inode->attributes.ctime = inode_now();
    return status;
}

static int node_set_xattr(struct task *task, struct inode *inode, const char *name, const void *value, size_t size,
                          int flags)
{
    return stamp_if_done(inode, xattr_set_store(&tmpfs_node_of(inode)->xattrs, name, value, size, flags));
}

static int node_remove_xattr(struct task *task, struct inode *inode, const char *name)
{
    return stamp_if_done(inode, xattr_set_remove(&tmpfs_node_of(inode)->xattrs, name));
}

static void node_destroy(struct inode *inode)
{
    struct tmpfs_node *node = tmpfs_node_of(inode);
    struct tmpfs *tmpfs = tmpfs_of(inode);

    if (inode_is_directory(inode)) {
        tmpfs_folder_clear(inode);
    } else if (inode_is_link(inode)) {
        mem_free(node->target);
    } else if (inode_is_regular(inode)) {
        tmpfs->used_bytes -= node->file.charged_bytes;
        memory_file_destroy(&node->file.content);
    }
    xattr_set_clear(&node->xattrs);
    tmpfs->node_count--;
}

static const struct inode_ops node_ops = {
    .lookup = tmpfs_lookup,
    .vouch = node_vouch,
    .list = tmpfs_list,
    .create = tmpfs_create,
    .link = tmpfs_link,
    .remove = tmpfs_remove,
    .rename = tmpfs_rename,
    .open = tmpfs_open,
    .read_link = node_read_link,
    .refresh = node_refresh,
    .change = node_change,
    .get_xattr = node_get_xattr,
    .list_xattrs = node_list_xattrs,
    .set_xattr = node_set_xattr,
    .remove_xattr = node_remove_xattr,
    .destroy = node_destroy,
};

struct inode *tmpfs_node_new(struct tmpfs *tmpfs, const struct new_node *wanted)
{
    struct tmpfs_node *node = NEW(struct tmpfs_node);

    if (!node || (S_ISLNK(wanted->mode) && !(node->target = mem_strdup(wanted->target)))) {
        mem_free(node);
        return NULL;
    }

    struct inode *inode = &node->inode;
    inode_init(inode, &node_ops, &tmpfs->superblock, wanted->mode, wanted->uid, wanted->gid);
    if (inode_is_directory(inode))
        inode->attributes.size = EMPTY_FOLDER_SIZE;
    else if (inode_is_link(inode))
        inode->attributes.size = strlen(node->target);
    else if (inode_is_regular(inode))
        memory_file_init(&node->file.content, tmpfs->superblock.kernel);
    else
        inode->attributes.rdev = wanted->rdev;
    tmpfs->node_count++;
    return inode;
}

static int tmpfs_usage(struct task *task, struct inode *inode, struct filesystem_usage *result)
{
    const struct tmpfs *tmpfs = tmpfs_of(inode);
    uint64_t memory = machine_memory(tmpfs->superblock.kernel).total;
    uint64_t size = tmpfs->size_limit ? tmpfs->size_limit : memory;

    result->blocks = size / PAGE_BYTES;
    result->free_blocks = (size - MIN(tmpfs->used_bytes, size)) / PAGE_BYTES;
    result->files = MAX(memory / KIB, tmpfs->node_count);
    result->free_files = result->files - tmpfs->node_count;
    return 0;
}

static const struct superblock_ops tmpfs_ops = { .usage = tmpfs_usage };

int tmpfs_new(struct kernel *kernel, const struct tmpfs_options *options, struct inode **root)
{
    struct new_node folder = { .mode = S_IFDIR | (options->mode & ALLPERMS), .uid = options->uid, .gid = options->gid };
    struct tmpfs *tmpfs = NEW(struct tmpfs);

    if (!tmpfs)
        return -ENOMEM;
    superblock_init(&tmpfs->superblock, &tmpfs_ops, kernel, "tmpfs", TMPFS_MAGIC);
    tmpfs->size_limit = ALIGN_UP(MIN(options->size_limit, (uint64_t)INT64_MAX), PAGE_BYTES);
    *root = tmpfs_node_new(tmpfs, &folder);
    superblock_put(&tmpfs->superblock);
    return *root ? 0 : -ENOMEM;
}

/* Reads `name` and a number with an optional unit, if that is the whole of `option`. */
static bool parse_option(const char *option, const char *name, int base, uint64_t maximum, uint64_t *result)
{
    static const char units[] = "kmgt";
    const char *digits = option + strlen(name);
    char *end;

    if (strncmp(option, name, strlen(name)) != 0 || !isdigit((unsigned char)*digits))
        return false;

    uint64_t value = strtoull(digits, &end, base);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end[unit ? 1 : 0] != '\0' || value > maximum >> shift)
        return false;
    *result = value << shift;
    return true;
}

int tmpfs_parse_options(const char *text, struct tmpfs_options *options)
{
    AUTO_FREE char *copy = mem_strdup(text);
    char *rest = NULL;
    uint64_t value;

    if (!copy)
        return -ENOMEM;
    for (char *option = strtok_r(copy, ",", &rest); option; option = strtok_r(NULL, ",", &rest)) {
        if (parse_option(option, "size=", 10, INT64_MAX, &value))
            options->size_limit = value;
        else if (parse_option(option, "mode=", 8, ALLPERMS, &value))
            options->mode = value;
        else if (parse_option(option, "uid=", 10, UINT32_MAX - 1, &value))
            options->uid = value;
        else if (parse_option(option, "gid=", 10, UINT32_MAX - 1, &value))
            options->gid = value;
        else
            return -EINVAL;
    }
    return 0;
}
