/* Takes one message apart and hands each part to its handler. */
#include "gofer/file/server.h"

#include <limits.h>
#include <unistd.h>

static int serve_sync_point(struct server *server, struct exchange *exchange)
{
    return read_finished(&exchange->request) ? 0 : -BREACH;
}

static int serve_may_be_late(struct server *server, struct exchange *exchange)
{
    exchange->may_be_late = true;
    relief_allow(exchange);
    return 0;
}

static request_handler *const handlers[FILE_OPERATION_COUNT] = {
    [FILE_BIND_ROOT] = serve_bind_root,
    [FILE_BIND] = serve_bind,
    [FILE_MAY_BE_LATE] = serve_may_be_late,
    [FILE_SYNC_POINT] = serve_sync_point,
    [FILE_LOOKUP] = serve_lookup,
    [FILE_LOOKUP_OPEN] = serve_lookup_open,
    [FILE_LIST] = serve_list,
    [FILE_OPEN] = serve_open,
    [FILE_OPEN_BATCH] = serve_open_batch,
    [FILE_READ_COPY] = serve_read_copy,
    [FILE_STATFS] = serve_statfs,
    [FILE_STATE_SPACE] = serve_state_space,
    [FILE_GET_XATTR] = serve_get_xattr,
    [FILE_LIST_XATTR] = serve_list_xattr,
    [FILE_WATCH] = serve_watch,
    [FILE_UNWATCH] = serve_unwatch,
    [FILE_EVENTS] = serve_events,
    [FILE_CREATE] = serve_create,
    [FILE_CREATE_UNNAMED] = serve_create_unnamed,
    [FILE_LINK] = serve_link,
    [FILE_REMOVE] = serve_remove,
    [FILE_RENAME] = serve_rename,
    [FILE_CHANGE] = serve_change,
    [FILE_SET_XATTR] = serve_set_xattr,
    [FILE_REMOVE_XATTR] = serve_remove_xattr,
    [FILE_FLUSH] = serve_flush,
    [FILE_LAYER_OPEN] = serve_layer_open,
    [FILE_LAYER_REMOVE] = serve_layer_remove,
    [FILE_LAYER_PROMOTE] = serve_layer_promote,
    [FILE_SPILL] = serve_spill,
};

static int dispatch(struct server *server, struct exchange *exchange)
{
    for (;;) {
        exchange->unfinished = exchange->request;
        uint32_t operation = read_u32(&exchange->request);
        if (operation >= FILE_OPERATION_COUNT || !handlers[operation])
            return -BREACH;
        if (exchange->may_be_late && operation >= FILE_SYNC_POINT && !file_request_may_be_late(operation))
            return -BREACH;
        int result = handlers[operation](server, exchange);
        if (operation >= FILE_SYNC_POINT || result == -BREACH)
            return result;
    }
}

bool server_drop_notices(struct server *server, struct wire_reader message)
{
    struct exchange exchange = { .request = message };
    struct wire_reader *request = &exchange.request;
    bool has_dropped = false;

    for (uint32_t operation; (operation = read_u32(request)) && operation < FILE_SYNC_POINT;) {
        if (operation == FILE_UNWATCH)
            serve_unwatch(server, &exchange);
        if (operation != FILE_BIND && operation != FILE_BIND_ROOT)
            continue;
        slot_clear(read_slot(server, request), -FILE_ERROR_UNREACHABLE);
        has_dropped = true;
        if (operation == FILE_BIND) {
            read_target(server, request);
            read_u64(request);
        } else {
            read_u32(request);
        }
    }
    return has_dropped;
}

bool server_answer(struct server *server, struct exchange *exchange)
{
    exchange->fds.count = 0;
    exchange->may_be_late = false;
    exchange->reply = wire_writer_on(server->reply, FILE_MESSAGE_MAX);
    write_u32(&exchange->reply, 0);

    int result = dispatch(server, exchange);
    if (result == 0 && exchange->reply.failed)
        result = -EMSGSIZE;
    if (result == 0)
        return true;
    channel_fds_close(&exchange->fds);
    exchange->reply = wire_writer_on(server->reply, FILE_MESSAGE_MAX);
    write_u32(&exchange->reply, (uint32_t)result);
    return result != -BREACH;
}

int reply_with_fd(struct exchange *exchange, int fd)
{
    if (fd < 0)
        return fd;
    INVARIANT(exchange->fds.count < CHANNEL_MAX_FDS);
    exchange->fds.fds[exchange->fds.count++] = fd;
    return 0;
}

void reply_with_attributes(struct exchange *exchange, const struct stat *status)
{
    struct file_attributes attributes = file_attributes_from(status);
    write_fixed(&exchange->reply, &attributes, sizeof attributes);
}

void reply_with_sight(struct exchange *exchange, const struct sight *sight)
{
    struct file_attributes attributes = file_attributes_from(&sight->status);

    attributes.is_remote = sight->is_remote;
    if (sight->verdict.outcome == SCREEN_CLEAN)
        attributes.screening = FILE_CLEAN;
    if (sight->verdict.outcome == SCREEN_MASKED) {
        attributes.screening = FILE_MASKED;
        attributes.masked_as = sight->verdict.syntax;
        attributes.size = sight->verdict.size;
        attributes.blocks = ALIGN_UP(attributes.size, PAGE_BYTES) / S_BLKSIZE;
    }
    write_fixed(&exchange->reply, &attributes, sizeof attributes);
}

int reply_with_entry(struct exchange *exchange, struct target target, const struct sight *sight)
{
    reply_with_sight(exchange, sight);
    if (!S_ISLNK(sight->status.st_mode))
        return 0;

    char text[PATH_MAX];
    ssize_t length = MAY_STALL(readlinkat(target.slot->fd, target.name, text, sizeof text - 1));
    if (length < 0)
        return -errno;
    text[length] = '\0';
    write_string(&exchange->reply, text);
    return 0;
}
