/* Reads the values of the network flags into a policy. */
#include <arpa/nameser.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/net.h"

#define LONGEST_PORT_RANGE 1024
#define VALUE_SIZE (NET_TARGET_TEXT_SIZE + 8)

static const char out_of_memory[] = "out of memory";
static const char too_long[] = "too long";
static const char bad_port[] = "the port must be a number from 1 to 65535";

/* Evaluates to NULL, or to the phrase for a failure. */
#define APPEND(array, count, item) (MAKE_ROOM(array, count) ? ((array)[(count)++] = (item), NULL) : out_of_memory)

static bool copy_value(char copy[VALUE_SIZE], const char *text)
{
    return memccpy(copy, text, '\0', VALUE_SIZE) != NULL;
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

static bool parse_number(const char *text, unsigned most, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");

    if (digits == 0 || digits > 5 || text[digits] != '\0')
        return false;
    *number = strtoul(text, NULL, 10);
    return *number <= most;
}

static bool parse_port(const char *text, uint16_t *port)
{
    unsigned number;

    if (!parse_number(text, UINT16_MAX, &number) || number == 0)
        return false;
    *port = number;
    return true;
}

/* Cuts `text` at the last `separator` and returns what followed it, or NULL. */
static char *cut_last(char *text, char separator)
{
    char *found = strrchr(text, separator);

    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* The colons of a bare IPv6 address bring no port. One may follow its closing bracket, or its prefix length. */
static char *cut_port(char *text)
{
    const char *last = strrchr(text, ':');
    const char *address_end = strpbrk(text, "]/");

    if (last && (address_end ? address_end < last : last == strchr(text, ':')))
        return cut_last(text, ':');
    return NULL;
}

const char *net_policy_set_mode(struct net_policy *policy, const char *text)
{
    if (strcmp(text, "host") != 0 && strcmp(text, "none") != 0)
        return "expected none or host; --allow-net grants single hosts";
    policy->host_network = strcmp(text, "host") == 0;
    return NULL;
}

static const char *parse_block(char *text, struct net_grant *grant)
{
    size_t length = strlen(text);

    if (text[0] == '[' && text[length - 1] == ']') {
        text[length - 1] = '\0';
        text++;
    }
    const char *prefix = cut_last(text, '/');
    if (!net_address_parse(text, &grant->address))
        return "expected a name, *.name, an address or a CIDR block, and perhaps :PORT";

    unsigned implied = strchr(text, ':') ? 0 : NET_IPV4_PREFIX, bits = 128 - implied;
    if (prefix && !parse_number(prefix, 128 - implied, &bits))
        return "the prefix length must be at most 32 for IPv4 and 128 for IPv6";
    grant->kind = NET_GRANT_BLOCK;
    grant->prefix = implied + bits;
    for (unsigned bit = grant->prefix; bit < 128; bit++)
        grant->address.bytes[bit / 8] &= ~(0x80 >> bit % 8);
    return NULL;
}

const char *net_grant_parse(const char *text, struct net_grant *grant)
{
    char host[VALUE_SIZE];

    *grant = (struct net_grant){ 0 };
    if (strstr(text, "://"))
        return "expected HOST[:PORT], not a URL; for https://example.com write example.com:443";
    if (strpbrk(text, ", "))
        return "expected one host, with no comma or space; repeat the flag for each";
    if (text[0] == '.')
        return "for every name beneath a domain, write *.example.com";
    if (!is_ascii(text))
        return "write an international name in its ASCII form, which begins with xn--";
    if (!copy_value(host, text))
        return too_long;
    const char *port = cut_port(host);
    if (port && !parse_port(port, &grant->port))
        return bad_port;
    if (strcmp(host, "*") == 0)
        return "a wildcard needs a domain, as in *.example.com; --network host grants everything";

    const char *name = strncmp(host, "*.", 2) == 0 ? host + 2 : host;
    if (!net_name_normalize(name, strlen(name), grant->name)) {
        grant->name[0] = '\0';
        return parse_block(host, grant);
    }
    if (name != host)
        grant->kind = NET_GRANT_DOMAIN;
    else
        grant->kind = strcmp(grant->name, "localhost") == 0 ? NET_GRANT_LOCALHOST : NET_GRANT_NAME;
    return NULL;
}

const char *net_policy_add_grant(struct net_policy *policy, const char *text)
{
    struct net_grant grant;
    const char *problem = net_grant_parse(text, &grant);

    return problem ? problem : APPEND(policy->grants, policy->grant_count, grant);
}

const char *net_policy_add_host(struct net_policy *policy, const char *text)
{
    struct net_host_entry entry = { .address = net_address_loopback(true) };
    size_t length = strcspn(text, ":=");

    if (text[length] == '\0' || !net_name_normalize(text, length, entry.name))
        return "expected NAME:ADDRESS";
    const char *address = text + length + 1;
    entry.is_gateway = strcmp(address, "host-gateway") == 0;
    if (!entry.is_gateway && !net_address_parse(address, &entry.address))
        return "expected an IPv4 or IPv6 address, or host-gateway, after the name";
    return APPEND(policy->hosts, policy->host_count, entry);
}

const char *net_policy_add_name_server(struct net_policy *policy, const char *text)
{
    struct net_endpoint server = { .port = NS_DEFAULTPORT };
    char address[VALUE_SIZE];

    if (!copy_value(address, text))
        return too_long;
    const char *port = cut_port(address);
    if (port && !parse_port(port, &server.port))
        return bad_port;
    if (!net_address_parse(address, &server.address))
        return "expected ADDRESS[:PORT], with an IPv4 or IPv6 address";
    return APPEND(policy->name_servers, policy->name_server_count, server);
}

/* PORT or FIRST-LAST. Returns how many ports that is, or 0. */
static unsigned parse_port_range(char *text, uint16_t *first)
{
    const char *end = cut_last(text, '-');
    uint16_t last;

    if (!parse_port(text, first) || !parse_port(end ? end : text, &last) || last < *first)
        return 0;
    return last - *first + 1;
}

const char *net_policy_add_publication(struct net_policy *policy, const char *text)
{
    struct net_publication publication = { .host.address = net_address_loopback(true) };
    char value[VALUE_SIZE];

    if (!copy_value(value, text))
        return too_long;
    const char *protocol = cut_last(value, '/');
    publication.is_udp = protocol && strcmp(protocol, "udp") == 0;
    if (protocol && !publication.is_udp && strcmp(protocol, "tcp") != 0)
        return "the protocol must be tcp or udp";

    char *guest_ports = cut_last(value, ':');
    char *host_ports = guest_ports ? cut_last(value, ':') : NULL;
    if (host_ports && !net_address_parse(value, &publication.host.address))
        return "expected [[ADDRESS:][HOSTPORT]:]PORT[/udp]";
    host_ports = host_ports ? host_ports : value;

    bool is_any = !guest_ports || !*host_ports || strcmp(host_ports, "0") == 0;
    unsigned count = parse_port_range(guest_ports ? guest_ports : value, &publication.guest_port);
    unsigned host_count = is_any ? count : parse_port_range(host_ports, &publication.host.port);
    if (count == 0 || host_count == 0)
        return bad_port;
    if (count != host_count || count > LONGEST_PORT_RANGE)
        return "the two ranges must have the same length, of at most 1024 ports";

    for (; count > 0; count--, publication.host.port += !is_any, publication.guest_port++)
        if (APPEND(policy->publications, policy->publication_count, publication) != NULL)
            return out_of_memory;
    return NULL;
}
