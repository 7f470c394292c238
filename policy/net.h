/*
 * The network that a sandbox is granted, as plain data, and the questions asked of it.
 *
 * The sentry asks them so that it can refuse at once. The net gofer asks them again, and its answer is what counts.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "policy/net_resolv_conf.h"

/*
 * The text of the guest's /etc/resolv.conf. The sentry answers at this address whether or not anything is granted.
 * It always answers in the end, so the guest is as patient as glibc can be, and the host's time-outs decide.
 */
#define NET_GUEST_RESOLV_CONF "nameserver 127.0.0.53\noptions timeout:30 attempts:5\n"
#define NET_GUEST_RESOLVER NET_IPV4(127, 0, 0, 53)

enum net_grant_kind {
    NET_GRANT_NAME,      /* exactly `name` */
    NET_GRANT_DOMAIN,    /* *.name: every name beneath it, but not `name` itself */
    NET_GRANT_BLOCK,     /* the addresses that share `prefix` bits with `address` */
    NET_GRANT_LOCALHOST, /* the host's 127.0.0.1 and ::1 */
};

struct net_grant {
    enum net_grant_kind kind;
    char name[NET_NAME_SIZE];
    struct net_address address;
    unsigned prefix;
    uint16_t port; /* 0 for every port */
};

/* --add-host */
struct net_host_entry {
    char name[NET_NAME_SIZE];
    struct net_address address;
    bool is_gateway; /* host-gateway: the loopback address is the host's, never the sandbox's */
};

/* -p */
struct net_publication {
    struct net_endpoint host; /* a port of 0 is any, until the net gofer has taken one */
    uint16_t guest_port;
    bool is_udp;
};

/* All zeros is `--network none`. */
struct net_policy {
    bool host_network;
    bool container; /* the host's network is the container's own: loopback, ports and interfaces are the real ones */
    struct net_grant *grants;
    size_t grant_count;
    struct net_host_entry *hosts;
    size_t host_count;
    struct net_endpoint *name_servers; /* none: those of the host's /etc/resolv.conf */
    size_t name_server_count;
    struct resolv_conf *resolv_conf; /* a container's, in place of the host's; or NULL */
    struct net_publication *publications;
    size_t publication_count;
    uint64_t bytes_per_second; /* --net-rate, each way; 0 for no limit */
};

/*
 * One for each flag. Each returns NULL, or a constant phrase that says what is wrong with `text` and what is expected,
 * to follow the flag and its value in a message.
 */
const char *net_policy_set_mode(struct net_policy *policy, const char *text);        /* --network */
const char *net_policy_add_grant(struct net_policy *policy, const char *text);       /* --allow-net */
const char *net_policy_add_host(struct net_policy *policy, const char *text);        /* --add-host */
const char *net_policy_add_name_server(struct net_policy *policy, const char *text); /* --dns */
const char *net_policy_add_publication(struct net_policy *policy, const char *text); /* -p */

/* Reads HOST[:PORT] as --allow-net does. */
const char *net_grant_parse(const char *text, struct net_grant *grant);

void net_policy_destroy(struct net_policy *policy);

/* Whether a guest may connect to anything outside. */
bool net_policy_has_way_out(const struct net_policy *policy);

/* In these questions a name is normalised, and port 0 asks about any port at all. */
bool net_grant_covers_name(const struct net_grant *grant, const char *name, uint16_t port);
bool net_grant_covers_address(const struct net_grant *grant, const struct net_endpoint *endpoint);

bool net_policy_allows_name(const struct net_policy *policy, const char *name, uint16_t port);

/*
 * Whether the name is granted by a wildcard alone. Such a name is never tried under a search domain: the guest chooses
 * its first labels, which would reach the name servers, and perhaps the hosts, of a domain that nobody granted.
 */
bool net_policy_has_only_wildcard_for(const struct net_policy *policy, const char *name);

/*
 * A block covers loopback or link-local addresses only if it consists of them, so 0.0.0.0/0 opens neither the host's
 * own services nor a cloud's metadata.
 */
bool net_policy_allows_address(const struct net_policy *policy, const struct net_endpoint *endpoint);

/* Whether a granted name may lead to this address: it is public, granted too, or given for the name by --add-host. */
bool net_policy_allows_resolved(const struct net_policy *policy, const char *name, const struct net_endpoint *endpoint);

/* Whether a grant names this very port of the host's loopback, which then hides the sandbox's own. */
bool net_policy_lends_port(const struct net_policy *policy, const struct net_endpoint *endpoint);

/* Whether a guest that binds this address does so on the host too. */
bool net_policy_allows_listening(const struct net_policy *policy, const struct net_address *address);
