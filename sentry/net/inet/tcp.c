/* How TCP connections begin and end. */
#include "sentry/net/inet/tcp.h"

#include <string.h>
#include <unistd.h>

#include "sentry/net/inet/resolver.h"
#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/observe.h"

#define CONGESTION_NAME_SIZE 16

static struct socket *base_of(struct tcp_socket *socket)
{
    return &socket->inet.base;
}

static void leave_peer(struct tcp_socket *socket)
{
    if (socket->peer)
        socket->peer->peer = NULL;
    socket->peer = NULL;
}

static void stop_connecting(struct tcp_socket *socket)
{
    socket->is_connecting = false;
    list_remove(&socket->waiting_link);
    outside_cancel(base_of(socket)->net, &socket->attempt);
}

void tcp_fail(struct tcp_socket *socket, int error)
{
    struct socket *base = base_of(socket);

    stop_connecting(socket);
    leave_peer(socket);
    socket->inet.has_peer = false;
    base->error = error == ECONNRESET && socket->peer_has_finished ? EPIPE : error;
    base->read_shut = base->write_shut = true;
    socket_wake(base, WAIT_ANY);
}

void tcp_peer_finishes(struct tcp_socket *socket)
{
    struct socket *base = base_of(socket);

    socket->peer_has_finished = base->read_shut = true;
    if (base->write_shut)
        socket->inet.has_peer = false;
    socket_wake(base, base->write_shut ? WAIT_ANY : POLL_READABLE | POLLRDHUP | POLL_WRITABLE);
}

static void host_has_ended(struct socket *base, int error)
{
    if (error)
        tcp_fail(tcp_of(base), error);
    else
        tcp_peer_finishes(tcp_of(base));
}

static void establish(struct tcp_socket *socket)
{
    stop_connecting(socket);
    socket->inet.has_peer = true;
    socket_wake(base_of(socket), POLL_WRITABLE);
}

/* The listener's queue holds the only reference to the result. NULL when memory runs out. */
static struct tcp_socket *add_connection(struct socket *listener, const struct net_endpoint *local,
                                         const struct net_endpoint *remote)
{
    struct tcp_socket *server = inet_alloc(listener->net, sizeof(*server), listener->ops, socket_kind_of(listener));

    if (!server)
        return NULL;
    server->inet.local = *local;
    server->inet.remote = *remote;
    server->inet.has_peer = server->is_settled = true;
    socket_add_arrival(listener, base_of(server));
    return server;
}

static void admit(struct socket *listener, struct tcp_socket *client)
{
    client->peer = add_connection(listener, &client->inet.remote, &client->inet.local);
    if (!client->peer) {
        tcp_fail(client, ENOBUFS);
        return;
    }
    client->peer->peer = client;
    establish(client);
}

static void admit_waiting_clients(struct socket *listener)
{
    struct list *waiting = &tcp_of(listener)->waiting_clients;

    while (!list_is_empty(waiting) && !socket_backlog_is_full(listener))
        admit(listener, list_first(waiting, struct tcp_socket, waiting_link));
}

/* The host has completed the handshake already, so the guest's backlog cannot make the peer wait. */
void tcp_arrive_from_host(struct net *net, struct net_endpoint *local, struct net_endpoint *peer, int fd)
{
    struct inet_socket *listener = ports_find_published(net, IPPROTO_TCP, local, peer);
    struct tcp_socket *server = NULL;

    if (listener && listener->base.arrival_count <= NET_BACKLOG_MAX)
        server = add_connection(&listener->base, local, peer);
    if (!server)
        close(fd);
    else if (host_connection_open(base_of(server), fd, host_has_ended) < 0)
        tcp_fail(server, ECONNRESET);
}

static void attempt_has_ended(struct outside_attempt *attempt, int fd)
{
    struct tcp_socket *socket = container_of(attempt, struct tcp_socket, attempt);
    int result = fd < 0 ? fd : host_connection_open(base_of(socket), fd, host_has_ended);

    if (result == 0 && attempt->source.port != 0 &&
        net_address_is_ipv4(&attempt->source.address) == net_address_is_ipv4(&socket->inet.local.address))
        socket->inet.local = attempt->source;
    if (result < 0)
        tcp_fail(socket, -result);
    else
        establish(socket);
}

static void report_closed_port(struct task *task, const struct net_endpoint *destination)
{
    char target[NET_TARGET_TEXT_SIZE];

    if (!net_address_is_loopback(&destination->address) || destination->port == 0)
        return;
    net_target_format("localhost", destination, target);
    observe_denial(task, DENIAL_HOST_LOOPBACK, "connect", target, NULL);
}

/* In a container the resolver stands in for any server, but not for one whose address is granted. */
static bool leads_to_resolver(const struct net_policy *policy, const struct net_endpoint *destination)
{
    return resolver_is_at(policy, destination) &&
           !(policy->container && net_policy_allows_address(policy, destination));
}

static int start_connecting(struct task *task, struct tcp_socket *socket)
{
    struct inet_socket *inet = &socket->inet;
    struct inet_socket *listener = ports_find(inet->base.net, IPPROTO_TCP, &inet->remote, &inet->local);

    socket->is_connecting = true;
    if (leads_to_resolver(inet->base.net->policy, &inet->remote)) {
        socket->to_resolver = resolver_stream_new(socket);
        if (!socket->to_resolver)
            return -ENOBUFS;
        establish(socket);
        return 0;
    }
    if (outside_takes(inet->base.net, &inet->remote, listener != NULL)) {
        socket->attempt.done = attempt_has_ended;
        return outside_connect(task, &socket->attempt, NET_TCP, &inet->remote);
    }
    if (listener) {
        list_append(&tcp_of(&listener->base)->waiting_clients, &socket->waiting_link);
        admit_waiting_clients(&listener->base);
    } else {
        report_closed_port(task, &inet->remote);
        tcp_fail(socket, ECONNREFUSED);
    }
    return 0;
}

static void stop_listening(struct tcp_socket *listener)
{
    base_of(listener)->is_listening = false;
    list_for_each_safe(client, &listener->waiting_clients, struct tcp_socket, waiting_link)
        tcp_fail(client, ECONNREFUSED);
    socket_refuse_arrivals(base_of(listener));
}

static void reset_connection(struct tcp_socket *socket)
{
    if (socket->peer)
        tcp_fail(socket->peer, ECONNRESET);
    if (base_of(socket)->host)
        host_connection_abort(base_of(socket)->host);
}

/* Makes the socket as good as new, but for what bind gave it. */
static void disconnect(struct tcp_socket *socket)
{
    struct socket *base = base_of(socket);

    stop_listening(socket);
    stop_connecting(socket);
    reset_connection(socket);
    host_connection_close(base);
    resolver_stream_free(TAKE(socket->to_resolver));
    packet_queue_clear(&base->received);
    gofer_withdraw(base->net, &socket->inet.publication);
    inet_disconnect(&socket->inet);
    base->read_shut = base->write_shut = false;
    socket->owes_outcome = socket->is_settled = socket->peer_has_finished = false;
    socket->urgent.has_mark = socket->urgent.has_byte = false;
    socket_wake(base, WAIT_ANY);
}

static int report_outcome(struct tcp_socket *socket)
{
    if (socket->is_connecting)
        return -EALREADY;
    if (socket->inet.has_peer) {
        socket->owes_outcome = false;
        socket->is_settled = true;
        return 0;
    }
    int error = socket_take_error(base_of(socket));
    disconnect(socket);
    return error ? error : -ECONNABORTED;
}

static int tcp_connect(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct tcp_socket *socket = tcp_of(base);
    struct inet_socket *inet = &socket->inet;

    if (address->length < sizeof(sa_family_t))
        return -EINVAL;
    if (address->generic.sa_family == AF_UNSPEC) {
        disconnect(socket);
        return 0;
    }
    if (socket->owes_outcome)
        return report_outcome(socket);
    if (socket->is_settled || base->is_listening)
        return -EISCONN;
    int result = inet_parse_destination(inet, address, &inet->remote);
    if (result < 0)
        return result;

    inet->local.address = inet_source_for(inet, &inet->remote.address);
    base->error = 0;
    base->read_shut = base->write_shut = false;
    result = ports_take(inet) < 0 ? -EADDRNOTAVAIL : start_connecting(task, socket);
    if (result < 0) {
        disconnect(socket);
        return result;
    }
    socket->owes_outcome = true;
    return -EINPROGRESS;
}

static int tcp_listen(struct task *task, struct socket *base)
{
    struct tcp_socket *socket = tcp_of(base);

    if (socket->owes_outcome || socket->is_settled)
        return -EINVAL;
    if (base->is_listening) {
        admit_waiting_clients(base);
        return 0;
    }
    if (ports_take(&socket->inet) < 0 || ports_conflict(&socket->inet))
        return -EADDRINUSE;

    /* It listens before the host does, so that no peer comes too early. */
    base->is_listening = true;
    base->read_shut = base->write_shut = false;
    int result = inet_serve_port(task, &socket->inet);
    if (result < 0)
        stop_listening(socket);
    return result;
}

static int tcp_shutdown(struct socket *base, bool reading, bool writing)
{
    struct tcp_socket *socket = tcp_of(base);

    if (base->is_listening || socket->is_connecting) {
        if (socket->is_connecting)
            base->error = ECONNRESET;
        if (reading || socket->is_connecting)
            disconnect(socket);
        return 0;
    }
    bool finishes = writing && !base->write_shut;
    base->read_shut |= reading;
    base->write_shut |= writing;
    if (!socket->inet.has_peer)
        return -ENOTCONN;
    if (finishes && socket->peer)
        tcp_peer_finishes(socket->peer);
    if (finishes && base->host)
        host_connection_finish_sending(base->host);
    if (finishes && socket->to_resolver)
        resolver_stream_settle(socket->to_resolver);
    if (finishes && socket->peer_has_finished)
        socket->inet.has_peer = false;
    return 0;
}

static void tcp_close(struct socket *base)
{
    struct tcp_socket *socket = tcp_of(base);
    const struct linger *linger = &base->options.linger;
    bool is_abrupt = base->received.bytes > 0 || base->is_refused || (linger->l_onoff && linger->l_linger == 0);

    stop_listening(socket);
    stop_connecting(socket);
    if (is_abrupt && socket->inet.has_peer)
        reset_connection(socket);
    struct tcp_socket *peer = socket->peer;
    leave_peer(socket);
    if (peer)
        tcp_peer_finishes(peer);
    resolver_stream_free(socket->to_resolver);
    ports_release(&socket->inet);
}

int tcp_state(const struct tcp_socket *socket)
{
    if (socket->inet.base.is_listening)
        return TCP_LISTEN;
    if (!socket->inet.has_peer)
        return socket->is_connecting ? TCP_SYN_SENT : TCP_CLOSE;
    if (socket->peer_has_finished)
        return TCP_CLOSE_WAIT;
    return socket->inet.base.write_shut ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

static int tcp_get_option(struct socket *base, struct option_value *value)
{
    const char congestion[CONGESTION_NAME_SIZE] = "reno";
    const struct tcp_info info = {
        .tcpi_state = tcp_state(tcp_of(base)),
        .tcpi_snd_mss = socket_option(base, OPTION_TCP_SEGMENT),
        .tcpi_rcv_mss = socket_option(base, OPTION_TCP_SEGMENT),
        .tcpi_unacked = base->arrival_count,
        .tcpi_sacked = base->backlog,
    };

    if (value->level == SOL_TCP && value->name == TCP_INFO)
        return option_answer(value, &info, sizeof(info));
    if (value->level == SOL_TCP && value->name == TCP_CONGESTION)
        return option_answer(value, congestion, sizeof(congestion));
    return -ENOPROTOOPT;
}

static const struct socket_ops tcp_ops = {
    .bind = inet_bind,
    .connect = tcp_connect,
    .listen = tcp_listen,
    .accepted = admit_waiting_clients,
    .shutdown = tcp_shutdown,
    .name = inet_name,
    .send = tcp_send,
    .receive = tcp_receive,
    .ready = tcp_ready,
    .measure = tcp_measure,
    .set_option = inet_set_option,
    .get_option = tcp_get_option,
    .close = tcp_close,
};

int tcp_create(struct net *net, int family, struct socket **result)
{
    struct socket_kind kind = { family, SOCK_STREAM, IPPROTO_TCP };

    *result = inet_alloc(net, sizeof(struct tcp_socket), &tcp_ops, kind);
    return *result ? 0 : -ENOMEM;
}
