/* The disk behind overlays: each held mount's journal and content, and unnamed files for what is too large for memory.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"

/* Gives NULL, and fails the request, unless the mount holds its changes. */
static const struct held_run *read_store(const struct server *server, struct wire_reader *request)
{
    uint32_t index = read_u32(request);

    if (index < server->policy->mount_count && server->policy->mounts[index].writes == POLICY_WRITES_HELD)
        return &server->config->held[index];
    request->failed = true;
    return NULL;
}

int serve_journal(struct server *server, struct exchange *exchange)
{
    const struct held_run *store = read_store(server, &exchange->request);

    if (!store || !read_finished(&exchange->request))
        return -BREACH;
    uint32_t flags = store->mode == HELD_RUN_DROP ? 0 : FILE_JOURNAL_APPEND;
    if (store->mode == HELD_RUN_KEEP)
        flags |= FILE_JOURNAL_KEEP_DATA;
    write_u32(&exchange->reply, flags);
    return store->journal < 0 ? 0 : reply_with_fd(exchange, (int)host_result(dup(store->journal)));
}

int serve_data_open(struct server *server, struct exchange *exchange)
{
    const struct held_run *store = read_store(server, &exchange->request);
    struct held_data_name name = held_data_name(read_u64(&exchange->request));
    uint32_t flags = read_u32(&exchange->request);

    if (!store || !read_finished(&exchange->request))
        return -BREACH;
    if (flags != O_RDONLY && (flags & ~(uint32_t)O_CREAT) != O_RDWR)
        return -BREACH;
    if (flags != O_RDONLY && store->mode != HELD_RUN_KEEP)
        return -EROFS;
    if (store->data < 0)
        return -ENOENT;
    if (flags & O_CREAT)
        return reply_with_fd(exchange, open_beneath(store->data, name.text, (int)flags | O_TRUNC, 0600));
    return reply_with_fd(exchange, open_beneath(store->data, name.text, (int)flags, 0));
}

int serve_data_remove(struct server *server, struct exchange *exchange)
{
    const struct held_run *store = read_store(server, &exchange->request);
    struct held_data_name name = held_data_name(read_u64(&exchange->request));

    if (!store || !read_finished(&exchange->request))
        return -BREACH;
    if (store->mode != HELD_RUN_KEEP)
        return -EROFS;
    return (int)host_result(unlinkat(store->data, name.text, 0));
}

int serve_spill(struct server *server, struct exchange *exchange)
{
    if (!read_finished(&exchange->request))
        return -BREACH;
    if (server->spill < 0)
        return -EOPNOTSUPP;
    int fd = open_beneath(server->spill, ".", O_RDWR | O_TMPFILE | O_EXCL, 0600);
    int result = reply_with_fd(exchange, fd);
    return result < 0 ? result : reply_with_fd(exchange, open_again(fd, O_RDONLY));
}
