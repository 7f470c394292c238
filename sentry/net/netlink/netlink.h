/* Netlink sockets, which talk only to the sentry, and only to ask. */
#pragma once

#include "sentry/net/socket.h"

MUST_USE int netlink_create(struct net *net, struct socket_kind kind, struct socket **result);
