/* Unix sockets of the three types. A sender puts its bytes straight into the receiver's queue. */
#pragma once

#include "base/hash.h"
#include "gofer/protocol/net.h"
#include "sentry/net/socket/socket.h"

/* Who made a connection's end, for SO_PEERCRED. */
struct unix_identity {
    int pid;
    const struct cred *cred; /* a reference, or NULL */
};

struct unix_socket {
    struct socket base;
    struct socket_address name; /* of length 0 while it has none */
    struct inode *inode;        /* a reference to the file that it is bound to, or NULL */
    struct hash_node name_node;
    bool is_findable; /* in net->unix_names: an accepted connection has a name, and is not */

    bool is_connected;
    struct unix_socket *peer;           /* NULL once it has closed, and for a host socket */
    struct socket_address peer_name;    /* what getpeername gives without a `peer` */
    struct unix_identity peer_identity; /* a listener keeps its own here, for its clients */
    struct list followers;              /* struct unix_socket.follower_link: those whose `peer` this is */
    struct list follower_link;

    struct unix_host_end *host_end; /* see host.c; or NULL */

    bool has_stalled_senders;
    struct list stalled_link; /* in net->stalled_senders */
};

static inline struct unix_socket *unix_of(struct socket *socket)
{
    return container_of(socket, struct unix_socket, base);
}

MUST_USE int unix_create(struct net *net, struct socket_kind kind, struct socket **result);
/* Connects two new sockets to each other. */
void unix_pair(struct task *task, struct socket *first, struct socket *second);
/* `peer` may be NULL, to disconnect. */
void unix_set_peer(struct unix_socket *socket, struct unix_socket *peer);
void unix_set_identity(struct unix_identity *identity, int pid, const struct cred *cred);
/* The listener's end of a connection, as yet without a peer. NULL when memory runs out. */
struct unix_socket *unix_new_server(struct unix_socket *listener);

/* names.c */

int unix_bind(struct task *task, struct socket *base, const struct socket_address *address);
/* Gives a nameless socket that passes credentials a name, as Linux does before it connects or sends. */
MUST_USE int unix_bind_for_credentials(struct unix_socket *socket);
void unix_unbind(struct unix_socket *socket);

/* Where an address leads: to a socket, or else to one of the host's. */
struct unix_destination {
    struct unix_socket *socket;
    struct net_unix_name on_host;
};

MUST_USE int unix_find(struct task *task, const struct unix_socket *seeker, const struct socket_address *address,
                       struct unix_destination *destination);

/* transfer.c */

long unix_stream_send(struct task *task, struct socket *base, struct message *message);
long unix_stream_receive(struct task *task, struct socket *base, struct message *message);
long unix_datagram_send(struct task *task, struct socket *base, struct message *message);
long unix_datagram_receive(struct task *task, struct socket *base, struct message *message);
unsigned unix_ready(struct socket *base);

/* Has `sender` woken when `receiver` has room again, or closes. Returns -EAGAIN. */
int unix_stall(struct unix_socket *sender, struct unix_socket *receiver);
void unix_wake_stalled(struct unix_socket *receiver);

/* A datagram socket that is connected hears only its peer. */
static inline bool unix_accepts_from(const struct unix_socket *receiver, const struct unix_socket *sender)
{
    return !receiver->is_connected || receiver->peer == sender;
}
