/* How Unix sockets connect and part. */
#include "sentry/net/unix/unix.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/in_flight.h"
#include "sentry/net/socket/state.h"
#include "sentry/net/unix/host.h"
#include "sentry/task/task.h"

void unix_set_identity(struct unix_identity *identity, int pid, const struct cred *cred)
{
    const struct cred *old = identity->cred;

    *identity = (struct unix_identity){ pid, cred_get(cred) };
    cred_put(old);
}

void unix_set_peer(struct unix_socket *socket, struct unix_socket *peer)
{
    list_remove(&socket->follower_link);
    socket->peer = peer;
    socket->is_connected = peer != NULL;
    if (peer)
        list_append(&peer->followers, &socket->follower_link);
}

void unix_pair(struct task *task, struct socket *first, struct socket *second)
{
    unix_set_peer(unix_of(first), unix_of(second));
    unix_set_peer(unix_of(second), unix_of(first));
    unix_set_identity(&unix_of(first)->peer_identity, task->process->pid, task->cred);
    unix_set_identity(&unix_of(second)->peer_identity, task->process->pid, task->cred);
}

static int unix_listen(struct task *task, struct socket *base)
{
    struct unix_socket *socket = unix_of(base);

    if (socket->name.length == 0 || socket->is_connected)
        return -EINVAL;
    base->is_listening = true;
    unix_set_identity(&socket->peer_identity, task->process->pid, task->cred);
    unix_wake_stalled(socket);
    unix_host_await_arrival(socket);
    return 0;
}

static void unix_accepted(struct socket *listener)
{
    unix_wake_stalled(unix_of(listener));
    unix_host_await_arrival(unix_of(listener));
}

struct unix_socket *unix_new_server(struct unix_socket *listener)
{
    struct socket *base = &listener->base;
    struct unix_socket *server = socket_alloc(base->net, sizeof(*server), base->ops, socket_kind_of(base));

    if (server)
        server->name = listener->name;
    return server;
}

static int connect_to_listener(struct task *task, struct unix_socket *client, struct unix_socket *listener)
{
    if (!listener->base.is_listening || listener->base.read_shut)
        return -ECONNREFUSED;
    if (socket_backlog_is_full(&listener->base))
        return unix_stall(client, listener);

    struct unix_socket *server = unix_new_server(listener);
    if (!server)
        return -ENOMEM;
    unix_set_peer(client, server);
    unix_set_peer(server, client);
    unix_set_identity(&server->peer_identity, task->process->pid, task->cred);
    unix_set_identity(&client->peer_identity, listener->peer_identity.pid, listener->peer_identity.cred);
    socket_add_arrival(&listener->base, &server->base);
    return 0;
}

static int unix_stream_connect(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct unix_socket *socket = unix_of(base);
    struct unix_destination destination;
    int result = unix_bind_for_credentials(socket);

    if (result == 0)
        result = unix_find(task, socket, address, &destination);
    if (result < 0)
        return result;
    if (socket->is_connected)
        return -EISCONN;
    if (base->is_listening)
        return -EINVAL;
    if (!destination.socket)
        return unix_host_connect(task, socket, address, &destination.on_host);
    return connect_to_listener(task, socket, destination.socket);
}

static int unix_datagram_connect(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct unix_socket *socket = unix_of(base);
    struct unix_destination destination = { 0 };

    if (address->length < sizeof(sa_family_t))
        return -EINVAL;
    if (address->generic.sa_family != AF_UNSPEC) {
        int result = unix_bind_for_credentials(socket);
        if (result == 0)
            result = unix_find(task, socket, address, &destination);
        if (result < 0)
            return result;
        if (!destination.socket)
            return unix_host_connect(task, socket, address, &destination.on_host);
        if (!unix_accepts_from(destination.socket, socket))
            return -EPERM;
    }
    bool leaves_a_peer = socket->is_connected && socket->peer != destination.socket;
    unix_host_disconnect(socket);
    unix_set_peer(socket, destination.socket);
    if (leaves_a_peer)
        packet_queue_clear(&base->received);
    unix_wake_stalled(socket);
    socket_wake(base, POLL_WRITABLE);
    return 0;
}

static int unix_shutdown(struct socket *base, bool reading, bool writing)
{
    struct unix_socket *socket = unix_of(base);

    base->read_shut |= reading;
    base->write_shut |= writing;
    if (base->host && writing && base->type == SOCK_STREAM)
        host_connection_finish_sending(base->host);
    if (socket->peer && base->type != SOCK_DGRAM) {
        socket->peer->base.write_shut |= reading;
        socket->peer->base.read_shut |= writing;
        socket_wake(&socket->peer->base, WAIT_ANY);
    }
    unix_wake_stalled(socket);
    return 0;
}

static int unix_name(struct socket *base, enum socket_name which, struct socket_address *address)
{
    const struct unix_socket *socket = unix_of(base);

    if (which == NAME_OWN)
        *address = socket->name;
    else if (socket->is_connected)
        *address = socket->peer ? socket->peer->name : socket->peer_name;
    else
        return -ENOTCONN;
    address->generic.sa_family = AF_UNIX;
    address->length = MAX(address->length, sizeof(sa_family_t));
    return 0;
}

static long unix_measure(struct socket *base, unsigned request)
{
    const struct unix_socket *peer = unix_of(base)->peer;

    return request == SIOCOUTQ && peer ? (long)packet_queue_charge(&peer->base.received) : -ENOTTY;
}

static int unix_get_option(struct socket *base, struct option_value *value)
{
    const struct unix_identity *peer = &unix_of(base)->peer_identity;

    if (value->name == SO_PEERCRED && peer->cred) {
        struct ucred credentials = { peer->pid, peer->cred->uid.effective, peer->cred->gid.effective };
        return option_answer(value, &credentials, sizeof(credentials));
    }
    if (value->name != SO_PEERGROUPS)
        return -ENOPROTOOPT;
    if (!peer->cred)
        return -ENODATA;
    value->needed = peer->cred->group_count * sizeof(peer->cred->groups[0]);
    if (value->needed > sizeof(value->bytes))
        return -ENOBUFS;
    return value->needed > value->size ? -ERANGE : option_answer(value, peer->cred->groups, value->needed);
}

/* The sockets that point to this one learn that it has gone: by a reset, if it leaves their bytes unread. */
static void orphan_followers(struct unix_socket *socket)
{
    list_for_each_safe(follower, &socket->followers, struct unix_socket, follower_link) {
        list_remove(&follower->follower_link);
        follower->peer = NULL;
        follower->peer_name = socket->name;
        if (socket->base.type != SOCK_DGRAM) {
            follower->base.read_shut = follower->base.write_shut = true;
            if (socket->base.received.count > 0 || socket->base.is_refused)
                follower->base.error = ECONNRESET;
        }
        socket_wake(&follower->base, socket->base.type == SOCK_DGRAM ? POLL_WRITABLE : WAIT_ANY);
    }
}

static void unix_close(struct socket *base)
{
    struct unix_socket *socket = unix_of(base);

    list_remove(&socket->follower_link);
    list_remove(&socket->stalled_link);
    unix_unbind(socket);
    unix_host_close(socket);
    orphan_followers(socket);
    unix_wake_stalled(socket);
    cred_put(socket->peer_identity.cred);
    in_flight_schedule_collection(base->net);
}

#define UNIX_OPS_OF_EVERY_TYPE                                                                                     \
    .bind = unix_bind, .shutdown = unix_shutdown, .name = unix_name, .ready = unix_ready, .measure = unix_measure, \
    .get_option = unix_get_option, .close = unix_close

static const struct socket_ops stream_ops = {
    UNIX_OPS_OF_EVERY_TYPE,    .connect = unix_stream_connect, .listen = unix_listen,
    .accepted = unix_accepted, .send = unix_stream_send,       .receive = unix_stream_receive,
};

static const struct socket_ops sequenced_ops = {
    UNIX_OPS_OF_EVERY_TYPE,    .connect = unix_stream_connect, .listen = unix_listen,
    .accepted = unix_accepted, .send = unix_datagram_send,     .receive = unix_datagram_receive,
};

static const struct socket_ops datagram_ops = {
    UNIX_OPS_OF_EVERY_TYPE,
    .connect = unix_datagram_connect,
    .send = unix_datagram_send,
    .receive = unix_datagram_receive,
};

int unix_create(struct net *net, struct socket_kind kind, struct socket **result)
{
    const struct socket_ops *ops = &datagram_ops;

    if (kind.protocol != 0 && kind.protocol != PF_UNIX)
        return -EPROTONOSUPPORT;
    if (kind.type == SOCK_STREAM)
        ops = &stream_ops;
    else if (kind.type == SOCK_SEQPACKET)
        ops = &sequenced_ops;
    else if (kind.type == SOCK_DGRAM || kind.type == SOCK_RAW)
        kind.type = SOCK_DGRAM;
    else
        return -ESOCKTNOSUPPORT;
    kind.protocol = 0;
    *result = socket_alloc(net, sizeof(struct unix_socket), ops, kind);
    return *result ? 0 : -ENOMEM;
}
