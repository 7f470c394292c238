/* Netlink sockets, which talk only to the sentry, and only to ask. */
#pragma once

#include "sentry/net/socket/socket.h"

MUST_USE int netlink_create(struct net *net, struct socket_kind kind, struct socket **result);

bool file_is_netlink(struct file *file);
/* Queues a datagram from the kernel on a netlink socket, as mq_notify does. */
void netlink_deliver(struct file *file, const void *bytes, size_t size);
