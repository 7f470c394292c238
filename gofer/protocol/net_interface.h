/* A network interface, as the net gofer reports a container's and as the sentry shows any. */
#pragma once

#include <net/if.h>

#include "gofer/protocol/net.h"

#define INTERFACES_MAX 32

struct interface_address {
    struct net_address address;
    struct net_address gateway; /* of the default route, or all zeros */
    uint32_t prefix;            /* in its own family's bits; 0 if the interface has no address of the family */
};

/* It has no padding, and crosses the channel as it is. */
struct interface {
    int32_t index;
    uint32_t flags, mtu;
    char name[IFNAMSIZ];
    uint16_t hardware_type;
    uint8_t hardware_address[6];
    struct interface_address ipv4, ipv6;
};

struct interface_table {
    struct interface interfaces[INTERFACES_MAX];
    size_t count;
};

static inline bool interface_has_gateway(const struct interface_address *address)
{
    return !net_address_is_any(&address->gateway);
}
