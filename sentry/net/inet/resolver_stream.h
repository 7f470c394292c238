/* The resolver's end of a TCP connection, on which each message follows its length in two bytes. */
#pragma once

#include "sentry/net/socket/message.h"

struct resolver_stream;
struct tcp_socket;

/* The socket owns the result. NULL when memory runs out. */
MUST_USE struct resolver_stream *resolver_stream_new(struct tcp_socket *socket);
/* Drops the queries that are under way. NULL is allowed. */
void resolver_stream_free(struct resolver_stream *stream);

/* Never waits. Returns how many bytes it took, or a negative errno. */
long resolver_stream_send(struct task *task, struct resolver_stream *stream, struct message *message);
/* Resets the connection of a client that has left too much unread. */
void resolver_stream_deliver(struct resolver_stream *stream, const uint8_t *response, size_t size);
/* Ends the stream if the client has finished, and has had every response. */
void resolver_stream_settle(struct resolver_stream *stream);
