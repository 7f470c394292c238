/*
 * The sandbox's name server. It gives each granted name an IPv4 address of its own from 198.18.0.0/15, so that a
 * connection to that address names its host exactly. For any other name it says "no such name", and asks nobody.
 */
#pragma once

#include "policy/net.h"
#include "sentry/net/socket/message.h"

struct net;
struct resolver;
struct resolver_stream;

/* Where a response goes: into a TCP connection if there is one, or else from `server` to a UDP port. */
struct resolver_client {
    struct resolver_stream *stream;
    struct net_endpoint own, server;
};

/* A container keeps its own resolv.conf. If its names need grants, the resolver is wherever that points. */
bool resolver_is_at(const struct net_policy *policy, const struct net_endpoint *endpoint);

/* Takes the first DNS_QUERY_MAX bytes of a query. The response follows now or later. Returns 0 or -ENOBUFS. */
MUST_USE int resolver_ask(struct task *task, const struct resolver_client *client, const uint8_t *query, size_t size);
/* The same for a datagram, whose size it returns. */
long resolver_take_datagram(struct task *task, const struct resolver_client *client, struct message *message);

/* Whether a response is still to go into this stream. `resolver` may be NULL in both. */
bool resolver_owes(const struct resolver *resolver, const struct resolver_stream *stream);
void resolver_forget(struct resolver *resolver, const struct resolver_stream *stream);

/* The name that this address stands for, which lasts as long as the resolver; or NULL. `resolver` may be NULL. */
const char *resolver_name_of(const struct resolver *resolver, const struct net_address *address);

/* NULL is allowed. */
void resolver_free(struct resolver *resolver);
