/* Asking the net gofer for a connection: the sentry's own check of the policy, and the reports of how it went. */
#pragma once

#include "sentry/net/socket/gofer.h"

/* A request for a TCP connection or a UDP flow. Zero it, set `done`, and embed it in its owner. */
struct outside_attempt {
    /* Takes over the host descriptor, or gets a negative errno. Runs outside any fiber, and may free the attempt. */
    void (*done)(struct outside_attempt *attempt, int fd);
    uint64_t publication;       /* UDP: the published port to send from, or 0 */
    struct net_endpoint source; /* TCP in a container: set to the host socket's own address */
    struct gofer_call call;
    struct task *task; /* a reference, for the reports */
    enum net_transport transport;
    const char *name; /* the resolver's, or NULL */
    struct net_endpoint endpoint;
};

/* Whether traffic for `destination` leaves the sandbox. `is_served` says that a guest's socket would take it. */
bool outside_takes(const struct net *net, const struct net_endpoint *destination, bool is_served);

/* Returns 0 if `done` will follow. A refusal is reported, and is -ENETUNREACH with no network or else -EACCES. */
MUST_USE int outside_connect(struct task *task, struct outside_attempt *attempt, enum net_transport transport,
                             const struct net_endpoint *destination);
/* Reports that the attempt was given up. Does nothing to one that is not under way. */
void outside_cancel(struct net *net, struct outside_attempt *attempt);

/* Reports the refusal and returns its errno. */
int outside_refuse(struct task *task, const struct net_endpoint *destination);
