/* Shows a host node to the guest: its ids, its device, its extended attributes and its filesystem's space. */
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"

struct host_device {
    uint64_t on_host, in_guest;
};

static void replace_id(uint32_t *id, uint32_t from, uint32_t to)
{
    if (*id == from)
        *id = to;
}

void host_ids_to_guest(const struct host_tree *tree, uint32_t *uid, uint32_t *gid)
{
    const struct policy_identity *identity = &tree->cache->kernel->policy->identity;

    if (tree->mount->origin == POLICY_ORIGIN_SYSTEM)
        return;
    replace_id(uid, identity->host_uid, identity->uid);
    replace_id(gid, identity->host_gid, identity->gid);
}

void host_ids_to_host(const struct host_tree *tree, uint32_t *uid, uint32_t *gid)
{
    const struct policy_identity *identity = &tree->cache->kernel->policy->identity;

    if (tree->mount->origin == POLICY_ORIGIN_SYSTEM)
        return;
    replace_id(uid, identity->uid, identity->host_uid);
    replace_id(gid, identity->gid, identity->host_gid);
}

/* Files keep the host's inode numbers, so each host device beneath a mount needs a number of its own. */
static uint64_t guest_device(struct host_tree *tree, uint64_t on_host)
{
    if (on_host == tree->root->attributes.device || !tree->root->revision)
        return tree->superblock->dev;
    for (size_t i = 0; i < tree->device_count; i++) {
        if (tree->devices[i].on_host == on_host)
            return tree->devices[i].in_guest;
    }
    struct host_device device = { on_host, vfs_new_device_number(tree->cache->kernel) };
    if (MAKE_ROOM(tree->devices, tree->device_count))
        tree->devices[tree->device_count++] = device;
    return device.in_guest;
}

void host_node_present(const struct host_node *node, struct attributes *attributes)
{
    const struct file_attributes *host = &node->attributes;

    *attributes = (struct attributes){
        .dev = guest_device(node->tree, host->device),
        .ino = host->inode,
        .rdev = host->special_device,
        .mode = host->mode,
        .nlink = host->links,
        .uid = host->uid,
        .gid = host->gid,
        .size = (int64_t)host->size,
        .blocks = host->blocks,
        .atime = ns_to_timespec(host->atime),
        .mtime = ns_to_timespec(host->mtime),
        .ctime = ns_to_timespec(host->ctime),
    };
}

void host_node_format_path(const struct host_node *node, struct buffer *path)
{
    size_t length = 0;

    for (const struct host_node *step = node; step->parent; step = step->parent)
        length += strlen(step->name) + (step != node);
    char *start = buffer_extend(path, length);
    for (const struct host_node *step = node; start && step->parent; step = step->parent) {
        if (step != node)
            start[--length] = '/';
        size_t name_length = strlen(step->name);
        length -= name_length;
        memcpy(start + length, step->name, name_length);
    }
}

void host_node_format_guest_path(const struct host_node *node, struct buffer *path)
{
    const char *top = node->tree->mount->guest_path;

    buffer_format(path, "%s%s", top[1] ? top : "", node->parent ? "/" : "");
    host_node_format_path(node, path);
}

long host_copy_link(const char *text, char *buffer, size_t size)
{
    size_t length = strnlen(text, size);

    memcpy(buffer, text, length);
    return (long)length;
}

/* Finishes a request whose reply is bytes, with the conventions of getxattr. */
static long call_for_bytes(struct host_node *node, void *to, size_t capacity)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result = host_call(node, &reply);
    size_t size;

    if (result < 0)
        return result <= -FILE_ERROR_HIDDEN ? -ENOENT : result;
    const void *bytes = read_bytes(&reply.fields, &size);
    if (capacity && size > capacity)
        return -ERANGE;
    if (capacity)
        memcpy(to, bytes, size);
    return (long)size;
}

static bool may_have_xattrs(const struct host_node *node)
{
    return S_ISREG(node->attributes.mode) || S_ISDIR(node->attributes.mode);
}

long host_node_get_xattr(struct host_node *node, const char *name, void *value, size_t size)
{
    int result;

    /* `ls -l` asks every file for its label and access list. The gofer passes neither. */
    if (!may_have_xattrs(node) || strncmp(name, FILE_XATTR_PREFIX, strlen(FILE_XATTR_PREFIX)) != 0)
        return -ENODATA;
    struct wire_writer *request = host_request(node, NULL, FILE_GET_XATTR, &result);
    if (!request)
        return result;
    write_string(request, name);
    return call_for_bytes(node, value, size);
}

long host_node_list_xattrs(struct host_node *node, char *names, size_t size)
{
    int result;

    if (!may_have_xattrs(node))
        return 0;
    return host_request(node, NULL, FILE_LIST_XATTR, &result) ? call_for_bytes(node, names, size) : result;
}

static int own_usage(struct host_tree *tree, struct filesystem_usage *usage)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    struct file_space space;
    int result;

    if (!host_slot_request(tree->root, FILE_STATFS, &result) || (result = host_call(tree->root, &reply)) < 0)
        return result;
    read_fixed(&reply.fields, &space, sizeof space);
    *usage = (struct filesystem_usage){
        .blocks = space.blocks * space.block_size / PAGE_BYTES,
        .free_blocks = space.available_blocks * space.block_size / PAGE_BYTES,
        .files = space.files,
        .free_files = space.free_files,
    };
    return 0;
}

int host_tree_usage(struct host_tree *tree, struct filesystem_usage *usage)
{
    struct disk *disk = &tree->cache->disk;
    bool writes_elsewhere = tree->mount->writes == POLICY_WRITES_HELD || tree->mount->writes == POLICY_WRITES_VANISH;
    int result = writes_elsewhere && reserve_usage(&disk->reserve, usage) == 0 ? 0 : own_usage(tree, usage);

    if (result == 0)
        usage->free_blocks = MIN(usage->free_blocks, disk_room(disk) / PAGE_BYTES);
    return result;
}
