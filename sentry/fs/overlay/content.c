/* Where a regular file's bytes are, and how they move from one place to another. Open files see the move at once. */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/fs/overlay/node.h"
#include "store/blob.h"

struct content *content_new(struct kernel *kernel, enum content_place place)
{
    struct content *content = NEW(struct content);

    if (!content)
        return NULL;
    content->place = place;
    content->fd = content->read_only_fd = -1;
    memory_file_init(&content->memory, kernel);
    return content;
}

/* Reading a larger file to check it would hold up every guest. It is checked when it is copied, shown or applied. */
#define ALWAYS_CHECKED_BYTES MIB

static int check_sealed(struct content *content, int fd, bool in_full)
{
    bool reads = in_full || content->blob.size <= ALWAYS_CHECKED_BYTES;
    int result = content->is_checked ? 0 : blob_check(fd, &content->blob, reads);

    content->is_checked |= result == 0 && reads;
    return result;
}

static int report_damage(const struct overlay_node *node, int result)
{
    const struct overlay_entry *entry = first_name(node);

    if (result != -ENOENT && result != -EBADMSG)
        return result;
    holder_report_damage(holder_of(node), entry ? key_of_name(entry->directory, entry->name) : "");
    return -EIO;
}

static int open_in_store(const struct overlay_node *node, int flags)
{
    const struct held_blob *blob = &node->content->blob;
    AUTO_CLOSE int fd = layer_open_file(holder_of(node), blob->layer, blob->number, flags);
    int result = fd < 0 ? fd : content_is_in_open_layer(node) ? 0 : check_sealed(node->content, fd, false);

    return result < 0 ? report_damage(node, result) : take_fd(&fd);
}

bool content_is_in_open_layer(const struct overlay_node *node)
{
    return node->content && node->content->place == CONTENT_IN_STORE &&
           node->content->blob.layer == holder_of(node)->may.layer;
}

bool content_is_live(struct overlay_node *node)
{
    struct content *content = node->content;

    if (content && content->is_mapped && node->inode.writers <= 0) {
        /* Our own descriptor shares the mapping's lock. */
        close_variable(&content->fd);
        AUTO_CLOSE int probe = open_in_store(node, O_RDONLY);
        content->is_mapped = probe < 0 || reserve_sees_mapping(probe);
    }
    return content && (content->is_mapped || node->inode.writers > 0);
}

static void close_descriptors(struct content *content)
{
    close_variable(&content->fd);
    close_variable(&content->read_only_fd);
}

void content_destroy(struct overlay_node *node)
{
    struct content *content = node->content;

    /* While the removal is unwritten, the journal on disk still names this content. */
    if (content_is_in_open_layer(node) && !node->inode.attributes.nlink && !holder_of(node)->journal.unwritten.size)
        layer_remove_file(holder_of(node), content->blob.number);
    disk_refund(disk_of(node), &content->charged, content->charged);
    close_descriptors(content);
    memory_file_destroy(&content->memory);
    mem_free(content);
}

int content_open(struct overlay_node *node)
{
    struct content *content = node->content;
    int result = sealed_follow_source(node);

    if (result == 0 && content->place == CONTENT_ON_HOST && !content->opens)
        result = host_node_open(node->host);
    content->opens += result == 0;
    memory_file_set_idle(&content->memory, !content->opens);
    return result;
}

void content_close(struct overlay_node *node)
{
    struct content *content = node->content;

    if (--content->opens)
        return;
    memory_file_set_idle(&content->memory, true);
    if (content->place == CONTENT_ON_HOST)
        host_node_close(node->host);
    if (content->place == CONTENT_IN_STORE)
        close_descriptors(content);
}

static int cached_fd(const struct overlay_node *node, int *fd, int flags)
{
    int opened = *fd < 0 ? open_in_store(node, flags) : *fd;

    *fd = MAX(opened, -1);
    return opened;
}

int content_readable_fd(struct overlay_node *node, bool exactly_read_only)
{
    struct content *content = node->content;

    if (content->place == CONTENT_ON_HOST)
        return node->host->fd;
    return content->fd >= 0 && !exactly_read_only ? content->fd : cached_fd(node, &content->read_only_fd, O_RDONLY);
}

int content_writable_fd(struct overlay_node *node)
{
    return cached_fd(node, &node->content->fd, O_RDWR);
}

static int source_fd(struct overlay_node *node)
{
    if (node->content->place == CONTENT_IN_MEMORY)
        return memory_file_map_source(&node->content->memory, true);
    return content_readable_fd(node, false);
}

static int copy_to_fd(struct overlay_node *node, int to, int64_t size)
{
    int from = size ? source_fd(node) : 0;
    return from < 0 || !size ? from : disk_copy(disk_of(node), from, to, size);
}

static void settle(struct overlay_node *node, enum content_place place, int fd, int read_only_fd)
{
    struct content *content = node->content;

    if (content->place == CONTENT_ON_HOST && content->opens)
        host_node_close(node->host);
    if (content->place == CONTENT_IN_MEMORY) {
        memory_file_destroy(&content->memory);
        memory_file_init(&content->memory, node->inode.superblock->kernel);
    }
    close_descriptors(content);
    content->place = place;
    content->fd = fd;
    content->read_only_fd = read_only_fd;
}

void content_point_at(struct overlay_node *node, const struct held_blob *blob)
{
    struct content *content = node->content;
    AUTO_CLOSE int mapped = content_open_if_mapped(node);

    content->is_checked = content->place == CONTENT_IN_STORE && content->blob.layer == blob->layer &&
                          content->blob.number == blob->number;
    if (blob->number || content->place != CONTENT_ON_HOST) {
        settle(node, blob->number ? CONTENT_IN_STORE : CONTENT_ON_HOST, -1, -1);
        overlay_set_host(node, NULL);
    }
    content->blob = *blob;
    content_move_mappings(NULL, node, mapped);
}

static int move_to_store(struct overlay_node *node, int64_t size)
{
    struct holder *holder = holder_of(node);
    AUTO_CLOSE int unused = -1, fd = staging_take(node, size, &unused);
    bool is_staged = fd >= 0;

    if (!is_staged && (fd = layer_create_file(holder, node->id)) < 0)
        return fd;
    int result = is_staged ? 0 : copy_to_fd(node, fd, size);
    if (result < 0) {
        layer_remove_file(holder, node->id);
        return result;
    }
    settle(node, CONTENT_IN_STORE, take_fd(&fd), -1);
    node->content->blob = (struct held_blob){ holder->may.layer, node->id };
    list_move_to_end(&holder->in_layer, &node->in_layer);
    return 0;
}

int content_create_spill(struct overlay_node *node, int *read_only_fd)
{
    struct gofer_client *gofer = &overlay_of(node)->tree.cache->gofer;
    AUTO_REPLY struct gofer_reply reply = { 0 };

    if (reserve_take(&disk_of(node)->reserve, 0, 1) < 0)
        return -ENOSPC;
    gofer_request(gofer, FILE_SPILL);
    int result = gofer_call(gofer, &reply);
    if (result < 0 || reply.fds.count != 2)
        return result < 0 ? result : -EIO;
    *read_only_fd = gofer_reply_take_fd(&reply, 1);
    return gofer_reply_take_fd(&reply, 0);
}

static int spill(struct overlay_node *node, int64_t size)
{
    AUTO_CLOSE int read_only_fd = -1, fd = staging_take(node, size, &read_only_fd);
    bool is_staged = fd >= 0;

    if (!is_staged && (fd = content_create_spill(node, &read_only_fd)) < 0)
        return fd;
    int result = is_staged ? 0 : copy_to_fd(node, fd, size);
    if (result == 0)
        settle(node, CONTENT_SPILLED, take_fd(&fd), take_fd(&read_only_fd));
    return result;
}

static int move_to_memory(struct overlay_node *node, int64_t size)
{
    struct memory_file *memory = &node->content->memory;
    int from = size ? source_fd(node) : 0;
    long count = from < 0 ? from : 1;

    for (int64_t done = 0; count > 0 && done < size; done += count) {
        struct guest_io bytes;
        char *buffer = disk_of(node)->buffer;
        count = host_result(pread(from, buffer, MIN((size_t)(size - done), DISK_BUFFER_BYTES), done));
        guest_io_init_local(&bytes, buffer, (size_t)MAX(count, 0));
        if (count > 0)
            count = memory_file_write(memory, &bytes, done);
    }
    int result = memory_file_truncate(memory, count < 0 ? 0 : size);
    if (count < 0 || result < 0)
        return count < 0 ? (int)count : result;
    settle(node, CONTENT_IN_MEMORY, -1, -1);
    return 0;
}

static int move_to_writable_place(struct task *task, struct overlay_node *node, int64_t size)
{
    uint64_t *account = &node->content->charged;

    /* What is sealed is history, and no longer the guest's to answer for. */
    disk_refund(disk_of(node), account, *account);
    int result = disk_charge(disk_of(node), task, account, (uint64_t)size);
    if (result < 0)
        return result;
    if (node->content->place == CONTENT_ON_HOST)
        base_keep(task, node, size ? BASE_IS_COPIED : BASE_IS_REPLACED);
    AUTO_CLOSE int mapped = content_open_if_mapped(node);
    if (keeps_content(node))
        result = move_to_store(node, size);
    else if (size <= IN_MEMORY_MAX_BYTES || spill(node, size) < 0)
        result = move_to_memory(node, size);
    if (result < 0) {
        disk_refund(disk_of(node), account, (uint64_t)size);
        return result;
    }
    node->inode.attributes.size = size;
    record_attributes(node);
    content_move_mappings(task, node, mapped);
    return 0;
}

/* The size of the host's file as it is now, whatever the cache last heard. */
static int64_t current_size(const struct overlay_node *node)
{
    struct stat status;

    if (node->content->place == CONTENT_ON_HOST && host_fstat(node->host->fd, &status) == 0)
        return status.st_size;
    return node->inode.attributes.size;
}

int content_make_writable(struct task *task, struct overlay_node *node, int64_t kept_size)
{
    enum content_place place = node->content->place;

    if (keeps_content(node) ? content_is_in_open_layer(node) : place == CONTENT_IN_MEMORY || place == CONTENT_SPILLED)
        return 0;
    if (!kept_size)
        return move_to_writable_place(task, node, 0);
    int result = content_open(node);
    if (result < 0)
        return result;
    int64_t size = MIN(current_size(node), kept_size);
    if (size > IN_MEMORY_MAX_BYTES && (place == CONTENT_ON_HOST || place == CONTENT_IN_STORE))
        result = staging_prepare(node, size);
    if (result == 0 && place == CONTENT_IN_STORE && (result = content_readable_fd(node, false)) >= 0)
        result = report_damage(node, check_sealed(node->content, result, true));
    if (result >= 0)
        result = move_to_writable_place(task, node, size);
    content_close(node);
    return result;
}

void content_expect_size(struct overlay_node *node, int64_t size)
{
    struct content *content = node->content;

    if (content->place == CONTENT_IN_MEMORY && !content->stays_in_memory && size > IN_MEMORY_MAX_BYTES)
        content->stays_in_memory = spill(node, content->memory.size) < 0;
}
