/* The sentry's side of the net gofer's channel. Requests never hold up the kernel thread. */
#pragma once

#include "base/hash.h"
#include "base/loop.h"
#include "gofer/protocol/net.h"
#include "sentry/net/socket/packet.h"

struct net;

/* A peer on the host has reached a published port. Takes over `fd`. */
typedef void host_arrival(struct net *net, struct net_endpoint *local, struct net_endpoint *peer, int fd);

struct gofer_link {
    host_arrival *tcp_arrives, *udp_arrives; /* set before gofer_link_open() */
    int fd;                                  /* -1 without a gofer */
    struct loop_watch watch;
    struct hash_table calls;
    struct packet_queue unsent; /* requests for which the channel had no room */
};

struct gofer_reply {
    int result; /* 0 or a negative errno */
    int fd;     /* or -1. Closed afterwards, unless `done` takes it */
    const uint8_t *payload;
    size_t payload_size;
};

/* Zero it, set `done`, and embed it in its owner. `done` runs outside any fiber, and may free the call. */
struct gofer_call {
    void (*done)(struct gofer_call *call, struct gofer_reply *reply);
    struct hash_node node;
    uint64_t id; /* 0 unless a reply is awaited */
};

MUST_USE int gofer_link_open(struct net *net, int fd);
/* Fails the calls that are left. */
void gofer_link_close(struct net *net);

/* These return 0 once the request is on its way. `name` may be NULL. */
MUST_USE int gofer_connect(struct net *net, struct gofer_call *call, enum net_transport transport, const char *name,
                           const struct net_endpoint *endpoint, uint64_t publication);
MUST_USE int gofer_resolve(struct net *net, struct gofer_call *call, const char *name, unsigned type);
MUST_USE int gofer_accept_unix(struct net *net, struct gofer_call *call, uint64_t binding);
/* Does nothing to a call that awaits no reply. */
void gofer_cancel(struct net *net, struct gofer_call *call);

/* These park the task until the reply comes, or it is killed. The first returns a relay, and may fill in `peer`. */
MUST_USE int gofer_connect_unix(struct task *task, const struct net_unix_request *local, struct net_unix_peer *peer);
/* `*binding` is to be withdrawn. Only a datagram socket gets a `*relay`. */
MUST_USE int gofer_bind_unix(struct task *task, const struct net_unix_request *local, uint64_t *binding, int *relay);
MUST_USE int gofer_publish(struct task *task, enum net_transport transport, const struct net_endpoint *endpoint,
                           bool ipv6_only, uint64_t *publication);
/* Does nothing if `*publication` is 0, which it is afterwards. */
void gofer_withdraw(struct net *net, uint64_t *publication);
