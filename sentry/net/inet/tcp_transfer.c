/* How bytes pass over a TCP connection. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "sentry/net/inet/tcp.h"
#include "sentry/net/socket/connection.h"

/* About what Linux lets a loopback connection hold once it has tuned the buffers; programs come to rely on it. */
#define TUNED_WINDOW (2560 * KIB)

static size_t window_of(const struct socket *sender, const struct socket *receiver)
{
    if (!sender->options.has_sized_buffers && !receiver->options.has_sized_buffers)
        return TUNED_WINDOW;
    return socket_option(sender, OPTION_SEND_BUFFER) + socket_option(receiver, OPTION_RECEIVE_BUFFER);
}

/* As in Linux, poll waits for a third of the window, so that a writer is not woken for every read. */
static bool has_ample_room(const struct socket *sender, const struct socket *receiver)
{
    return 3 * receiver->received.bytes <= 2 * window_of(sender, receiver);
}

/* The last byte of a send with MSG_OOB. */
static long send_urgent_byte(struct tcp_socket *peer, struct message *message)
{
    struct socket *receiver = &peer->inet.base;
    bool is_inline = socket_option(receiver, OPTION_URGENT_INLINE);
    size_t distance = receiver->received.bytes;
    long sent = is_inline ? packet_queue_write_stream(&receiver->received, message, 1)
                          : guest_io_get(message->io, &peer->urgent.byte, 1);

    if (sent > 0) {
        peer->urgent.has_mark = true;
        peer->urgent.has_byte = !is_inline;
        peer->urgent.distance = distance;
        socket_wake(receiver, POLLPRI | (is_inline ? POLL_READABLE : 0));
    }
    return sent;
}

static long send_to_peer(struct socket *sender, struct tcp_socket *peer, struct message *message)
{
    struct socket *receiver = &peer->inet.base;
    size_t window = window_of(sender, receiver), ordinary = guest_io_left(message->io);

    if (receiver->received.bytes >= window)
        return -EAGAIN;
    if (message->flags & MSG_OOB && --ordinary == 0)
        return send_urgent_byte(peer, message);

    size_t room = MIN(window - receiver->received.bytes, ordinary);
    long sent = packet_queue_write_stream(&receiver->received, message, room);
    if (sent > 0)
        socket_wake(receiver, POLL_READABLE);
    return sent;
}

/* The first write after the peer has closed succeeds, and draws a reset. */
static long send_to_closed_peer(struct tcp_socket *socket, struct message *message)
{
    size_t size = MIN(guest_io_left(message->io), TUNED_WINDOW);

    guest_io_skip(message->io, size);
    tcp_fail(socket, ECONNRESET);
    return size;
}

long tcp_send(struct task *task, struct socket *base, struct message *message)
{
    struct tcp_socket *socket = tcp_of(base);

    if (base->error)
        return socket_take_error(base);
    if (message->flags & MSG_FASTOPEN && !socket->inet.has_peer)
        return -EOPNOTSUPP;
    if (socket->is_connecting)
        return -EAGAIN;
    if (base->write_shut || !socket->inet.has_peer)
        return -EPIPE;
    if (guest_io_left(message->io) == 0)
        return 0;
    if (base->host)
        return message->flags & MSG_OOB ? -EOPNOTSUPP : host_connection_send(base->host, message);
    if (socket->to_resolver)
        return resolver_stream_send(task, socket->to_resolver, message);
    return socket->peer ? send_to_peer(base, socket->peer, message) : send_to_closed_peer(socket, message);
}

static long receive_urgent_byte(struct tcp_socket *socket, struct message *message)
{
    if (!socket->urgent.has_byte)
        return -EINVAL;
    socket->urgent.has_byte = message->flags & MSG_PEEK;
    message->result_flags |= MSG_OOB;
    return guest_io_put(message->io, &socket->urgent.byte, 1);
}

/* A read stops at the urgent mark, and the next one passes it. */
static long receive_bytes(struct tcp_socket *socket, struct message *message, size_t skip)
{
    struct stream_read read = { .skip = skip, .limit = SIZE_MAX, .discards = message->flags & MSG_TRUNC };
    bool is_before_mark = socket->urgent.has_mark && socket->urgent.distance > skip;

    if (is_before_mark)
        read.limit = socket->urgent.distance - skip;
    long received = packet_queue_read_stream(&socket->inet.base.received, message, &read);
    if (received <= 0)
        return received;
    message->at_boundary = (size_t)received == read.limit;
    if (message->flags & MSG_PEEK)
        return received;
    if (is_before_mark)
        socket->urgent.distance -= received;
    else
        socket->urgent.has_mark = socket->urgent.has_byte = false;
    return received;
}

long tcp_receive(struct task *task, struct socket *base, struct message *message)
{
    struct tcp_socket *socket = tcp_of(base);
    size_t skip = message->flags & MSG_PEEK ? message->io->done : 0;

    if (base->is_listening)
        return -ENOTCONN;
    if (message->flags & MSG_OOB)
        return receive_urgent_byte(socket, message);
    if (base->received.bytes <= skip) {
        if (base->error && !socket->peer_has_finished)
            return socket_take_error(base);
        if (base->read_shut)
            return 0;
        return socket->inet.has_peer || socket->is_connecting ? -EAGAIN : -ENOTCONN;
    }

    long received = receive_bytes(socket, message, skip);
    if (base->host)
        host_connection_refill(base->host);
    else if (socket->peer && has_ample_room(&socket->peer->inet.base, base))
        socket_wake(&socket->peer->inet.base, POLL_WRITABLE);
    return received;
}

static bool is_writable(const struct tcp_socket *socket)
{
    const struct socket *base = &socket->inet.base;

    if (base->write_shut)
        return true;
    if (base->host)
        return host_connection_is_writable(base->host);
    return !socket->peer || has_ample_room(base, &socket->peer->inet.base);
}

unsigned tcp_ready(struct socket *base)
{
    const struct tcp_socket *socket = tcp_of(base);
    unsigned events = socket_common_events(base);

    if (base->is_listening || socket->is_connecting)
        return events;
    if (!socket->inet.has_peer)
        events |= POLLHUP;
    if (base->received.bytes >= (size_t)socket_option(base, OPTION_RECEIVE_LOW_WATER))
        events |= POLL_READABLE;
    if (socket->urgent.has_byte || (socket->urgent.has_mark && socket_option(base, OPTION_URGENT_INLINE)))
        events |= POLLPRI;
    return is_writable(socket) ? events | POLL_WRITABLE : events;
}

long tcp_measure(struct socket *base, unsigned request)
{
    const struct tcp_socket *socket = tcp_of(base);

    if (request == SIOCATMARK)
        return socket->urgent.has_mark && socket->urgent.distance == 0;
    return request == SIOCOUTQNSD ? 0 : -ENOTTY;
}
