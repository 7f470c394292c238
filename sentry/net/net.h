/* The network as a whole: its life, and making a socket of any family. The calls on one are in socket/socket.h. */
#pragma once

#include "base/error.h"
#include "sentry/net/socket/socket.h"

/* Makes kernel->net, from the policy and the channel to the net gofer, if there is one. */
int net_init(struct kernel *kernel, struct error *error);
void net_destroy(struct kernel *kernel);

/* The bytes that have entered and left the sandbox. */
void net_count_traffic(const struct kernel *kernel, uint64_t *in, uint64_t *out);

/* `kind.type` is without SOCK_NONBLOCK and SOCK_CLOEXEC. */
MUST_USE int socket_create(struct task *task, struct socket_kind kind, struct socket **result);
MUST_USE int socket_create_pair(struct task *task, struct socket_kind kind, struct socket *pair[2]);

/* A file of /proc/net. `write` appends its whole text. */
struct net_proc_file {
    const char *name;
    void (*write)(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text);
    int family, protocol; /* of a table of TCP, UDP or raw sockets */
};

extern const struct net_proc_file net_proc_files[];
extern const size_t net_proc_file_count;
