/*
 * The net gofer: the one process of a sandbox that connects, listens and resolves on the host.
 *
 * The launcher calls net_gofer_new() before it forks, so that a bad setting is reported before any guest runs, and
 * net_gofer_serve() in the child. No other child may keep the gofer: it holds listening sockets and proxy passwords.
 * Fork the sentry first, or call net_gofer_free() in it.
 */
#pragma once

#include <stdbool.h>

#include "base/confine.h"
#include "base/error.h"
#include "gofer/net/name_files.h"
#include "policy/policy.h"

struct net_gofer;

/* Whether the policy grants a way out, a published port or a host Unix socket. If not, start no gofer. */
bool net_gofer_is_needed(const struct policy *policy);

/*
 * Binds the published ports, and reads the host's resolver settings and the proxy variables of this process.
 * Borrows `policy`, and writes the host port that it took into each publication that asks for any. Returns NULL and
 * fills in `error` on failure.
 */
struct net_gofer *net_gofer_new(const struct policy *policy, struct error *error);

/* For the launcher to serve, so that the gofer follows changes to those settings. NULL if it looks up no names. */
MUST_USE struct name_files *net_gofer_take_name_files(struct net_gofer *gofer);

/*
 * Closes every descriptor but its own and standard error, confines the process with the narrowest of its filters that
 * serves the policy, and serves `channel` (one end of a SOCK_SEQPACKET pair, whose other end is the sentry's) until it
 * closes. Returns 0, or -1 with `error` filled in.
 */
int net_gofer_serve(struct net_gofer *gofer, int channel, const struct filters *filters, struct error *error);

void net_gofer_free(struct net_gofer *gofer);
