/*
 * The sentry's end of the file gofer's socket. A call blocks the kernel thread until its reply comes, so that a
 * filesystem operation is atomic; late.c deals with slow ones. Errors are negative errnos, and -EIO once the gofer has
 * gone.
 */
#pragma once

#include "base/channel.h"
#include "base/list.h"
#include "base/wire.h"
#include "gofer/protocol/file.h"
#include "sentry/task/wait.h"

struct gofer_client {
    int socket;
    uint64_t *request_count;    /* raised for each request that is sent */
    struct wire_writer message; /* the notices that wait, and then the request being written */
    uint8_t *reply_storage;
    struct list awaited; /* struct gofer_pending, in the order in which they were sent */
    size_t request_start;
    uint64_t message_number; /* of the one being written */
    uint64_t lost_from;      /* the first message whose notices may not have been carried out, or 0 */

    struct list late;  /* struct gofer_pending */
    size_t late_count; /* of replies to come, wanted or not */
    uint32_t last_ticket;
    bool has_gone;
    struct wait_queue late_queue; /* woken by each */
};

/* Valid until the next call. */
struct gofer_reply {
    struct wire_reader fields;
    struct channel_fds fds;
    int64_t came_at;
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
    uint64_t message_number;
    uint32_t ticket;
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
/* The same for a request that may be late: it may give -FILE_ERROR_SET_ASIDE. */
int gofer_try(struct gofer_client *client, struct gofer_reply *reply);
/* Call straight after that error, to have the reply kept in `pending`. */
void gofer_expect_late(struct gofer_client *client, struct gofer_pending *pending);
/* The request that has been written and not sent, from its operation on. */
struct wire_reader gofer_written_request(const struct gofer_client *client);
/* Drops that, and its notices. */
void gofer_drop_message(struct gofer_client *client);
/* Takes the replies that have come. False once the gofer has gone. */
bool gofer_poll(struct gofer_client *client);
/* Takes the reply to every request that was sent without waiting. */
void gofer_collect_all(struct gofer_client *client);

/* Sends a request that may be late, and whose reply is then not wanted. `pending` is zeroed, and must stay until it has
 * its reply. */
void gofer_send(struct gofer_client *client, struct gofer_pending *pending);
/* Whether it has its reply. */
bool gofer_collect(struct gofer_client *client, struct gofer_pending *pending, bool blocks);
void gofer_pending_destroy(struct gofer_pending *pending);
/* For a request whose reply is one descriptor, which it returns. */
int gofer_call_for_fd(struct gofer_client *client);
/* The descriptor at `index`, which becomes the caller's, or -EIO. */
int gofer_reply_take_fd(struct gofer_reply *reply, size_t index);
