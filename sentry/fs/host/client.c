#include "sentry/fs/host/client.h"

#include <sys/socket.h>

#include "base/host.h"
#include "base/memory.h"

/* Leaves room for the largest request behind the notices. */
#define NOTICES_MAX_BYTES (4 * KIB)
#define REPLY_BYTES_MAX (FILE_MESSAGE_MAX + FILE_LATE_PREFIX_BYTES)

int gofer_client_init(struct gofer_client *client, int socket, uint64_t *request_count)
{
    uint8_t *storage = mem_alloc_raw(sizeof(uint32_t) + FILE_MESSAGE_MAX + REPLY_BYTES_MAX);

    *client = (struct gofer_client){ .socket = socket, .request_count = request_count, .message_number = 1 };
    if (!storage)
        return -ENOMEM;
    /* This notice lies before every message, and is sent with some. */
    struct wire_writer start = wire_writer_on(storage + REPLY_BYTES_MAX, sizeof(uint32_t));
    write_u32(&start, FILE_MAY_BE_LATE);
    client->message = wire_writer_on(start.data + start.size, FILE_MESSAGE_MAX);
    client->reply_storage = storage;
    return 0;
}

void gofer_client_destroy(struct gofer_client *client)
{
    mem_free(client->reply_storage);
    close_variable(&client->socket);
}

struct wire_writer *gofer_request(struct gofer_client *client, enum file_operation operation)
{
    client->request_start = client->message.size;
    write_u32(&client->message, operation);
    return &client->message;
}

struct wire_writer *gofer_notice(struct gofer_client *client, enum file_operation operation)
{
    if (client->message.size > NOTICES_MAX_BYTES) {
        gofer_request(client, FILE_SYNC_POINT);
        gofer_call(client, NULL);
    }
    return gofer_request(client, operation);
}

struct wire_reader gofer_written_request(const struct gofer_client *client)
{
    return wire_reader_on(client->message.data + client->request_start, client->message.size - client->request_start);
}

static void lose_notices(struct gofer_client *client, uint64_t message_number)
{
    client->lost_from = MIN(client->lost_from ?: UINT64_MAX, message_number);
}

void gofer_drop_message(struct gofer_client *client)
{
    lose_notices(client, client->message_number);
    client->message.size = 0;
}

static int send_message(struct gofer_client *client, bool may_be_late)
{
    size_t before = may_be_late ? sizeof(uint32_t) : 0;

    INVARIANT(!client->message.failed);
    ++*client->request_count;
    client->message_number++;
    int sent = channel_send(client->socket, client->message.data - before, before + client->message.size, NULL, 0, 0);
    client->message.size = 0;
    return sent < 0 ? -EIO : 0;
}

static void keep_reply(struct gofer_pending *pending, struct gofer_reply *reply, int result)
{
    pending->reply = *reply;
    reply->fds.count = 0;
    pending->reply.fields.data = mem_copy(reply->fields.data, reply->fields.size);
    pending->result = pending->reply.fields.data ? result : -ENOMEM;
    list_remove(&pending->in_client);
}

static void take_late_reply(struct gofer_client *client, struct gofer_reply *reply)
{
    uint32_t ticket = read_u32(&reply->fields);
    int result = (int)read_u32(&reply->fields);

    list_for_each_safe(pending, &client->late, struct gofer_pending, in_client) {
        if (pending->ticket == ticket)
            keep_reply(pending, reply, reply->fields.failed ? -ENFILE : result);
    }
    gofer_reply_close(reply);
    client->late_count--;
    wait_queue_wake(&client->late_queue, POLLIN);
}

static void fail_late_requests(struct gofer_client *client)
{
    list_for_each_safe(pending, &client->late, struct gofer_pending, in_client) {
        pending->result = -EIO;
        list_remove(&pending->in_client);
    }
    client->late_count = 0;
    client->has_gone = true;
    wait_queue_wake(&client->late_queue, POLLIN);
}

/* Takes the reply to that message, and any late ones before it. False if it has not come. */
static bool receive(struct gofer_client *client, uint64_t message_number, struct gofer_reply *reply, bool blocks,
                    int *result)
{
    do {
        long size = channel_receive(client->socket, client->reply_storage, REPLY_BYTES_MAX, &reply->fds,
                                    blocks ? 0 : MSG_DONTWAIT);
        if (size == -EAGAIN && !blocks)
            return false;
        /* One whose descriptors found no room still says which it is. */
        reply->fields =
            wire_reader_on(client->reply_storage, size == -EMSGSIZE ? FILE_LATE_PREFIX_BYTES : (size_t)MAX(size, 0));
        reply->came_at = monotonic_now();
        *result = (int)read_u32(&reply->fields);
        if (*result == FILE_LATE_REPLY)
            take_late_reply(client, reply);
        else if (size <= 0)
            *result = size == -EMSGSIZE ? -ENFILE : -EIO;
        if (size <= 0 && size != -EMSGSIZE)
            fail_late_requests(client);
    } while (*result == FILE_LATE_REPLY);

    if (*result == -FILE_ERROR_SET_ASIDE) {
        client->last_ticket = read_u32(&reply->fields);
        client->late_count++;
        if (read_u32(&reply->fields))
            lose_notices(client, message_number);
    }
    return true;
}

static bool collect_oldest(struct gofer_client *client, bool blocks)
{
    struct gofer_pending *pending = list_first(&client->awaited, struct gofer_pending, in_client);
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;

    if (!receive(client, pending ? pending->message_number : 0, &reply, blocks, &result) || !pending)
        return false;
    keep_reply(pending, &reply, result);
    return true;
}

bool gofer_poll(struct gofer_client *client)
{
    while (collect_oldest(client, false))
        continue;
    return !client->has_gone;
}

void gofer_collect_all(struct gofer_client *client)
{
    while (!list_is_empty(&client->awaited))
        collect_oldest(client, true);
}

void gofer_expect_late(struct gofer_client *client, struct gofer_pending *pending)
{
    pending->ticket = client->last_ticket;
    list_append(&client->late, &pending->in_client);
}

void gofer_send(struct gofer_client *client, struct gofer_pending *pending)
{
    pending->message_number = client->message_number;
    if ((pending->result = send_message(client, true)) == 0)
        list_append(&client->awaited, &pending->in_client);
}

bool gofer_collect(struct gofer_client *client, struct gofer_pending *pending, bool blocks)
{
    while (list_is_linked(&pending->in_client)) {
        if (!collect_oldest(client, blocks))
            return false;
    }
    return true;
}

void gofer_pending_destroy(struct gofer_pending *pending)
{
    list_remove(&pending->in_client);
    gofer_reply_close(&pending->reply);
    mem_free((void *)pending->reply.fields.data);
}

static int call(struct gofer_client *client, struct gofer_reply *reply, bool may_be_late)
{
    AUTO_REPLY struct gofer_reply unwanted = { 0 };
    uint64_t message_number = client->message_number;
    int result = send_message(client, may_be_late);

    if (result < 0)
        return result;
    gofer_collect_all(client);
    receive(client, message_number, reply ?: &unwanted, true, &result);
    return result;
}

int gofer_call(struct gofer_client *client, struct gofer_reply *reply)
{
    return call(client, reply, false);
}

int gofer_try(struct gofer_client *client, struct gofer_reply *reply)
{
    return call(client, reply, true);
}

int gofer_reply_take_fd(struct gofer_reply *reply, size_t index)
{
    return index < reply->fds.count ? take_fd(&reply->fds.fds[index]) : -EIO;
}

int gofer_call_for_fd(struct gofer_client *client)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result = gofer_call(client, &reply);

    return result < 0 ? result : gofer_reply_take_fd(&reply, 0);
}
