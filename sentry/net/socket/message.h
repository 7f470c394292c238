/* What one send or receive carries beside its bytes. */
#pragma once

#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "policy/net_address.h"
#include "sentry/task/guest.h"

struct socket;

/* A copy of a guest's sockaddr. A length of 0 means that there is none. */
struct socket_address {
    socklen_t length;
    union {
        struct sockaddr generic;
        struct sockaddr_un local;
        union net_sockaddr inet;
        struct sockaddr_nl netlink;
        struct sockaddr_storage storage;
    };
};

/* Control messages, decoded. A zeroed one has none. */
struct ancillary {
    struct passed_files *files; /* owned */
    struct ucred credentials;   /* the sender's, if the pid is not 0 */
    struct net_address local;   /* UDP: the address to send from, or that the datagram was sent to */
    bool has_local, has_hop_limit, has_traffic_class;
    uint8_t hop_limit, traffic_class;
    int64_t time; /* of a datagram's arrival, on CLOCK_REALTIME */
};

struct message {
    struct guest_io *io;
    int flags;        /* MSG_*, as the guest gave them */
    int result_flags; /* MSG_TRUNC and the like, for the guest */
    struct socket_address address;
    struct ancillary ancillary;
    bool at_boundary; /* a stream's receive ended where even MSG_WAITALL must */
};

/* The most control data that one message takes: net.core.optmem_max. */
#define ANCILLARY_MAX (128 * KIB)
/* The most that ancillary_encode() ever writes. */
#define ANCILLARY_ENCODED_MAX 2048

/* Reads a copy of the guest's control messages. Release the result even after a failure. */
MUST_USE int ancillary_decode(struct task *task, const struct socket *socket, const void *control, size_t size,
                              struct ancillary *ancillary);

/*
 * Writes the control messages that the socket has asked for into `control`, which must be zeroed, and installs the
 * descriptors that fit. Sets MSG_CTRUNC if something does not. Returns the size.
 */
size_t ancillary_encode(struct task *task, const struct socket *socket, struct message *message, void *control,
                        size_t capacity);

void ancillary_release(struct ancillary *ancillary);

static inline void message_release(struct message *message)
{
    ancillary_release(&message->ancillary);
}
#define AUTO_MESSAGE CLEANUP(message_release)
