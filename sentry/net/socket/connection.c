#include "sentry/net/socket/connection.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/net/socket/state.h"

/* Reading ahead stops once this much is queued, and one read takes at most a piece. */
#define READ_AHEAD (128 * KIB)
#define PIECE (120 * KIB)

static const struct {
    enum socket_option option;
    int level, name;
} wire_options[] = {
    { OPTION_TCP_NO_DELAY, SOL_TCP, TCP_NODELAY },        { OPTION_KEEP_ALIVE, SOL_SOCKET, SO_KEEPALIVE },
    { OPTION_TCP_KEEP_IDLE, SOL_TCP, TCP_KEEPIDLE },      { OPTION_TCP_KEEP_COUNT, SOL_TCP, TCP_KEEPCNT },
    { OPTION_TCP_KEEP_INTERVAL, SOL_TCP, TCP_KEEPINTVL },
};

struct host_connection {
    struct socket *socket;
    host_connection_ended *ended;
    int fd;
    struct loop_watch watch; /* edge-triggered: the flags below remember the edges */
    struct loop_timer retry; /* for when the rate limit or memory stood in the way */
    struct loop_chore read_ahead;
    bool may_read, may_write;
    bool is_closing; /* the host has seen an end, so a short read does not mean that nothing is left */
    bool has_ended, has_failed;
    int applied[ARRAY_SIZE(wire_options)];
};

static struct loop *loop_of(const struct host_connection *stream)
{
    return stream->socket->net->kernel->loop;
}

static void retry_at(struct host_connection *stream, int64_t deadline)
{
    if (!stream->retry.armed || deadline < stream->retry.deadline)
        loop_timer_set(loop_of(stream), &stream->retry, deadline);
}

static void end(struct host_connection *stream, int error)
{
    stream->may_read = false;
    if (stream->has_failed || (stream->has_ended && error == 0))
        return;
    stream->has_ended = true;
    stream->has_failed = error != 0;
    stream->ended(stream->socket, error);
}

/* A rate limit cannot take a part of a datagram. */
static size_t allowance(const struct host_connection *stream, struct throttle *throttle, size_t wanted)
{
    size_t allowed = throttle_allowance(throttle, wanted);

    return allowed > 0 && stream->socket->type == SOCK_DGRAM ? wanted : allowed;
}

/* Returns whether it is worth reading again. */
static bool read_piece(struct host_connection *stream)
{
    struct throttle *throttle = &stream->socket->net->download;
    size_t wanted = allowance(stream, throttle, PIECE);
    struct packet *piece = wanted > 0 ? packet_new(NULL, wanted) : NULL;

    if (!piece) {
        retry_at(stream, wanted > 0 ? deadline_after(10 * NS_PER_MS) : throttle_opening(throttle));
        return false;
    }
    long size = host_result(recv(stream->fd, piece->data, wanted, MSG_DONTWAIT));
    if (size <= 0) {
        packet_free(piece);
        stream->may_read = false;
        if (size != -EAGAIN)
            end(stream, -size);
        return false;
    }
    throttle_charge(throttle, size);
    if ((size_t)size < wanted) {
        struct packet *trimmed = mem_resize(piece, sizeof(*piece) + size);
        piece = trimmed ? trimmed : piece;
        piece->end = piece->capacity = size;
        stream->may_read = stream->is_closing || stream->socket->type == SOCK_DGRAM;
    }
    packet_queue_append(&stream->socket->received, piece);
    return true;
}

static void refill(struct host_connection *stream)
{
    struct socket *socket = stream->socket;
    size_t before = socket->received.bytes;

    while (stream->may_read && packet_queue_charge(&socket->received) < READ_AHEAD && read_piece(stream))
        continue;
    if (socket->received.bytes > before)
        socket_wake(socket, POLL_READABLE);
}

static void read_ahead(struct loop_chore *chore)
{
    refill(container_of(chore, struct host_connection, read_ahead));
}

/* The guest can work on what it has taken while the sentry reads on. */
void host_connection_refill(struct host_connection *stream)
{
    if (stream->may_read)
        loop_put_off(loop_of(stream), &stream->read_ahead);
}

static int pending_error(const struct host_connection *stream)
{
    int error = 0;

    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
    return error;
}

static void host_is_ready(struct loop_watch *watch, uint32_t events)
{
    struct host_connection *stream = container_of(watch, struct host_connection, watch);

    stream->is_closing |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    stream->may_read |= !stream->has_ended && (events & EPOLLIN || stream->is_closing);
    refill(stream);
    if (events & EPOLLERR && stream->has_ended)
        end(stream, pending_error(stream));
    if (!stream->may_write && events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) {
        stream->may_write = true;
        socket_wake(stream->socket, POLL_WRITABLE);
    }
}

static void retry_is_due(struct loop_timer *timer)
{
    struct host_connection *stream = container_of(timer, struct host_connection, retry);

    stream->may_write = true;
    refill(stream);
    socket_wake(stream->socket, POLL_WRITABLE);
}

void host_connection_apply_options(struct host_connection *stream)
{
    for (size_t i = 0; i < ARRAY_SIZE(wire_options) && socket_is_inet(stream->socket); i++) {
        int value = socket_option(stream->socket, wire_options[i].option);
        if (value != stream->applied[i])
            setsockopt(stream->fd, wire_options[i].level, wire_options[i].name, &value, sizeof(value));
        stream->applied[i] = value;
    }
}

int host_connection_open(struct socket *socket, int fd, host_connection_ended *ended)
{
    struct host_connection *stream = NEW(struct host_connection);
    struct socket_options defaults;

    if (!stream) {
        close(fd);
        return -ENOMEM;
    }
    *stream = (struct host_connection){
        .socket = socket,
        .ended = ended,
        .fd = fd,
        .watch.ready = host_is_ready,
        .retry.expired = retry_is_due,
        .read_ahead.run = read_ahead,
        .may_write = true,
    };
    socket->host = stream;
    socket_options_init(&defaults);
    for (size_t i = 0; i < ARRAY_SIZE(wire_options); i++)
        stream->applied[i] = defaults.values[wire_options[i].option];
    host_connection_apply_options(stream);

    int result = loop_watch(loop_of(stream), &stream->watch, fd, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET);
    if (result < 0)
        host_connection_close(socket);
    return result;
}

void host_connection_close(struct socket *socket)
{
    struct host_connection *stream = TAKE(socket->host);

    if (!stream)
        return;
    loop_unwatch(loop_of(stream), &stream->watch);
    loop_timer_cancel(loop_of(stream), &stream->retry);
    list_remove(&stream->read_ahead.link);
    close(stream->fd);
    mem_free(stream);
}

void host_connection_abort(struct host_connection *stream)
{
    const struct linger at_once = { .l_onoff = 1 };

    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

long host_connection_send(struct host_connection *stream, struct message *message)
{
    struct net *net = stream->socket->net;
    size_t wanted = allowance(stream, &net->upload, MIN(guest_io_left(message->io), NET_SCRATCH_BYTES));
    uint8_t *staged = net_scratch(net);

    if (!staged)
        return -ENOBUFS;
    if (!stream->may_write)
        return -EAGAIN;
    if (wanted == 0) {
        stream->may_write = false;
        retry_at(stream, throttle_opening(&net->upload));
        return -EAGAIN;
    }
    long size = guest_io_get(message->io, staged, wanted);
    if (size < 0)
        return size;

    long result = host_result(send(stream->fd, staged, size, MSG_DONTWAIT | MSG_NOSIGNAL));
    long sent = MAX(result, 0);
    guest_io_rewind(message->io, size - sent);
    throttle_charge(&net->upload, sent);
    if (result >= 0 || result == -EAGAIN)
        stream->may_write = sent == size;
    return result;
}

bool host_connection_is_writable(const struct host_connection *stream)
{
    return stream->may_write;
}

void host_connection_finish_sending(struct host_connection *stream)
{
    shutdown(stream->fd, SHUT_WR);
}
