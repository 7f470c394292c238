/* The net gofer: the one process of a sandbox that connects, listens and resolves on the host. */
#pragma once

#include "base/confine.h"
#include "base/error.h"
#include "base/parcel.h"
#include "gofer/net/name_files.h"
#include "gofer/net/proxy_settings.h"
#include "policy/policy.h"

/* The launcher prepares this, so that a bad setting is reported before any guest runs. */
struct net_gofer_config {
    const struct policy *policy;
    int channel; /* one end of a SOCK_SEQPACKET pair with the sentry */
    struct proxy_settings proxies;
    int *fds; /* or -1: one for each publication, one for each mount, the socket for name files, and netlink */
    size_t fd_count;
};

/* Whether the policy grants a way out, a published port or a host Unix socket. If not, start no gofer. */
bool net_gofer_is_needed(const struct policy *policy);

/*
 * Given the policy and the channel, binds the published ports and reads the proxy variables of this process. It writes
 * the host port that it took into each publication that asks for any. If the gofer looks up names, it sets
 * `*name_files`, for the caller to serve. Call net_gofer_release() either way.
 */
MUST_USE int net_gofer_prepare(struct net_gofer_config *config, struct name_files **name_files, struct error *error);
/* Frees all but the policy and the channel. */
void net_gofer_release(struct net_gofer_config *config);

parcel_packer net_gofer_pack;

/*
 * For base/spawn.h. Confines the process with the narrowest of its filters that serves the policy, and serves until the
 * sentry closes its end or breaks the protocol.
 */
int net_gofer_main(const struct net_gofer_config *config, const struct filters *filters);
