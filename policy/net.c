/* The questions asked of a network policy. */
#include "policy/net.h"

#include <arpa/nameser.h>
#include <string.h>

#include "base/memory.h"

void net_policy_destroy(struct net_policy *policy)
{
    mem_free(policy->grants);
    mem_free(policy->hosts);
    mem_free(policy->name_servers);
    mem_free(policy->resolv_conf);
    mem_free(policy->publications);
    *policy = (struct net_policy){ 0 };
}

bool net_policy_has_way_out(const struct net_policy *policy)
{
    return policy->host_network || policy->container || policy->grant_count > 0;
}

static bool covers_port(const struct net_grant *grant, uint16_t port)
{
    return grant->port == 0 || port == 0 || grant->port == port;
}

bool net_grant_covers_name(const struct net_grant *grant, const char *name, uint16_t port)
{
    if (!covers_port(grant, port))
        return false;
    if (grant->kind == NET_GRANT_DOMAIN)
        return net_name_is_beneath(name, grant->name);
    return grant->kind == NET_GRANT_NAME && strcmp(name, grant->name) == 0;
}

bool net_grant_covers_address(const struct net_grant *grant, const struct net_endpoint *endpoint)
{
    const struct net_address *address = &endpoint->address;
    bool is_ipv4 = net_address_is_ipv4(address);

    if (!covers_port(grant, endpoint->port))
        return false;
    if (grant->kind == NET_GRANT_LOCALHOST) {
        struct net_address loopback = net_address_loopback(is_ipv4);
        return net_address_equal(address, &loopback);
    }
    return grant->kind == NET_GRANT_BLOCK && is_ipv4 == net_address_is_ipv4(&grant->address) &&
           net_address_in_block(address, &grant->address, grant->prefix);
}

bool net_policy_allows_name(const struct net_policy *policy, const char *name, uint16_t port)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        if (net_grant_covers_name(&policy->grants[i], name, port))
            return true;
    return policy->host_network;
}

bool net_policy_has_only_wildcard_for(const struct net_policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        if (policy->grants[i].kind == NET_GRANT_NAME && strcmp(policy->grants[i].name, name) == 0)
            return false;
    return !policy->host_network && net_policy_allows_name(policy, name, 0);
}

/* Each scope is made of aligned blocks, so a block lies within one if both its ends do. */
static bool consists_of(const struct net_grant *grant, enum net_scope scope)
{
    struct net_address last = grant->address;

    if (grant->kind == NET_GRANT_LOCALHOST)
        return true;
    for (unsigned bit = grant->prefix; bit < 8 * sizeof(last.bytes); bit++)
        last.bytes[bit / 8] |= 0x80 >> bit % 8;
    return net_address_scope(&grant->address) == scope && net_address_scope(&last) == scope &&
           grant->prefix >= (net_address_is_ipv4(&last) ? NET_IPV4_PREFIX : 0) + 8;
}

bool net_policy_allows_address(const struct net_policy *policy, const struct net_endpoint *endpoint)
{
    enum net_scope scope = net_address_scope(&endpoint->address);
    bool is_guarded = scope == NET_SCOPE_LOOPBACK || scope == NET_SCOPE_LINK_LOCAL;

    for (size_t i = 0; i < policy->grant_count; i++) {
        const struct net_grant *grant = &policy->grants[i];
        if (net_grant_covers_address(grant, endpoint) && (!is_guarded || consists_of(grant, scope)))
            return true;
    }
    /* A container's loopback is its own, but the name server there would carry any name out. */
    if (policy->container)
        return policy->host_network ||
               (net_address_is_loopback(&endpoint->address) && endpoint->port != NS_DEFAULTPORT);
    return policy->host_network && scope != NET_SCOPE_LINK_LOCAL;
}

bool net_policy_allows_resolved(const struct net_policy *policy, const char *name, const struct net_endpoint *endpoint)
{
    for (size_t i = 0; i < policy->host_count; i++)
        if (strcmp(policy->hosts[i].name, name) == 0 &&
            net_address_equal(&policy->hosts[i].address, &endpoint->address))
            return true;
    return net_address_scope(&endpoint->address) == NET_SCOPE_PUBLIC || net_policy_allows_address(policy, endpoint);
}

bool net_policy_lends_port(const struct net_policy *policy, const struct net_endpoint *endpoint)
{
    if (!net_address_is_loopback(&endpoint->address))
        return false;
    for (size_t i = 0; i < policy->grant_count; i++) {
        const struct net_grant *grant = &policy->grants[i];
        if (grant->port != 0 && grant->port == endpoint->port && net_grant_covers_address(grant, endpoint) &&
            consists_of(grant, NET_SCOPE_LOOPBACK))
            return true;
    }
    return false;
}

bool net_policy_allows_listening(const struct net_policy *policy, const struct net_address *address)
{
    return policy->container ||
           (policy->host_network && (net_address_is_any(address) || net_address_is_loopback(address)));
}
