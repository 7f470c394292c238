/* The interfaces that a guest sees: lo, and eth0 if there is a way out. They never change. */
#pragma once

#include <net/if.h>

#include "platform/platform.h"
#include "policy/net_address.h"

struct net;
struct task;

enum interface_index {
    INTERFACE_LOOPBACK = 1,
    INTERFACE_ETHERNET,
};

#define INTERFACE_QUEUE_LENGTH 1000

struct interface_address {
    struct net_address address;
    unsigned prefix;            /* in its own family's bits */
    struct net_address gateway; /* of eth0 */
};

struct interface {
    enum interface_index index;
    char name[IFNAMSIZ];
    unsigned flags, mtu;
    uint16_t hardware_type;
    uint8_t hardware_address[6];
    struct interface_address ipv4, ipv6;
};

/* NULL if there is no such interface. Indices have no gaps. */
const struct interface *interface_by_index(const struct net *net, int index);
const struct interface *interface_by_name(const struct net *net, const char *name);

static inline const struct interface_address *interface_address(const struct interface *interface, bool ipv4)
{
    return ipv4 ? &interface->ipv4 : &interface->ipv6;
}

/* Whether the address is one of the sandbox's own. */
bool interface_owns(const struct net *net, const struct net_address *address);
/* The sandbox's address, and the gateway's, for talking to `remote`. */
const struct interface_address *interface_towards(const struct net_address *remote);

/* SIOCGIFCONF and its kin; -ENOTTY for any other request. */
long interface_ioctl(struct task *task, const struct net *net, unsigned request, guest_addr argument);
