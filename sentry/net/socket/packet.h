/* The queue of what a socket has received: whole datagrams, or the pieces of a stream. */
#pragma once

#include "base/list.h"
#include "sentry/net/socket/message.h"

/* What a packet is charged beyond its bytes. With it, a buffer holds as many tiny datagrams as Linux's does. */
#define PACKET_OVERHEAD 768

struct packet {
    struct list link;
    struct ancillary ancillary;
    uint32_t start, end; /* the unread bytes of `data` */
    uint32_t capacity;
    uint32_t source_length; /* a datagram's source address comes first in `data` */
    uint8_t data[];
};

/* A zeroed queue is empty. */
struct packet_queue {
    struct list packets;
    size_t bytes, count;
};

static inline size_t packet_size(const struct packet *packet)
{
    return packet->end - packet->start;
}

static inline struct packet *packet_queue_first(const struct packet_queue *queue)
{
    return list_first(&queue->packets, struct packet, link);
}

/* What the queue takes of a buffer's size. */
static inline size_t packet_queue_charge(const struct packet_queue *queue)
{
    return queue->bytes + queue->count * PACKET_OVERHEAD;
}

/* With `size` uninitialised bytes from `start` on. `source` may be NULL. Gives NULL when memory runs out. */
MUST_USE struct packet *packet_new(const struct socket_address *source, size_t size);
MUST_USE struct packet *packet_from_bytes(const struct socket_address *source, const void *bytes, size_t size);
/* A datagram of all the message's bytes, which takes over its ancillary data. 0, -ENOMEM or -EFAULT. */
MUST_USE int packet_from_message(const struct socket_address *source, struct message *message, struct packet **result);
void packet_free(struct packet *packet);

/* The queue takes the packet over. */
void packet_queue_append(struct packet_queue *queue, struct packet *packet);
/* The first packet, now the caller's; or NULL. */
struct packet *packet_queue_pop(struct packet_queue *queue);
void packet_queue_clear(struct packet_queue *queue);

/* Receives the first datagram, as MSG_PEEK and MSG_TRUNC say. The queue must not be empty. */
long packet_queue_read_datagram(struct packet_queue *queue, struct message *message);

/* Appends up to `room` of the message's bytes, and takes over its descriptors. Returns how many, or -errno. */
long packet_queue_write_stream(struct packet_queue *queue, struct message *message, size_t room);

struct stream_read {
    size_t skip;           /* bytes to peek past */
    size_t limit;          /* the most to take */
    bool splits_by_sender; /* never join the bytes of two processes */
    bool discards;         /* take the bytes without copying them */
};

/* Takes bytes, up to and with the first that came with descriptors. Returns how many, or -errno. */
long packet_queue_read_stream(struct packet_queue *queue, struct message *message, const struct stream_read *read);
