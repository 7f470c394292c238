#include "sentry/net/socket/packet.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/net/socket/in_flight.h"

/* A stream's pieces stay below the size at which malloc turns to mmap, and have room to gather small writes. */
#define LARGEST_PIECE (64 * KIB)
#define SMALLEST_PIECE 256
#define PIECES_PER_COPY 64

struct packet *packet_new(const struct socket_address *source, size_t size)
{
    uint32_t source_length = source ? source->length : 0;
    struct packet *packet = mem_alloc_raw(sizeof(*packet) + source_length + size);

    if (!packet)
        return NULL;
    *packet = (struct packet){
        .start = source_length,
        .end = source_length + size,
        .capacity = source_length + size,
        .source_length = source_length,
    };
    if (source)
        memcpy(packet->data, &source->storage, source_length);
    return packet;
}

struct packet *packet_from_bytes(const struct socket_address *source, const void *bytes, size_t size)
{
    struct packet *packet = packet_new(source, size);

    if (packet)
        memcpy(packet->data + packet->start, bytes, size);
    return packet;
}

static void take_ancillary(struct packet *packet, struct message *message)
{
    packet->ancillary = message->ancillary;
    message->ancillary.files = NULL;
}

int packet_from_message(const struct socket_address *source, struct message *message, struct packet **result)
{
    size_t size = guest_io_left(message->io);
    struct packet *packet = packet_new(source, size);

    if (!packet)
        return -ENOMEM;
    if (size > 0 && guest_io_get(message->io, packet->data + packet->start, size) != (long)size) {
        packet_free(packet);
        return -EFAULT;
    }
    take_ancillary(packet, message);
    *result = packet;
    return 0;
}

void packet_free(struct packet *packet)
{
    if (packet)
        ancillary_release(&packet->ancillary);
    mem_free(packet);
}

void packet_queue_append(struct packet_queue *queue, struct packet *packet)
{
    list_append(&queue->packets, &packet->link);
    queue->bytes += packet_size(packet);
    queue->count++;
}

struct packet *packet_queue_pop(struct packet_queue *queue)
{
    struct packet *packet = packet_queue_first(queue);

    if (packet) {
        list_remove(&packet->link);
        queue->bytes -= packet_size(packet);
        queue->count--;
    }
    return packet;
}

void packet_queue_clear(struct packet_queue *queue)
{
    while (queue->count > 0)
        packet_free(packet_queue_pop(queue));
}

/* A peek leaves the descriptors queued, and gets references of its own. */
static void give_ancillary(struct packet *packet, struct message *message)
{
    ancillary_release(&message->ancillary);
    message->ancillary = packet->ancillary;
    if (!(message->flags & MSG_PEEK))
        packet->ancillary.files = NULL;
    else if (packet->ancillary.files)
        message->ancillary.files = passed_files_copy(packet->ancillary.files);
}

long packet_queue_read_datagram(struct packet_queue *queue, struct message *message)
{
    struct packet *packet = packet_queue_first(queue);
    size_t size = packet_size(packet), fitting = MIN(size, guest_io_left(message->io));
    long result = message->flags & MSG_TRUNC ? size : fitting;

    if (fitting > 0 && guest_io_put(message->io, packet->data + packet->start, fitting) != (long)fitting) {
        result = -EFAULT;
    } else {
        message->result_flags |= fitting < size ? MSG_TRUNC : 0;
        message->address.length = packet->source_length;
        memcpy(&message->address.storage, packet->data, packet->source_length);
        give_ancillary(packet, message);
    }
    if (!(message->flags & MSG_PEEK))
        packet_free(packet_queue_pop(queue));
    return result;
}

static bool same_sender(const struct ancillary *first, const struct ancillary *second)
{
    return memcmp(&first->credentials, &second->credentials, sizeof(first->credentials)) == 0;
}

static long extend_last_piece(struct packet_queue *queue, struct packet *last, struct message *message, size_t size)
{
    long copied = guest_io_get(message->io, last->data + last->end, size);

    if (copied > 0) {
        last->end += copied;
        queue->bytes += copied;
    }
    return copied;
}

long packet_queue_write_stream(struct packet_queue *queue, struct message *message, size_t room)
{
    size_t wanted = MIN(room, guest_io_left(message->io)), count = 0;
    struct packet *last = list_last(&queue->packets, struct packet, link);
    struct packet *pieces[PIECES_PER_COPY];
    struct iovec parts[PIECES_PER_COPY];

    if (last && last->capacity - last->end >= wanted && !last->ancillary.files && !message->ancillary.files &&
        same_sender(&last->ancillary, &message->ancillary))
        return extend_last_piece(queue, last, message, wanted);

    for (; wanted > 0 && count < PIECES_PER_COPY; count++) {
        size_t size = MIN(wanted, LARGEST_PIECE);
        pieces[count] = packet_new(NULL, MAX(size, SMALLEST_PIECE));
        if (!pieces[count])
            break;
        parts[count] = (struct iovec){ pieces[count]->data, size };
        wanted -= size;
    }
    long copied = count > 0 ? guest_io_get_vector(message->io, parts, count) : -ENOMEM;
    size_t left = MAX(copied, 0);
    for (size_t i = 0; i < count; i++) {
        if (left == 0) {
            packet_free(pieces[i]);
            continue;
        }
        pieces[i]->end = MIN(left, parts[i].iov_len);
        left -= pieces[i]->end;
        take_ancillary(pieces[i], message);
        packet_queue_append(queue, pieces[i]);
    }
    return copied;
}

/* The unread bytes that one copy takes, and the pieces that they lie in. */
struct stream_run {
    struct packet *pieces[PIECES_PER_COPY];
    struct iovec parts[PIECES_PER_COPY];
    size_t count, size;
};

static void find_run(struct packet_queue *queue, struct message *message, const struct stream_read *read,
                     struct stream_run *run)
{
    size_t skip = read->skip, wanted = MIN(read->limit, guest_io_left(message->io));

    run->count = run->size = 0;
    list_for_each(piece, &queue->packets, struct packet, link) {
        if (skip >= packet_size(piece)) {
            skip -= packet_size(piece);
            continue;
        }
        if (read->splits_by_sender && run->count > 0 && !same_sender(&piece->ancillary, &run->pieces[0]->ancillary)) {
            message->at_boundary = true;
            return;
        }
        size_t size = MIN(packet_size(piece) - skip, wanted - run->size);
        run->pieces[run->count] = piece;
        run->parts[run->count++] = (struct iovec){ piece->data + piece->start + skip, size };
        run->size += size;
        skip = 0;
        message->at_boundary = piece->ancillary.files != NULL;
        if (message->at_boundary || run->size == wanted || run->count == PIECES_PER_COPY)
            return;
    }
}

long packet_queue_read_stream(struct packet_queue *queue, struct message *message, const struct stream_read *read)
{
    struct stream_run run;

    find_run(queue, message, read, &run);
    long copied = run.size;
    if (read->discards)
        guest_io_skip(message->io, run.size);
    else if (run.size > 0)
        copied = guest_io_put_vector(message->io, run.parts, run.count);

    size_t left = MAX(copied, 0);
    for (size_t i = 0; i < run.count && left > 0; i++) {
        size_t taken = MIN(left, run.parts[i].iov_len);
        left -= taken;
        give_ancillary(run.pieces[i], message);
        if (message->flags & MSG_PEEK)
            continue;
        run.pieces[i]->start += taken;
        queue->bytes -= taken;
        if (packet_size(run.pieces[i]) == 0)
            packet_free(packet_queue_pop(queue));
    }
    return copied;
}
