/*
 * The sentry's end of the file gofer's socket. A call blocks the kernel thread until its reply comes, so that a
 * filesystem operation is atomic. Errors are negative errnos, and -EIO once the gofer has gone.
 */
#pragma once

#include "base/channel.h"
#include "base/list.h"
#include "base/wire.h"
#include "gofer/protocol/file.h"

struct gofer_client {
    int socket;
    uint64_t *request_count;    /* raised for each request that is sent */
    struct wire_writer message; /* the notices that wait, and then the request being written */
    uint8_t *reply_storage;
    struct list awaited; /* struct gofer_pending, in the order in which they were sent */
};

/* Valid until the next call. */
struct gofer_reply {
    struct wire_reader fields;
    struct channel_fds fds;
};

static inline void gofer_reply_close(struct gofer_reply *reply)
{
    channel_fds_close(&reply->fds);
}
/* Closes the descriptors that were not taken. Initialise such a variable with { 0 }. */
#define AUTO_REPLY CLEANUP(gofer_reply_close)

/* A request that was sent without waiting. Its reply is kept in it whenever that comes. */
struct gofer_pending {
    struct list in_client; /* until then */
    int result;
    struct gofer_reply reply;
};

int gofer_client_init(struct gofer_client *client, int socket, uint64_t *request_count);
void gofer_client_destroy(struct gofer_client *client);

/* Each starts a notice or a request, and returns the writer for its fields. Only a request needs gofer_call(). */
struct wire_writer *gofer_notice(struct gofer_client *client, enum file_operation operation);
struct wire_writer *gofer_request(struct gofer_client *client, enum file_operation operation);

/* `reply` may be NULL where only success matters. */
int gofer_call(struct gofer_client *client, struct gofer_reply *reply);
/* Sends the request that has been written. `pending` is zeroed, and must stay until it has its reply. */
void gofer_send(struct gofer_client *client, struct gofer_pending *pending);
/* Whether it has its reply. */
bool gofer_collect(struct gofer_client *client, struct gofer_pending *pending, bool blocks);
void gofer_pending_destroy(struct gofer_pending *pending);
/* For a request whose reply is one descriptor, which it returns. */
int gofer_call_for_fd(struct gofer_client *client);
/* The descriptor at `index`, which becomes the caller's, or -EIO. */
int gofer_reply_take_fd(struct gofer_reply *reply, size_t index);
