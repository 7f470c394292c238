/*
 * Read-only descriptors of host files. They outlive their use for a while, since programs open the same libraries and
 * headers again and again. A guest that works through a directory gets the next files opened in the same round trip.
 */
#include <fcntl.h>

#include "base/host.h"
#include "sentry/fs/host/cache.h"

#define IDLE_DESCRIPTORS_MAX 160
/* How far along a directory to look for a regular file. */
#define SIBLING_SEARCH_MAX 64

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
        host_node_drop_descriptor(list_first(&cache->idle_descriptors, struct host_node, idle_descriptor));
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
    node->checked_at = monotonic_now();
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

static bool is_regular(const struct host_node *node)
{
    return !node->error && S_ISREG(node->attributes.mode);
}

static bool follows_an_opened_file(const struct host_node *node)
{
    const struct list *children = &node->parent->directory->children;
    const struct list *link = node->sibling.previous;

    for (int i = 0; link != children && i < SIBLING_SEARCH_MAX; i++, link = link->previous) {
        const struct host_node *sibling = container_of(link, const struct host_node, sibling);
        if (is_regular(sibling))
            return sibling->was_opened;
    }
    return true;
}

/* Whether the guest seems to be reading all of this file's directory, in the host's order or in another. */
static bool is_part_of_a_sweep(const struct host_node *node)
{
    const struct host_directory *directory = node->is_attached ? node->parent->directory : NULL;

    if (!directory || !directory->listed_at || node->was_opened)
        return false;
    return follows_an_opened_file(node) || directory->opened_children * 4 >= directory->child_count;
}

static size_t choose_batch(struct host_node *first, struct host_node **batch, size_t most)
{
    const struct list *children = &first->parent->directory->children;
    struct host_node *node = first;
    size_t count = 0;

    batch[count++] = first;
    for (int i = 0; count < most && i < SIBLING_SEARCH_MAX; i++) {
        if (!(node = list_next(children, node, struct host_node, sibling)))
            break;
        if (is_regular(node) && node->fd < 0 && !node->was_opened)
            batch[count++] = node;
    }
    return count;
}

/* Failures are left for a plain open to report. */
static void open_ahead(struct host_node *first, size_t most)
{
    struct host_node *batch[FILE_OPEN_BATCH_MAX];
    size_t count = choose_batch(first, batch, most);
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int error;
    struct wire_writer *request = host_slot_request(first->parent, FILE_OPEN_BATCH, &error);

    if (!request)
        return;
    write_u32(request, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        write_string(request, batch[i]->name);
    if (host_call(first->parent, &reply) < 0)
        return;

    size_t next_fd = 0;
    for (size_t i = 0; i < count; i++) {
        if (read_u32(&reply.fields) != 0)
            continue;
        struct file_attributes attributes;
        AUTO_CLOSE int fd = read_opened(&reply, next_fd++, &attributes);
        if (fd < 0 || adopt(batch[i], &attributes, false) < 0)
            return;
        batch[i]->fd = take_fd(&fd);
        enter_idle_list(batch[i]);
    }
}

static int fetch_descriptor(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;

    cache->open_ahead = is_part_of_a_sweep(node) ? MIN(2 * cache->open_ahead + 1, FILE_OPEN_BATCH_MAX) : 0;
    if (cache->open_ahead > 1)
        open_ahead(node, cache->open_ahead);
    if (node->fd >= 0)
        return 0;
    int fd = host_node_open_private(node, O_RDONLY);
    node->fd = MAX(fd, -1);
    return MIN(fd, 0);
}

int host_node_open(struct host_node *node)
{
    int result = node->fd < 0 ? fetch_descriptor(node) : 0;

    if (result < 0)
        return result;
    if (!node->was_opened && node->is_attached)
        node->parent->directory->opened_children++;
    node->was_opened = true;
    node->opens++;
    leave_idle_list(node);
    return 0;
}

void host_node_close(struct host_node *node)
{
    if (--node->opens == 0)
        enter_idle_list(node);
}
