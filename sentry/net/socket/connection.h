/*
 * The far end of a stream that leaves the sandbox: a connected, non-blocking socket that the net gofer handed over.
 *
 * What the host has received is read ahead into the guest socket's queue, so receiving, peeking and polling are the
 * same as for any other stream, and a guest's small reads cost no host call. The relay of a Unix datagram
 * socket is such a connection too, and each piece of it is one datagram.
 */
#pragma once

#include "sentry/net/socket/socket.h"

/* The peer will send no more: in good order if `error` is 0. An error, a positive errno, may follow that too. */
typedef void host_connection_ended(struct socket *socket, int error);

/* Sets socket->host. Takes over `fd`, even on failure. */
MUST_USE int host_connection_open(struct socket *socket, int fd, host_connection_ended *ended);
/* Does nothing to a socket without one. */
void host_connection_close(struct socket *socket);
/* Makes the close a reset. */
void host_connection_abort(struct host_connection *stream);

/* Returns how many bytes the host took, or -errno. */
long host_connection_send(struct host_connection *stream, struct message *message);
bool host_connection_is_writable(const struct host_connection *stream);
void host_connection_finish_sending(struct host_connection *stream);

/* Call when the guest has taken bytes from the queue. */
void host_connection_refill(struct host_connection *stream);
/* Passes on the options that act on a wire. */
void host_connection_apply_options(struct host_connection *stream);
