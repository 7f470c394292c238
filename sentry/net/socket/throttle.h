/* --net-rate: one budget for all that leaves the sandbox, and one for all that enters it. */
#pragma once

#include "base/clock.h"

struct throttle {
    uint64_t bytes_per_second; /* 0 for no limit */
    int64_t paid_until;        /* the moment by which the rate will have covered all that has passed */
    uint64_t total;            /* bytes, limit or none */
};

/* How many of `wanted` bytes may pass now: 0 until throttle_opening(). */
size_t throttle_allowance(const struct throttle *throttle, size_t wanted);
/* A datagram may overdraw the allowance, since it cannot be cut. */
void throttle_charge(struct throttle *throttle, size_t bytes);
int64_t throttle_opening(const struct throttle *throttle);
