/*
 * The sandbox's name server. It gives each granted name an IPv4 address of its own from 198.18.0.0/15, so that a
 * connection to that address names its host exactly. For any other name it says "no such name", and asks nobody.
 */
#pragma once

#include "policy/net.h"
#include "sentry/net/message.h"

struct resolver;

/* A container keeps its own resolv.conf. If its names need grants, the resolver is wherever that points. */
bool resolver_is_at(const struct net_policy *policy, const struct net_endpoint *endpoint);

/* Takes one UDP query from `client`, and returns its size. The response reaches that port now or later. */
long resolver_ask(struct task *task, const struct net_endpoint *client, const struct net_endpoint *server,
                  struct message *message);

/* The name that this address stands for, which lasts as long as the resolver; or NULL. `resolver` may be NULL. */
const char *resolver_name_of(const struct resolver *resolver, const struct net_address *address);

/* NULL is allowed. */
void resolver_free(struct resolver *resolver);
