/* How Unix sockets connect and part. */
#include "sentry/net/unix/unix.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "policy/policy.h"
#include "sentry/net/host/connection.h"
#include "sentry/net/state.h"
#include "sentry/net/unix/in_flight.h"
#include "sentry/observe/observe.h"
#include "sentry/task/task.h"

static void set_identity(struct unix_identity *identity, int pid, const struct cred *cred)
{
    const struct cred *old = identity->cred;

    *identity = (struct unix_identity){ pid, cred_get(cred) };
    cred_put(old);
}

/* `peer` may be NULL, to disconnect. */
static void set_peer(struct unix_socket *socket, struct unix_socket *peer)
{
    list_remove(&socket->follower_link);
    socket->peer = peer;
    socket->is_connected = peer != NULL;
    if (peer)
        list_append(&peer->followers, &socket->follower_link);
}

void unix_pair(struct task *task, struct socket *first, struct socket *second)
{
    set_peer(unix_of(first), unix_of(second));
    set_peer(unix_of(second), unix_of(first));
    set_identity(&unix_of(first)->peer_identity, task->process->pid, task->cred);
    set_identity(&unix_of(second)->peer_identity, task->process->pid, task->cred);
}

static int unix_listen(struct task *task, struct socket *base)
{
    struct unix_socket *socket = unix_of(base);

    if (socket->name.length == 0 || socket->is_connected)
        return -EINVAL;
    base->is_listening = true;
    set_identity(&socket->peer_identity, task->process->pid, task->cred);
    unix_wake_stalled(socket);
    return 0;
}

static void unix_accepted(struct socket *listener)
{
    unix_wake_stalled(unix_of(listener));
}

static int connect_to_listener(struct task *task, struct unix_socket *client, struct unix_socket *listener)
{
    if (!listener->base.is_listening || listener->base.read_shut)
        return -ECONNREFUSED;
    if (socket_backlog_is_full(&listener->base))
        return unix_stall(client, listener);

    struct unix_socket *server =
        socket_alloc(client->base.net, sizeof(*server), client->base.ops, socket_kind_of(&client->base));
    if (!server)
        return -ENOMEM;
    server->name = listener->name;
    set_peer(client, server);
    set_peer(server, client);
    set_identity(&server->peer_identity, task->process->pid, task->cred);
    set_identity(&client->peer_identity, listener->peer_identity.pid, listener->peer_identity.cred);
    socket_add_arrival(&listener->base, &server->base);
    return 0;
}

static void host_has_ended(struct socket *socket, int error)
{
    socket->read_shut = true;
    if (error) {
        socket->write_shut = true;
        socket->error = error == EPIPE ? 0 : error;
    }
    socket_wake(socket, WAIT_ANY);
}

static int connect_to_host(struct task *task, struct unix_socket *socket, const struct socket_address *address,
                           size_t mount_index)
{
    int fd = gofer_connect_unix(task, socket->base.net, mount_index);

    if (fd < 0)
        return fd;
    int result = host_connection_open(&socket->base, fd, host_has_ended);
    if (result < 0)
        return result;
    socket->is_connected = true;
    socket->peer_name = *address;
    set_identity(&socket->peer_identity, 0, task->cred);
    observe_event(task, &(struct event){ .kind = EVENT_CONNECT,
                                         .target = task->kernel->policy->mounts[mount_index].host_path,
                                         .detail = "unix" });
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
        return connect_to_host(task, socket, address, destination.mount_index);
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
        if (!unix_accepts_from(destination.socket, socket))
            return -EPERM;
    }
    bool leaves_a_peer = socket->is_connected && socket->peer != destination.socket;
    set_peer(socket, destination.socket);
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
    if (base->host && writing)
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
