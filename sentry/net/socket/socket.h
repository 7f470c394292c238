/*
 * Sockets. Each kind is a table of operations and a structure that embeds `struct socket`. An operation never waits
 * for a peer or for room: those that are MAY_WAIT wait only for the net gofer's answer.
 * The functions at the end of this file add what all kinds share: waiting, time-outs and SIGPIPE.
 */
#pragma once

#include "sentry/net/socket/options.h"
#include "sentry/net/socket/packet.h"
#include "sentry/vfs/file.h"

enum socket_name {
    NAME_OWN,
    NAME_OF_PEER,
    NAME_OF_LAST_PEER, /* for accept, which names even a peer that has reset the connection since */
};

/* Where an operation gives -EAGAIN, the socket's queue is woken once it may succeed. A missing one is EOPNOTSUPP. */
struct socket_ops {
    MAY_WAIT int (*bind)(struct task *task, struct socket *socket, const struct socket_address *address);
    /* A blocking socket's is called again for as long as it gives -EAGAIN, -EINPROGRESS or -EALREADY. */
    MAY_WAIT int (*connect)(struct task *task, struct socket *socket, const struct socket_address *address);
    MAY_WAIT int (*listen)(struct task *task, struct socket *socket);
    /* A connection has left the queue of this listener. */
    void (*accepted)(struct socket *listener);
    int (*shutdown)(struct socket *socket, bool reading, bool writing);
    int (*name)(struct socket *socket, enum socket_name which, struct socket_address *address);

    /* A stream may move only some of the bytes. A datagram moves whole. */
    MAY_WAIT long (*send)(struct task *task, struct socket *socket, struct message *message);
    long (*receive)(struct task *task, struct socket *socket, struct message *message);
    unsigned (*ready)(struct socket *socket);
    /* The integer that an ioctl asks for, where it is this kind's own to give; otherwise -ENOTTY. May be NULL. */
    long (*measure)(struct socket *socket, unsigned request);

    /* Asked first. -ENOPROTOOPT leaves the option to the common code. May be NULL. */
    int (*set_option)(struct socket *socket, const struct option_value *value);
    int (*get_option)(struct socket *socket, struct option_value *value);

    /* The last reference has gone. The common code then frees the queues and the socket. */
    void (*close)(struct socket *socket);
};

struct socket {
    struct file file;
    const struct socket_ops *ops;
    struct net *net;
    struct list link; /* in net->sockets */
    int family, type, protocol;
    struct socket_options options;

    struct wait_queue queue;
    struct packet_queue received;
    int error; /* the positive errno that the next call reports, or 0 */
    bool read_shut, write_shut;
    struct host_connection *host; /* the other end of a stream that leaves the sandbox, or NULL */

    bool is_listening;
    size_t backlog, arrival_count;
    struct list arrivals; /* struct socket.arrival_link: connections to accept, each with a reference */
    struct list arrival_link;
    bool is_refused; /* its listener closed before accepting it, so closing it resets its peer */

    struct {
        size_t count;     /* its references that wait in queues */
        struct list link; /* in net->sockets_in_flight, while there are any */
        long outside_references;
        bool is_reachable;
    } flight;
};

/* For the kinds of socket. */

struct socket_kind {
    int family, type, protocol;
};

/* Allocates `size` zeroed bytes that begin with a socket, which has one reference. NULL when memory runs out. */
MUST_USE void *socket_alloc(struct net *net, size_t size, const struct socket_ops *ops, struct socket_kind kind);

static inline struct socket_kind socket_kind_of(const struct socket *socket)
{
    return (struct socket_kind){ socket->family, socket->type, socket->protocol };
}

static inline int socket_option(const struct socket *socket, enum socket_option option)
{
    return socket->options.values[option];
}

static inline bool socket_is_inet(const struct socket *socket)
{
    return socket->family == AF_INET || socket->family == AF_INET6;
}

static inline void socket_wake(struct socket *socket, uint32_t events)
{
    wait_queue_wake(&socket->queue, events);
}

/* Returns the pending error as a negative errno, or 0, and clears it. */
int socket_take_error(struct socket *socket);
/* The POLL* bits that follow from the error, the shutdowns and the arrivals. */
unsigned socket_common_events(const struct socket *socket);
/* The `ready` operation of a socket that holds datagrams, and can always send one. */
unsigned socket_datagram_events(struct socket *socket);
/* Queues a datagram, which it takes over, and wakes the readers. */
void socket_deliver(struct socket *socket, struct packet *packet);
/* The `receive` operation of a socket that holds datagrams. */
long socket_receive_datagram(struct task *task, struct socket *socket, struct message *message);

static inline bool socket_backlog_is_full(const struct socket *listener)
{
    return listener->arrival_count > listener->backlog;
}

/* Takes over the reference, and gives the connection its listener's options. */
void socket_add_arrival(struct socket *listener, struct socket *connection);
/* The oldest connection with its reference, or NULL. */
struct socket *socket_pop_arrival(struct socket *listener);
void socket_refuse_arrivals(struct socket *listener);

/* For syscall handlers. Those that wait do so as O_NONBLOCK, MSG_DONTWAIT and the socket's time-outs allow. */

/* A new reference, -EBADF or -ENOTSOCK. */
MUST_USE int socket_from_fd(struct task *task, int fd, struct socket **result);
/* NULL if the file is no socket. */
struct socket *socket_from_file(struct file *file);
/* NULL is allowed. */
void socket_put(struct socket *socket);

static inline void socket_put_at_exit(struct socket **socket)
{
    socket_put(*socket);
}
#define AUTO_SOCKET CLEANUP(socket_put_at_exit)

/* Makes the task the owner that stat and /proc/net show. */
void socket_set_owner(struct socket *socket, const struct task *task);

int socket_connect(struct task *task, struct socket *socket, const struct socket_address *address);
int socket_listen(struct task *task, struct socket *socket, int backlog);
int socket_accept(struct task *task, struct socket *listener, struct socket **result);
int socket_shutdown(struct socket *socket, int how);
long socket_send(struct task *task, struct socket *socket, struct message *message);
long socket_receive(struct task *task, struct socket *socket, struct message *message);
