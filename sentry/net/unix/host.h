/*
 * Unix sockets whose other end is the host's, through the net gofer: those that -v grants and, in a container, those in
 * its volumes. Bytes and datagrams cross, but no descriptors. The functions with a task park it until the gofer
 * answers.
 */
#pragma once

#include "sentry/net/unix/unix.h"

struct new_node;
struct path;

/* Whether the socket file at `place` is one that the host has, or would have; and if so, by which name. */
bool unix_host_names(const struct socket *seeker, const struct path *place, struct net_unix_name *name);

int unix_host_connect(struct task *task, struct unix_socket *socket, const struct socket_address *address,
                      const struct net_unix_name *name);
/* Sends a datagram to `name`, or with NULL to the host socket that it is connected to. */
long unix_host_send(struct task *task, struct unix_socket *socket, const struct net_unix_name *name,
                    struct message *message);
bool unix_host_is_peer(const struct unix_socket *socket);
/* A datagram socket connects elsewhere. */
void unix_host_disconnect(struct unix_socket *socket);

/* Makes the socket file, so that host processes reach this socket too. */
int unix_host_bind(struct task *task, struct unix_socket *socket, const struct net_unix_name *name,
                   const struct new_node *node);
/* Asks for the host's next connection, if the socket listens there and has room. */
void unix_host_await_arrival(struct unix_socket *listener);

void unix_host_close(struct unix_socket *socket);
/*
 * Makes `inode`, a socket inode, lead to the host Unix socket that policy->mounts[mount_index] grants. Takes a
 * reference of its own. Call after net_init(). Returns 0 or -ENOMEM.
 */
int unix_attach_host_socket(struct kernel *kernel, struct inode *inode, size_t mount_index);
void unix_detach_host_sockets(struct net *net);
