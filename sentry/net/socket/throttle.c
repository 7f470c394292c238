#include "sentry/net/socket/throttle.h"

/* The most that passes at once is the rate's worth of this time. */
#define SLICES_PER_SECOND 50
#define SLICE (NS_PER_SECOND / SLICES_PER_SECOND)

size_t throttle_allowance(const struct throttle *throttle, size_t wanted)
{
    if (throttle->bytes_per_second == 0)
        return wanted;
    if (monotonic_now() < throttle_opening(throttle))
        return 0;
    return MIN(wanted, throttle->bytes_per_second / SLICES_PER_SECOND + 1);
}

void throttle_charge(struct throttle *throttle, size_t bytes)
{
    throttle->total += bytes;
    if (throttle->bytes_per_second == 0)
        return;
    int64_t now = monotonic_now();
    throttle->paid_until =
        MAX(throttle->paid_until, now) + (int64_t)(bytes * NS_PER_SECOND / throttle->bytes_per_second);
}

/* One slice early, so that a late timer costs no throughput. */
int64_t throttle_opening(const struct throttle *throttle)
{
    return throttle->paid_until - SLICE;
}
