/*
 * TCP, without packets. Two sockets of the sandbox put bytes straight into each other's queues; a socket that connects
 * outside, or is accepted from there, gets a host connection as its other end, and one that connects to the resolver
 * gets a resolver_stream.
 */
#pragma once

#include <netinet/tcp.h>

#include "sentry/net/inet/inet.h"
#include "sentry/net/inet/outside.h"
#include "sentry/net/inet/resolver_stream.h"

struct tcp_socket {
    struct inet_socket inet;
    struct tcp_socket *peer; /* within the sandbox; NULL once it has closed */
    struct resolver_stream *to_resolver;
    bool is_connecting;
    bool owes_outcome; /* connect has said EINPROGRESS, and says how that ended when it is next called */
    bool is_settled;   /* connect has nothing more to say than EISCONN */
    bool peer_has_finished;

    struct outside_attempt attempt;
    struct list waiting_clients; /* struct tcp_socket.waiting_link: those that found the backlog full */
    struct list waiting_link;

    struct {
        bool has_mark, has_byte; /* the byte is kept here unless SO_OOBINLINE left it in the stream */
        uint8_t byte;
        size_t distance; /* how many queued bytes precede the mark */
    } urgent;
};

static inline struct tcp_socket *tcp_of(struct socket *socket)
{
    return container_of(socket, struct tcp_socket, inet.base);
}

MUST_USE int tcp_create(struct net *net, int family, struct socket **result);
/* A connection to a published port. Takes over `fd`. */
void tcp_arrive_from_host(struct net *net, struct net_endpoint *local, struct net_endpoint *peer, int fd);
/* TCP_ESTABLISHED and so on, as TCP_INFO and /proc/net/tcp show it. */
int tcp_state(const struct tcp_socket *socket);

/* Ends the connection on this side, and leaves `error`, a positive errno, for the guest. */
void tcp_fail(struct tcp_socket *socket, int error);
/* The other end will send no more. */
void tcp_peer_finishes(struct tcp_socket *socket);

/* tcp_transfer.c */

long tcp_send(struct task *task, struct socket *base, struct message *message);
long tcp_receive(struct task *task, struct socket *base, struct message *message);
unsigned tcp_ready(struct socket *base);
long tcp_measure(struct socket *base, unsigned request);
