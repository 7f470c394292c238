/* The interfaces that a guest sees: lo, and eth0 if there is a way out; or else a container's real ones. */
#pragma once

#include "gofer/protocol/net_interface.h"
#include "platform/platform.h"

struct task;

#define INTERFACE_QUEUE_LENGTH 1000

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name
#define interface_for_each(item, table) \
    for (const struct interface *item = (table)->interfaces; item < (table)->interfaces + (table)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

void interfaces_init(struct interface_table *table, bool has_way_out);

/* NULL if there is no such interface. */
const struct interface *interface_by_index(const struct interface_table *table, int index);
const struct interface *interface_by_name(const struct interface_table *table, const char *name);
/* The one through which `remote` is reached, or NULL. */
const struct interface *interface_towards(const struct interface_table *table, const struct net_address *remote);

static inline const struct interface_address *interface_address(const struct interface *interface, bool ipv4)
{
    return ipv4 ? &interface->ipv4 : &interface->ipv6;
}

/* Whether the address is one of the sandbox's own. */
bool interfaces_own(const struct interface_table *table, const struct net_address *address);
/* The sandbox's address for talking to `remote`: loopback, if there is no better. */
struct net_address interfaces_source_for(const struct interface_table *table, const struct net_address *remote);

/* SIOCGIFCONF and its kin; -ENOTTY for any other request. */
long interfaces_ioctl(struct task *task, const struct interface_table *table, unsigned request, guest_addr argument);
