/* From a name to what DNS has for it, by way of resolv.conf's search list. */
#pragma once

#include "base/buffer.h"
#include "gofer/net/dial.h"

struct dns_findings {
    struct address_list addresses;
    struct buffer response; /* for other records */
    uint32_t seconds_to_live;
};

/*
 * ns_t_a finds the addresses of both families, and lowers `seconds_to_live` to what they allow. Any other type is asked
 * for under the name alone, since the response goes to the guest as it is.
 * Returns 0, -ENOENT for no such name, -ENODATA if it has no address, -EAGAIN if no server knew, or a job's errors.
 */
MUST_USE int dns_search(struct job *job, const char *name, uint16_t type, struct dns_findings *findings);
