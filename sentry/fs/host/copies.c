/* Files that may hold secrets. The gofer gives their text as the guest is to see it, and a memfd stands for the file.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/host.h"
#include "sentry/fs/host/cache.h"
#include "sentry/task/observe.h"

/* Of starting again because the host wrote the file between two chunks. */
#define MOST_ATTEMPTS 8

/* Returns how many bytes it added. */
static long fetch_chunk(struct host_node *node, int memfd, uint64_t offset, struct file_attributes *attributes)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;
    struct wire_writer *request = host_request(node, NULL, FILE_READ_COPY, &result);
    size_t size;

    if (!request)
        return result;
    write_u64(request, offset);
    if ((result = host_call(node, &reply)) < 0)
        return result;
    read_fixed(&reply.fields, attributes, sizeof *attributes);
    const void *bytes = read_bytes(&reply.fields, &size);
    if (!read_finished(&reply.fields))
        return -EIO;
    long written = host_result(pwrite(memfd, bytes, size, (off_t)offset));
    return written >= 0 && (size_t)written != size ? -ENOMEM : written;
}

static int fetch_whole(struct host_node *node, int memfd, struct file_attributes *attributes)
{
    long size = fetch_chunk(node, memfd, 0, attributes);

    while (size >= 0 && (uint64_t)size < attributes->size) {
        struct file_attributes later;
        long count = fetch_chunk(node, memfd, (uint64_t)size, &later);
        if (count <= 0 || !is_same_host_version(attributes, &later))
            return count < 0 ? (int)count : -EAGAIN;
        size += count;
    }
    return size < 0 ? (int)size : (int)host_result(ftruncate(memfd, size));
}

int host_node_fetch_copy(struct host_node *node, struct file_attributes *attributes)
{
    AUTO_CLOSE int memfd = host_memfd("copy");
    int result = memfd < 0 ? memfd : -EAGAIN;

    for (int attempt = 0; result == -EAGAIN && attempt < MOST_ATTEMPTS; attempt++)
        result = fetch_whole(node, memfd, attributes);
    if (result < 0)
        return result;
    /* F_SEAL_WRITE would forbid even a read-only shared mapping, before Linux 6.7. */
    if (fcntl(memfd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return -errno;
    return take_fd(&memfd);
}

void host_node_report_open(struct task *task, struct host_node *node, int result)
{
    AUTO_BUFFER struct buffer path = { 0 };
    struct host_node *found;

    /* It may have turned out to be a private key, and looking it up again reports that. */
    if (task && result == -ENOENT && node->is_attached)
        host_lookup(task, node->parent, node->name, &found);
    if (!task || result < 0 || node->attributes.screening != FILE_MASKED)
        return;
    host_node_format_guest_path(node, &path);
    observe_masking(task, buffer_text(&path));
}

int host_node_check_alterable(struct task *task, const struct host_node *node)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (node->attributes.screening != FILE_MASKED)
        return 0;
    host_node_format_guest_path(node, &path);
    if (task)
        observe_denial(task, DENIAL_MASKED, "write", buffer_text(&path), NULL);
    return -EACCES;
}
