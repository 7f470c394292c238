#include "sentry/net/inet/resolver_stream.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/net/inet/dns.h"
#include "sentry/net/inet/resolver.h"
#include "sentry/net/inet/tcp.h"
#include "sentry/net/socket/state.h"

#define UNREAD_MAX (4 * MIB)
/* Of one send, so that it holds up no other task for long. */
#define SEND_MAX 4096

struct resolver_stream {
    struct tcp_socket *socket;
    uint8_t frame[NS_INT16SZ + DNS_QUERY_MAX]; /* the length of the query that is arriving, and its beginning */
    size_t arrived;                            /* counts the bytes that did not fit too */
};

struct resolver_stream *resolver_stream_new(struct tcp_socket *socket)
{
    struct resolver_stream *stream = NEW(struct resolver_stream);

    if (stream)
        stream->socket = socket;
    return stream;
}

void resolver_stream_free(struct resolver_stream *stream)
{
    if (stream)
        resolver_forget(stream->socket->inet.base.net->resolver, stream);
    mem_free(stream);
}

static int take_byte(struct task *task, struct resolver_stream *stream, uint8_t byte)
{
    if (stream->arrived < sizeof(stream->frame))
        stream->frame[stream->arrived] = byte;

    size_t size = stream->frame[0] << 8 | stream->frame[1];
    if (++stream->arrived < NS_INT16SZ + size)
        return 0;
    stream->arrived = 0;
    return resolver_ask(task, &(struct resolver_client){ .stream = stream }, stream->frame + NS_INT16SZ,
                        MIN(size, DNS_QUERY_MAX));
}

long resolver_stream_send(struct task *task, struct resolver_stream *stream, struct message *message)
{
    uint8_t bytes[SEND_MAX];
    long size = guest_io_get(message->io, bytes, MIN(guest_io_left(message->io), sizeof(bytes)));

    for (long at = 0; at < size && stream->socket->inet.has_peer; at++)
        if (take_byte(task, stream, bytes[at]) < 0)
            tcp_fail(stream->socket, ECONNRESET);
    return size;
}

void resolver_stream_deliver(struct resolver_stream *stream, const uint8_t *response, size_t size)
{
    struct socket *base = &stream->socket->inet.base;

    if (!stream->socket->inet.has_peer)
        return;
    struct packet *packet =
        packet_queue_charge(&base->received) < UNREAD_MAX ? packet_new(NULL, NS_INT16SZ + size) : NULL;
    if (!packet) {
        tcp_fail(stream->socket, ECONNRESET);
        return;
    }
    uint16_t length = htons(size);
    memcpy(mempcpy(packet->data + packet->start, &length, sizeof(length)), response, size);
    socket_deliver(base, packet);
}

void resolver_stream_settle(struct resolver_stream *stream)
{
    struct inet_socket *inet = &stream->socket->inet;

    if (inet->has_peer && inet->base.write_shut && !resolver_owes(inet->base.net->resolver, stream))
        tcp_peer_finishes(stream->socket);
}
