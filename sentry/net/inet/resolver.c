#include "sentry/net/inet/resolver.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/net/inet/dns.h"
#include "sentry/net/inet/resolver_stream.h"
#include "sentry/net/inet/udp.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"

/* The addresses below the first belong to eth0. */
#define FIRST_ADDRESS NET_IPV4(198, 18, 0, 16)
#define LAST_ADDRESS NET_IPV4(198, 19, 255, 254)
#define LOOKUPS_MAX 4096

struct known_name {
    struct hash_node by_name, by_address;
    uint32_t address;
    char name[];
};

struct resolver {
    struct hash_table by_name, by_address;
    struct list lookups;
    size_t lookup_count;
};

struct lookup {
    struct net *net;
    struct resolver_client client;
    struct dns_query query;
    struct gofer_call call;
    struct list link;
};

bool resolver_is_at(const struct net_policy *policy, const struct net_endpoint *endpoint)
{
    struct net_address own = net_address_from_ipv4(NET_GUEST_RESOLVER);

    if (endpoint->port != NS_DEFAULTPORT)
        return false;
    return policy->container ? !policy->host_network : net_address_equal(&endpoint->address, &own);
}

const char *resolver_name_of(const struct resolver *resolver, const struct net_address *address)
{
    if (!resolver || !net_address_is_ipv4(address))
        return NULL;
    uint32_t value = net_address_to_ipv4(address);
    hash_for_each_match(known, &resolver->by_address, hash_integer(value), struct known_name, by_address)
        if (known->address == value)
            return known->name;
    return NULL;
}

/* An address is never given to a second name, since a guest may have kept it. NULL once they run out. */
static const struct known_name *learn_name(struct net *net, const char *name)
{
    struct resolver *resolver = net->resolver;
    uint64_t hash = hash_bytes(name, strlen(name) + 1, net->kernel->hash_seed);
    uint32_t address = FIRST_ADDRESS + resolver->by_name.count;

    hash_for_each_match(known, &resolver->by_name, hash, struct known_name, by_name)
        if (strcmp(known->name, name) == 0)
            return known;
    struct known_name *added = address <= LAST_ADDRESS ? NEW_WITH_TEXT(struct known_name, name, name) : NULL;
    if (!added)
        return NULL;
    added->address = address;
    hash_insert(&resolver->by_name, &added->by_name, hash);
    hash_insert(&resolver->by_address, &added->by_address, hash_integer(address));
    return added;
}

static void respond(const struct lookup *lookup, const uint8_t *response, size_t size)
{
    const struct resolver_client *client = &lookup->client;
    uint8_t truncated[DNS_RESPONSE_MAX];

    if (client->stream) {
        resolver_stream_deliver(client->stream, response, size);
        return;
    }
    if (size > lookup->query.largest_datagram) {
        size = dns_respond_truncated(&lookup->query, truncated);
        response = truncated;
    }
    struct inet_socket *socket = ports_find(lookup->net, IPPROTO_UDP, &client->own, &client->server);
    if (socket)
        udp_deliver(udp_of(&socket->base), &client->server, &client->own.address, response, size);
}

static void respond_empty(const struct lookup *lookup, int code)
{
    uint8_t response[DNS_RESPONSE_MAX];

    respond(lookup, response, dns_respond_empty(&lookup->query, code, response));
}

static void respond_address(const struct lookup *lookup, struct net_address address)
{
    uint8_t response[DNS_RESPONSE_MAX];

    respond(lookup, response, dns_respond_address(&lookup->query, &address, response));
}

static void respond_reverse(const struct lookup *lookup, const struct net_address *address)
{
    const char *name = resolver_name_of(lookup->net->resolver, address);
    uint8_t response[DNS_RESPONSE_MAX];

    if (name && lookup->query.type == ns_t_ptr)
        respond(lookup, response, dns_respond_name(&lookup->query, name, response));
    else
        respond_empty(lookup, name ? ns_r_noerror : ns_r_nxdomain);
}

static void respond_as_gofer_says(const struct lookup *lookup, const struct gofer_reply *reply)
{
    if (reply->result == -ENOENT || reply->result == -ENODATA) {
        respond_empty(lookup, reply->result == -ENOENT ? ns_r_nxdomain : ns_r_noerror);
        return;
    }
    if (reply->result == 0 && reply->payload_size > 0) {
        AUTO_FREE uint8_t *response = mem_copy(reply->payload, reply->payload_size);
        if (response && dns_adopt_response(&lookup->query, response, reply->payload_size))
            respond(lookup, response, reply->payload_size);
        return;
    }
    const struct known_name *known = reply->result == 0 ? learn_name(lookup->net, lookup->query.name) : NULL;
    if (known)
        respond_address(lookup, net_address_from_ipv4(known->address));
    else
        respond_empty(lookup, ns_r_servfail);
}

static void lookup_free(struct lookup *lookup)
{
    gofer_cancel(lookup->net, &lookup->call);
    list_remove(&lookup->link);
    lookup->net->resolver->lookup_count--;
    mem_free(lookup);
}

static void gofer_has_replied(struct gofer_call *call, struct gofer_reply *reply)
{
    struct lookup *lookup = container_of(call, struct lookup, call);
    struct resolver_stream *stream = lookup->client.stream;

    respond_as_gofer_says(lookup, reply);
    lookup_free(lookup);
    if (stream)
        resolver_stream_settle(stream);
}

static void ask_gofer(const struct lookup *asked)
{
    struct resolver *resolver = asked->net->resolver;
    struct lookup *lookup = resolver->lookup_count < LOOKUPS_MAX ? mem_copy(asked, sizeof(*asked)) : NULL;

    if (!lookup) {
        respond_empty(asked, ns_r_servfail);
        return;
    }
    list_append(&resolver->lookups, &lookup->link);
    resolver->lookup_count++;
    lookup->call.done = gofer_has_replied;
    int result = gofer_resolve(lookup->net, &lookup->call, lookup->query.name, lookup->query.type);
    if (result < 0)
        gofer_has_replied(&lookup->call, &(struct gofer_reply){ .result = result, .fd = -1 });
}

/* An address is of use with no grant for its name if it is granted itself, or is the sandbox's own. */
static bool stands_by_itself(const struct net_policy *policy, const struct net_host_entry *entry)
{
    return net_policy_allows_address(policy, &(struct net_endpoint){ .address = entry->address }) ||
           (!entry->is_gateway && (net_address_is_loopback(&entry->address) || net_address_is_any(&entry->address)));
}

/* Such an address that --add-host gives for the name, of the family asked for if there is one; or NULL. */
static const struct net_address *listed_address_of(const struct net_policy *policy, const struct dns_query *query)
{
    const struct net_address *found = NULL;

    for (size_t i = 0; i < policy->host_count; i++) {
        const struct net_host_entry *entry = &policy->hosts[i];

        if (strcmp(entry->name, query->name) != 0 || !stands_by_itself(policy, entry))
            continue;
        found = &entry->address;
        if (net_address_is_ipv4(found) == (query->type != ns_t_aaaa))
            break;
    }
    return found;
}

static void look_up(struct task *task, const struct lookup *lookup)
{
    const struct net_policy *policy = lookup->net->policy;
    const char *name = lookup->query.name;
    bool is_granted = net_policy_allows_name(policy, name, 0);
    const struct net_address *listed = listed_address_of(policy, &lookup->query);
    /* Programs ask for both kinds of address at once, which is one event. */
    bool is_reported = lookup->query.type != ns_t_aaaa;
    struct net_address reversed;

    if (name[0] == '\0') {
        respond_empty(lookup, ns_r_nxdomain);
    } else if (dns_parse_reverse_name(name, &reversed)) {
        respond_reverse(lookup, &reversed);
    } else if (strcmp(name, "localhost") == 0 || net_name_is_beneath(name, "localhost")) {
        respond_address(lookup, net_address_loopback(lookup->query.type != ns_t_aaaa));
    } else if (is_granted) {
        if (is_reported)
            observe_event(task, &(struct event){ .kind = EVENT_RESOLVE, .target = name });
        ask_gofer(lookup);
    } else if (listed) {
        respond_address(lookup, *listed);
    } else {
        if (is_reported)
            observe_denial(task, DENIAL_NETWORK, "resolve", name, NULL);
        respond_empty(lookup, ns_r_nxdomain);
    }
}

int resolver_ask(struct task *task, const struct resolver_client *client, const uint8_t *query, size_t size)
{
    struct lookup lookup = { .net = task->kernel->net, .client = *client };

    if (!lookup.net->resolver)
        lookup.net->resolver = NEW(struct resolver);
    if (!lookup.net->resolver)
        return -ENOBUFS;

    int code = dns_parse_query(query, size, &lookup.query);
    if (code == ns_r_noerror)
        look_up(task, &lookup);
    else if (code > 0)
        respond_empty(&lookup, code);
    return 0;
}

long resolver_take_datagram(struct task *task, const struct resolver_client *client, struct message *message)
{
    size_t size = guest_io_left(message->io);
    uint8_t query[DNS_QUERY_MAX];
    long result = size > 0 ? guest_io_get(message->io, query, MIN(size, sizeof(query))) : 0;

    if (result >= 0)
        result = resolver_ask(task, client, query, result);
    return result < 0 ? result : (long)size;
}

bool resolver_owes(const struct resolver *resolver, const struct resolver_stream *stream)
{
    if (!resolver)
        return false;
    list_for_each(lookup, &resolver->lookups, struct lookup, link)
        if (lookup->client.stream == stream)
            return true;
    return false;
}

void resolver_forget(struct resolver *resolver, const struct resolver_stream *stream)
{
    if (!resolver)
        return;
    list_for_each_safe(lookup, &resolver->lookups, struct lookup, link)
        if (lookup->client.stream == stream)
            lookup_free(lookup);
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    list_for_each_safe(lookup, &resolver->lookups, struct lookup, link)
        lookup_free(lookup);
    hash_free_all(&resolver->by_name, offsetof(struct known_name, by_name));
    hash_destroy(&resolver->by_address);
    mem_free(resolver);
}
