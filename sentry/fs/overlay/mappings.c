/* What guests map of a file's content, and how their shared mappings follow it from one place to the next. */
#include <fcntl.h>

#include "base/host.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/mm/shared_files.h"

/* The caches may drop the node of a host file that is mapped, and its next node must have the same id. */
uint64_t content_id(struct overlay_node *node)
{
    struct content *content = node->content;

    if (!content->id && content->place == CONTENT_ON_HOST && node->host) {
        const uint64_t parts[] = { node->inode.superblock->dev, node->host->attributes.inode };
        content->id = hash_bytes(parts, sizeof parts, 0);
    }
    if (!content->id)
        content->id = kernel_unique_id(node->inode.superblock->kernel);
    return content->id;
}

bool content_may_be_mapped(struct overlay_node *node)
{
    return (node->content->id || (node->content->place == CONTENT_ON_HOST && node->host)) &&
           shared_files_may_be_mapped(node->inode.superblock->kernel, content_id(node));
}

static int map_source_to_write(struct overlay_node *node)
{
    int fd = content_writable_fd(node);
    int other = fd < 0 ? fd : content_readable_fd(node, true);
    int result = other < 0 ? other : reserve_watch_mapping(&disk_of(node)->reserve, content_id(node), fd, other);

    node->content->is_mapped |= result == 0 && node->content->place == CONTENT_IN_STORE;
    return result ?: fd;
}

int content_map_source(struct overlay_node *node, bool writable)
{
    if (node->content->place != CONTENT_IN_MEMORY)
        return writable ? map_source_to_write(node) : content_readable_fd(node, true);
    node->content->stays_in_memory = true;
    return memory_file_map_source(&node->content->memory, writable);
}

static int open_read_only(struct overlay_node *node)
{
    const struct content *content = node->content;

    /* A layer's file that has been removed since is no damage. */
    if (content->place == CONTENT_IN_STORE && content->read_only_fd < 0)
        return layer_open_file(holder_of(node), content->blob.layer, content->blob.number, O_RDONLY);
    if ((content->place == CONTENT_ON_HOST && !node->host) || content_open(node) < 0)
        return -ENOENT;
    int fd = fcntl(content_map_source(node, false), F_DUPFD_CLOEXEC, 0);
    content_close(node);
    return fd;
}

int content_open_if_mapped(struct overlay_node *node)
{
    return content_may_be_mapped(node) ? open_read_only(node) : -1;
}

void content_move_mappings(struct task *task, struct overlay_node *node, int old_fd)
{
    struct stat old, new;

    if (old_fd < 0)
        return;
    AUTO_CLOSE int new_fd = open_read_only(node);
    /* Sealing only renames a file. */
    if (host_fstat(old_fd, &old) == 0 && host_fstat(new_fd, &new) == 0 && old.st_dev == new.st_dev &&
        old.st_ino == new.st_ino)
        return;
    shared_files_move(node->inode.superblock->kernel, task, content_id(node), old_fd, new_fd);
}
