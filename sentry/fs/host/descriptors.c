/*
 * Read-only descriptors of host files. They outlive their use for a while, since programs open the same libraries and
 * headers again and again.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"

#define IDLE_DESCRIPTORS_MAX 160

static void leave_idle_list(struct host_node *node)
{
    node->tree->cache->idle_count -= list_is_linked(&node->idle_descriptor);
    list_remove(&node->idle_descriptor);
}

void host_node_drop_descriptor(struct host_node *node)
{
    leave_idle_list(node);
    close_variable(&node->fd);
}

struct closing {
    struct offload_job job;
    int fd;
};

static long run_close(struct offload_job *job)
{
    return close(container_of(job, struct closing, job)->fd);
}

static void free_closing(struct offload_job *job)
{
    mem_free(container_of(job, struct closing, job));
}

/* A FUSE program is asked about each close, and the task that causes this one may never have used it. */
static void evict_descriptor(struct host_node *node)
{
    struct closing *closing = node->is_remote ? NEW(struct closing) : NULL;

    if (closing) {
        *closing = (struct closing){ { run_close, free_closing }, node->fd };
        if (offload_start(node->tree->cache->kernel->offload, &closing->job))
            node->fd = -1;
        else
            mem_free(closing);
    }
    host_node_drop_descriptor(node);
}

static void enter_idle_list(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;

    /* The gofer must look at such a file again, since the user may have put a secret in it. */
    if (node->attributes.screening && node->tree->mount->live) {
        host_node_drop_descriptor(node);
        return;
    }
    list_append(&cache->idle_descriptors, &node->idle_descriptor);
    if (++cache->idle_count > IDLE_DESCRIPTORS_MAX)
        evict_descriptor(list_first(&cache->idle_descriptors, struct host_node, idle_descriptor));
}

/* Takes the attributes of an opened file. If the host has replaced it, a node that nobody has open follows. */
static int adopt(struct host_node *node, const struct file_attributes *attributes, bool is_copy)
{
    if (attributes->inode != node->attributes.inode) {
        if (node->opens || (node->inode && node->inode->writers > 0)) {
            host_node_detach(node);
            return -ESTALE;
        }
        host_node_drop_descriptor(node);
    }
    host_node_set_attributes(node, attributes);
    node->is_copy = is_copy;
    node->checked_at = attempt_now(node->tree->cache->kernel);
    return 0;
}

static int read_opened(struct gofer_reply *reply, size_t index, struct file_attributes *attributes)
{
    read_fixed(&reply->fields, attributes, sizeof *attributes);
    return reply->fields.failed ? -EIO : gofer_reply_take_fd(reply, index);
}

static int ask_for_descriptor(struct host_node *node, int access, struct file_attributes *attributes)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;
    struct wire_writer *request = host_request(node, NULL, FILE_OPEN, &result);

    if (!request)
        return result;
    write_u32(request, (uint32_t)access);
    result = host_call(node, &reply);
    return result < 0 ? result : read_opened(&reply, 0, attributes);
}

int host_node_open_private(struct host_node *node, int access)
{
    struct file_attributes attributes;
    AUTO_CLOSE int fd = ask_for_descriptor(node, access, &attributes);
    bool is_copy = fd == -FILE_ERROR_COPY;

    if (is_copy)
        fd = host_node_fetch_copy(node, &attributes);
    if (fd == -ENOENT || file_error_hides(fd)) {
        node->checked_at = 0;
        return -ENOENT;
    }
    int result = fd < 0 ? fd : adopt(node, &attributes, is_copy);
    return result < 0 ? result : take_fd(&fd);
}

void host_node_offer_descriptor(struct host_node *node, int fd, const struct file_attributes *attributes,
                                int64_t asked_at)
{
    AUTO_CLOSE int offered = fd;
    bool is_news = node->checked_at <= asked_at;

    if (node->fd >= 0 || !node->is_attached || attributes->inode != node->attributes.inode ||
        (!is_news && !is_same_host_version(&node->attributes, attributes)))
        return;
    if (is_news) {
        host_node_set_attributes(node, attributes);
        node->checked_at = asked_at;
    }
    node->is_copy = false;
    node->fd = take_fd(&offered);
    enter_idle_list(node);
}

int host_node_open(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;

    host_open_ahead(node);
    if (node->fd < 0) {
        int fd = host_node_open_private(node, O_RDONLY);
        if (fd < 0)
            return fd;
        node->fd = fd;
    }
    if (!node->opened_as && node->is_attached)
        node->parent->directory->opened_children++;
    node->opened_as = ++cache->open_count;
    node->opens++;
    leave_idle_list(node);
    return 0;
}

void host_node_close(struct host_node *node)
{
    if (--node->opens == 0)
        enter_idle_list(node);
}
