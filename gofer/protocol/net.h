/*
 * What the sentry and the net gofer say to each other, in base/wire.h's encoding over a SOCK_SEQPACKET pair.
 *
 * A request starts with u8 enum net_request and a u64 id of the sentry's choosing. Requests run side by side, and
 * each but CANCEL gets one reply, in any order. An endpoint is 16 bytes of address and a u32 port.
 */
#pragma once

#include <string.h>

#include "base/wire.h"
#include "policy/net_address.h"

enum net_request {
    /*
     * u8 enum net_transport, string name, endpoint, u64 id of the NET_LISTEN whose port UDP is to be sent from, or 0.
     * With a name, the endpoint's address is ignored. The reply brings a connected, non-blocking socket: for TCP the
     * host's own, with its endpoint as the payload in a container; for UDP a flow (see below). -EACCES with a payload
     * means that the name led only inward, and gives the 16 bytes of one such address. A failure with a u32 is the
     * proxy's: its HTTP status, or 0 if it gave none.
     */
    NET_CONNECT,
    /*
     * struct net_unix_request. The reply brings a relay: a stream, or a SOCK_SEQPACKET socket to send datagrams into.
     * In a container, a stream's payload is a struct net_unix_peer.
     */
    NET_CONNECT_UNIX,
    /*
     * string name, u32 DNS type. For A and AAAA the reply says only whether the name has any address; for other types
     * its payload is the name server's whole response. -ENOENT: no such name. -ENODATA: no record of that type.
     */
    NET_RESOLVE,
    /* u8 enum net_transport, endpoint, u8 IPv6 only. On the host's network: publishes a port until it is cancelled. */
    NET_LISTEN,
    /* Ends the request with this id, if it still runs. A reply may already be on its way. */
    NET_CANCEL,
    /* struct net_unix_request. Holds the name until it is cancelled. For datagrams, the reply brings their relay. */
    NET_BIND_UNIX,
    /* u64 id of a stream's NET_BIND_UNIX. The reply is as NET_CONNECT_UNIX's, once a host process has connected. */
    NET_ACCEPT_UNIX,
};

enum net_transport {
    NET_TCP,
    NET_UDP,
};

/* The gofer's messages start with one of these, as a u8. */
enum net_notice {
    /* u64 id, u32 errno or 0, bytes payload; perhaps a descriptor. */
    NET_REPLY,
    /* u8 enum net_transport, the guest's endpoint (its address may be "any"), the peer's; a socket or a flow. */
    NET_INBOUND,
    /* bytes: an array of struct interface. In a container, as the first message and after each change. */
    NET_INTERFACES,
};

#define NET_PAYLOAD_MAX UINT16_MAX /* the largest DNS message */
#define NET_MESSAGE_MAX (NET_PAYLOAD_MAX + 64)
#define NET_REQUEST_MAX (NET_NAME_SIZE + 64)

/*
 * A flow is a SOCK_SEQPACKET pair that carries the datagrams exchanged with one peer, since a real UDP socket could be
 * aimed elsewhere. Each message is one of these bytes, and then the datagram.
 */
enum net_flow_tag {
    NET_FLOW_DATA,
    NET_FLOW_REFUSED, /* the peer's port is closed */
};

#define NET_FLOW_MESSAGE_MAX (1 + UINT16_MAX)

#define NET_UNIX_PATH_SIZE NET_NAME_SIZE
#define NET_UNIX_NEW_NAME_MAX 80 /* what fits in an address, after the way to its folder */
#define NET_UNIX_DATAGRAM_MAX (64 * KIB)

/* A POLICY_MOUNT_SOCKET, with an empty path; or a place beneath a mount that `shares_sockets`. */
struct net_unix_name {
    uint32_t mount_index;
    char path[NET_UNIX_PATH_SIZE];
};

struct net_unix_request {
    struct net_unix_name name;
    bool is_datagram;
    uint32_t uid, gid; /* the guest's */
    uint32_t mode;     /* of a new socket */
};

struct net_unix_peer {
    uint32_t uid, gid;
};

static inline void write_unix_request(struct wire_writer *writer, const struct net_unix_request *request)
{
    write_u32(writer, request->name.mount_index);
    write_string(writer, request->name.path);
    write_u8(writer, request->is_datagram);
    write_u32(writer, request->uid);
    write_u32(writer, request->gid);
    write_u32(writer, request->mode);
}

static inline void read_unix_request(struct wire_reader *reader, struct net_unix_request *request)
{
    request->name.mount_index = read_u32(reader);
    const char *path = read_string(reader, NET_UNIX_PATH_SIZE - 1);
    memcpy(request->name.path, path, strlen(path) + 1);
    request->is_datagram = read_u8(reader);
    request->uid = read_u32(reader);
    request->gid = read_u32(reader);
    request->mode = read_u32(reader);
}

static inline void write_endpoint(struct wire_writer *writer, const struct net_endpoint *endpoint)
{
    write_fixed(writer, endpoint->address.bytes, sizeof(endpoint->address.bytes));
    write_u32(writer, endpoint->port);
}

static inline struct net_endpoint read_endpoint(struct wire_reader *reader)
{
    struct net_endpoint endpoint = { 0 };

    read_fixed(reader, endpoint.address.bytes, sizeof(endpoint.address.bytes));
    uint32_t port = read_u32(reader);
    reader->failed |= port > UINT16_MAX;
    endpoint.port = port;
    return endpoint;
}

static inline enum net_transport read_transport(struct wire_reader *reader)
{
    uint8_t transport = read_u8(reader);

    reader->failed |= transport > NET_UDP;
    return transport == NET_UDP ? NET_UDP : NET_TCP;
}
