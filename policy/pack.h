/* The part of a policy that one confined process gets. */
#pragma once

#include "base/parcel.h"
#include "policy/policy.h"

enum policy_reader {
    POLICY_FOR_SENTRY,     /* nothing about the host: no path but a socket's, no hiding rule, no name server */
    POLICY_FOR_FILE_GOFER, /* the mounts, and what is hidden or masked */
    POLICY_FOR_NET_GOFER,  /* the network, and the kind of each mount */
};

/* Each follows pointers that are in the parcel. */
void policy_pack(struct parcel *parcel, const struct policy **pointer, enum policy_reader reader);
void net_policy_pack(struct parcel *parcel, struct net_policy *net);

/* For the file gofer's copy, which comes without its indexes. Returns 0 or -ENOMEM. */
MUST_USE int policy_index(struct policy *policy);
