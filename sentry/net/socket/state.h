/* The network of one sandbox: what kernel->net points to. Only sentry/net/ looks inside. */
#pragma once

#include "base/hash.h"
#include "policy/net.h"
#include "sentry/core/kernel.h"
#include "sentry/net/socket/gofer.h"
#include "sentry/net/socket/interfaces.h"
#include "sentry/net/socket/throttle.h"

#define NET_SCRATCH_BYTES (256 * KIB)

struct net {
    struct kernel *kernel;
    const struct net_policy *policy;
    struct list sockets; /* struct socket.link: every one */
    uint8_t *scratch;    /* see net_scratch() */

    /* Unix sockets. */
    struct hash_table unix_names; /* those bound to an abstract name or to an inode */
    struct list stalled_senders;  /* those that wait for room in a socket that is not their stream peer */
    struct list host_sockets;     /* the inodes that -v leads to the host */
    uint32_t last_automatic_name;

    /* Descriptors on their way through Unix sockets. */
    size_t files_in_flight;
    struct list sockets_in_flight;
    struct list dropped_files;
    bool is_dropping_files;
    struct loop_timer collection;

    /* TCP, UDP and netlink. */
    struct interface_table interfaces;
    struct hash_table ports, netlink_ports;
    uint32_t port_cursor;
    uint32_t last_netlink_port;

    /* The way out. */
    struct gofer_link gofer;
    struct resolver *resolver; /* NULL until the first query */
    struct throttle upload, download;
};

/* NET_SCRATCH_BYTES to stage a transfer in, valid until the caller parks or calls another user of it; or NULL. */
uint8_t *net_scratch(struct net *net);
