/* setsockopt and getsockopt. */
#pragma once

#include <sys/socket.h>

#include "base/macros.h"

struct socket;
struct task;

/* What /proc/sys/net shows. */
#define NET_BUFFER_BYTES 212992 /* a socket's to begin with, and the most that may be asked for */
#define NET_BACKLOG_MAX 4096
#define NET_EPHEMERAL_FIRST 32768
#define NET_EPHEMERAL_LAST 60999

/*
 * The options that are one integer. Those that tune a wire (keep-alive, Nagle, congestion) have nothing to act on
 * between two sockets of the sandbox, and are only remembered.
 */
enum socket_option {
    OPTION_BROADCAST,
    OPTION_DEBUG,
    OPTION_DONT_ROUTE,
    OPTION_KEEP_ALIVE,
    OPTION_MARK,
    OPTION_NO_CHECK,
    OPTION_PASS_CREDENTIALS,
    OPTION_PASS_SECURITY,
    OPTION_PRIORITY,
    OPTION_RECEIVE_BUFFER,
    OPTION_RECEIVE_LOW_WATER,
    OPTION_REUSE_ADDRESS,
    OPTION_REUSE_PORT,
    OPTION_SEND_BUFFER,
    OPTION_TIMESTAMP,
    OPTION_TIMESTAMP_NS,
    OPTION_URGENT_INLINE,

    OPTION_IP_BIND_NO_PORT,
    OPTION_IP_FREE_BIND,
    OPTION_IP_MTU_DISCOVERY,
    OPTION_IP_MULTICAST_ALL,
    OPTION_IP_MULTICAST_LOOP,
    OPTION_IP_MULTICAST_TTL,
    OPTION_IP_PACKET_INFO,
    OPTION_IP_RECEIVE_ERRORS,
    OPTION_IP_RECEIVE_OPTIONS, /* no datagram has any */
    OPTION_IP_RECEIVE_TOS,
    OPTION_IP_RECEIVE_TTL,
    OPTION_IP_TOS,
    OPTION_IP_TTL,

    OPTION_IPV6_CLASS,
    OPTION_IPV6_DONT_FRAGMENT,
    OPTION_IPV6_HOPS,
    OPTION_IPV6_MTU_DISCOVERY,
    OPTION_IPV6_MULTICAST_HOPS,
    OPTION_IPV6_MULTICAST_LOOP,
    OPTION_IPV6_ONLY,
    OPTION_IPV6_PACKET_INFO,
    OPTION_IPV6_RECEIVE_CLASS,
    OPTION_IPV6_RECEIVE_ERRORS,
    OPTION_IPV6_RECEIVE_HOPS,

    OPTION_TCP_CORK,
    OPTION_TCP_DEFER_ACCEPT,
    OPTION_TCP_FAST_OPEN,
    OPTION_TCP_FIN_SECONDS,
    OPTION_TCP_KEEP_COUNT,
    OPTION_TCP_KEEP_IDLE,
    OPTION_TCP_KEEP_INTERVAL,
    OPTION_TCP_NO_DELAY,
    OPTION_TCP_QUICK_ACK,
    OPTION_TCP_SEGMENT,
    OPTION_TCP_SYN_COUNT,
    OPTION_TCP_UNSENT_LOW_WATER,
    OPTION_TCP_USER_TIMEOUT,
    OPTION_TCP_WINDOW_CLAMP,

    OPTION_NETLINK_CAP_ACK,
    OPTION_NETLINK_EXTENDED_ACK,
    OPTION_NETLINK_NO_OVERRUN,
    OPTION_NETLINK_PACKET_INFO,
    OPTION_NETLINK_STRICT,
    OPTION_COUNT,
};

/* What an accepted socket inherits from its listener. */
struct socket_options {
    int values[OPTION_COUNT];
    int64_t receive_timeout, send_timeout; /* in nanoseconds: 0 for none, negative for "do not wait" */
    struct linger linger;
    bool has_sized_buffers; /* the guest chose a size, so TCP does not grow them */
};

/* A copy of what the guest gives or gets. */
struct option_value {
    int level, name;
    size_t size;   /* as the guest gave it; a getter lowers it. At most sizeof(bytes) of it are here */
    size_t needed; /* if not 0, the size that the guest is told, even with -ERANGE */
    union {
        int integer;
        uint8_t bytes[1024];
    };
};

void socket_options_init(struct socket_options *options);
int socket_set_option(struct task *task, struct socket *socket, const struct option_value *value);
int socket_get_option(struct socket *socket, struct option_value *value);

/* For getters: gives as much of the answer as the guest has room for. They return 0. */
int option_answer(struct option_value *value, const void *bytes, size_t size);
