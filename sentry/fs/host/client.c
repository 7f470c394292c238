#include "sentry/fs/host/client.h"

#include <sys/socket.h>

#include "base/host.h"
#include "base/memory.h"

/* Leaves room for the largest request behind the notices. */
#define NOTICES_MAX_BYTES (4 * KIB)

int gofer_client_init(struct gofer_client *client, int socket, uint64_t *request_count)
{
    uint8_t *storage = mem_alloc_raw(2UL * FILE_MESSAGE_MAX);

    *client = (struct gofer_client){ .socket = socket, .request_count = request_count };
    if (!storage)
        return -ENOMEM;
    client->message = wire_writer_on(storage, FILE_MESSAGE_MAX);
    client->reply_storage = storage + FILE_MESSAGE_MAX;
    return 0;
}

void gofer_client_destroy(struct gofer_client *client)
{
    mem_free(client->message.data);
    close_variable(&client->socket);
}

struct wire_writer *gofer_request(struct gofer_client *client, enum file_operation operation)
{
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

static int send_message(struct gofer_client *client)
{
    INVARIANT(!client->message.failed);
    ++*client->request_count;
    int sent = channel_send(client->socket, client->message.data, client->message.size, NULL, 0, 0);
    client->message.size = 0;
    return sent < 0 ? -EIO : 0;
}

/* Takes the next reply. False if none has come. */
static bool receive(struct gofer_client *client, struct gofer_reply *reply, bool blocks, int *result)
{
    long size = channel_receive(client->socket, client->reply_storage, FILE_MESSAGE_MAX, &reply->fds,
                                blocks ? 0 : MSG_DONTWAIT);

    reply->fields = wire_reader_on(client->reply_storage, (size_t)MAX(size, 0));
    *result = size > 0 ? (int)read_u32(&reply->fields) : size == -EMSGSIZE ? -ENFILE : -EIO;
    return blocks || size != -EAGAIN;
}

static bool collect_oldest(struct gofer_client *client, bool blocks)
{
    struct gofer_pending *pending = list_first(&client->awaited, struct gofer_pending, in_client);
    struct wire_reader *fields = &pending->reply.fields;
    bool has_come = receive(client, &pending->reply, blocks, &pending->result);

    fields->data = has_come ? mem_copy(fields->data, fields->size) : NULL;
    if (!has_come)
        return false;
    if (!fields->data)
        pending->result = -ENOMEM;
    list_remove(&pending->in_client);
    return true;
}

void gofer_send(struct gofer_client *client, struct gofer_pending *pending)
{
    if ((pending->result = send_message(client)) == 0)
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

int gofer_call(struct gofer_client *client, struct gofer_reply *reply)
{
    AUTO_REPLY struct gofer_reply unwanted = { 0 };
    int result = send_message(client);

    if (result < 0)
        return result;
    while (!list_is_empty(&client->awaited))
        collect_oldest(client, true);
    receive(client, reply ?: &unwanted, true, &result);
    return result;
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
