#include "sentry/fs/host/client.h"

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

int gofer_call(struct gofer_client *client, struct gofer_reply *reply)
{
    INVARIANT(!client->message.failed);
    ++*client->request_count;
    int sent = channel_send(client->socket, client->message.data, client->message.size, NULL, 0, 0);
    client->message.size = 0;
    if (sent < 0)
        return -EIO;

    long size = channel_receive(client->socket, client->reply_storage, FILE_MESSAGE_MAX, reply ? &reply->fds : NULL, 0);
    if (size <= 0)
        return size == -EMSGSIZE ? -ENFILE : -EIO;
    struct wire_reader fields = wire_reader_on(client->reply_storage, (size_t)size);
    int result = (int)read_u32(&fields);
    if (reply)
        reply->fields = fields;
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
