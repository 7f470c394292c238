#include "policy/net_address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define LONGEST_LABEL 63

struct ipv4_range {
    uint32_t base;
    unsigned prefix;
    enum net_scope scope;
};

struct ipv6_range {
    struct net_address base;
    unsigned prefix;
    enum net_scope scope;
};

/* The first match counts. */
static const struct ipv4_range ipv4_ranges[] = {
    { NET_IPV4(0, 0, 0, 0), 8, NET_SCOPE_LOOPBACK },
    { NET_IPV4(127, 0, 0, 0), 8, NET_SCOPE_LOOPBACK },
    { NET_IPV4(169, 254, 0, 0), 16, NET_SCOPE_LINK_LOCAL },
    { NET_IPV4(100, 100, 100, 200), 32, NET_SCOPE_LINK_LOCAL }, /* Alibaba Cloud's metadata */
    { NET_IPV4(168, 63, 129, 16), 32, NET_SCOPE_LINK_LOCAL },   /* Azure's host agent */
    { NET_IPV4(10, 0, 0, 0), 8, NET_SCOPE_PRIVATE },
    { NET_IPV4(100, 64, 0, 0), 10, NET_SCOPE_PRIVATE },
    { NET_IPV4(172, 16, 0, 0), 12, NET_SCOPE_PRIVATE },
    { NET_IPV4(192, 0, 0, 0), 24, NET_SCOPE_PRIVATE },
    { NET_IPV4(192, 168, 0, 0), 16, NET_SCOPE_PRIVATE },
    { NET_IPV4(198, 18, 0, 0), 15, NET_SCOPE_PRIVATE },
    { NET_IPV4(224, 0, 0, 0), 3, NET_SCOPE_PRIVATE },
};

static const struct ipv6_range ipv6_ranges[] = {
    { { { 0 } }, 127, NET_SCOPE_LOOPBACK },
    { { { 0xfe, 0x80 } }, 10, NET_SCOPE_LINK_LOCAL },
    { { { 0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54 } }, 128, NET_SCOPE_LINK_LOCAL }, /* Amazon's metadata */
    { { { 0xfc } }, 7, NET_SCOPE_PRIVATE },
    { { { 0xfe, 0xc0 } }, 10, NET_SCOPE_PRIVATE },
    { { { 0xff } }, 8, NET_SCOPE_PRIVATE },
    { { { 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01 } }, 48, NET_SCOPE_PRIVATE }, /* a site's own NAT64 */
    { { { 0x20, 0x01 } }, 32, NET_SCOPE_PRIVATE },                         /* Teredo */
};

/* Blocks whose addresses carry an IPv4 address right after the prefix. */
static const struct {
    struct net_address base;
    unsigned prefix;
} ipv4_wrappers[] = {
    { { { [10] = 0xff, 0xff } }, 96 },      /* mapped */
    { { { [8] = 0xff, 0xff } }, 96 },       /* translated */
    { { { 0 } }, 96 },                      /* compatible */
    { { { 0x00, 0x64, 0xff, 0x9b } }, 96 }, /* NAT64 */
    { { { 0x20, 0x02 } }, 16 },             /* 6to4 */
};

static uint32_t ipv4_at(const uint8_t *bytes)
{
    return NET_IPV4(bytes[0], bytes[1], bytes[2], bytes[3]);
}

struct net_address net_address_from_ipv4(uint32_t value)
{
    return (struct net_address){ { [10] = 0xff, 0xff, value >> 24, value >> 16, value >> 8, value } };
}

uint32_t net_address_to_ipv4(const struct net_address *address)
{
    return ipv4_at(address->bytes + NET_IPV4_PREFIX / 8);
}

struct net_address net_address_loopback(bool ipv4)
{
    return ipv4 ? net_address_from_ipv4(INADDR_LOOPBACK) : (struct net_address){ { [15] = 1 } };
}

struct net_address net_address_any(bool ipv4)
{
    return ipv4 ? net_address_from_ipv4(INADDR_ANY) : (struct net_address){ { 0 } };
}

bool net_address_is_ipv4(const struct net_address *address)
{
    return memcmp(address->bytes, ipv4_wrappers[0].base.bytes, NET_IPV4_PREFIX / 8) == 0;
}

bool net_address_is_any(const struct net_address *address)
{
    struct net_address any = net_address_any(net_address_is_ipv4(address));
    return net_address_equal(address, &any);
}

bool net_address_is_loopback(const struct net_address *address)
{
    if (net_address_is_ipv4(address))
        return net_address_to_ipv4(address) >> 24 == IN_LOOPBACKNET;
    struct net_address loopback = net_address_loopback(false);
    return net_address_equal(address, &loopback);
}

bool net_address_equal(const struct net_address *first, const struct net_address *second)
{
    return memcmp(first->bytes, second->bytes, sizeof(first->bytes)) == 0;
}

bool net_endpoint_equal(const struct net_endpoint *first, const struct net_endpoint *second)
{
    return first->port == second->port && net_address_equal(&first->address, &second->address);
}

bool net_address_in_block(const struct net_address *address, const struct net_address *block, unsigned prefix)
{
    unsigned whole = prefix / 8, rest = prefix % 8;

    if (memcmp(address->bytes, block->bytes, whole) != 0)
        return false;
    return rest == 0 || (address->bytes[whole] ^ block->bytes[whole]) >> (8 - rest) == 0;
}

static enum net_scope ipv4_scope(uint32_t value)
{
    for (size_t i = 0; i < ARRAY_SIZE(ipv4_ranges); i++)
        if ((value ^ ipv4_ranges[i].base) >> (32 - ipv4_ranges[i].prefix) == 0)
            return ipv4_ranges[i].scope;
    return NET_SCOPE_PUBLIC;
}

enum net_scope net_address_scope(const struct net_address *address)
{
    for (size_t i = 0; i < ARRAY_SIZE(ipv6_ranges); i++)
        if (net_address_in_block(address, &ipv6_ranges[i].base, ipv6_ranges[i].prefix))
            return ipv6_ranges[i].scope;
    for (size_t i = 0; i < ARRAY_SIZE(ipv4_wrappers); i++)
        if (net_address_in_block(address, &ipv4_wrappers[i].base, ipv4_wrappers[i].prefix))
            return ipv4_scope(ipv4_at(address->bytes + ipv4_wrappers[i].prefix / 8));
    return NET_SCOPE_PUBLIC;
}

bool net_address_parse(const char *text, struct net_address *address)
{
    struct in_addr ipv4;
    char inner[NET_ADDRESS_TEXT_SIZE];
    size_t length = strlen(text);

    if (inet_pton(AF_INET, text, &ipv4) == 1) {
        *address = net_address_from_ipv4(ntohl(ipv4.s_addr));
        return true;
    }
    if (length > 2 && length - 2 < sizeof(inner) && text[0] == '[' && text[length - 1] == ']') {
        memcpy(inner, text + 1, length - 2);
        inner[length - 2] = '\0';
        return inet_pton(AF_INET6, inner, address->bytes) == 1;
    }
    return inet_pton(AF_INET6, text, address->bytes) == 1;
}

void net_address_format(const struct net_address *address, char text[NET_ADDRESS_TEXT_SIZE])
{
    if (net_address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + NET_IPV4_PREFIX / 8, text, NET_ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, text, NET_ADDRESS_TEXT_SIZE);
}

void net_target_format(const char *name, const struct net_endpoint *endpoint, char text[NET_TARGET_TEXT_SIZE])
{
    char address[NET_ADDRESS_TEXT_SIZE];

    net_address_format(&endpoint->address, address);
    if (name && *name)
        snprintf(text, NET_TARGET_TEXT_SIZE, "%s:%u", name, endpoint->port);
    else if (net_address_is_ipv4(&endpoint->address))
        snprintf(text, NET_TARGET_TEXT_SIZE, "%s:%u", address, endpoint->port);
    else
        snprintf(text, NET_TARGET_TEXT_SIZE, "[%s]:%u", address, endpoint->port);
}

socklen_t net_endpoint_to_sockaddr(const struct net_endpoint *endpoint, int family, union net_sockaddr *sockaddr)
{
    memset(sockaddr, 0, sizeof(*sockaddr));
    sockaddr->generic.sa_family = family;
    if (family == AF_INET) {
        sockaddr->ipv4.sin_port = htons(endpoint->port);
        sockaddr->ipv4.sin_addr.s_addr = htonl(net_address_to_ipv4(&endpoint->address));
        return sizeof(sockaddr->ipv4);
    }
    sockaddr->ipv6.sin6_port = htons(endpoint->port);
    memcpy(&sockaddr->ipv6.sin6_addr, endpoint->address.bytes, sizeof(endpoint->address.bytes));
    return sizeof(sockaddr->ipv6);
}

struct net_endpoint net_endpoint_from_sockaddr(const union net_sockaddr *sockaddr)
{
    struct net_endpoint endpoint = { .port = ntohs(sockaddr->ipv4.sin_port) };

    if (sockaddr->generic.sa_family == AF_INET6)
        memcpy(endpoint.address.bytes, &sockaddr->ipv6.sin6_addr, sizeof(endpoint.address.bytes));
    else
        endpoint.address = net_address_from_ipv4(ntohl(sockaddr->ipv4.sin_addr.s_addr));
    return endpoint;
}

/* As inet_aton and URL parsers read one: decimal, octal or hexadecimal. */
static bool is_number(const char *label)
{
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool net_name_normalize(const char *text, size_t length, char name[NET_NAME_SIZE])
{
    size_t label_start = 0;

    if (length > 0 && text[length - 1] == '.')
        length--;
    if (length == 0 || length >= NET_NAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++) {
        char letter = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
        bool is_plain =
            (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '-' || letter == '_';

        if (letter == '.' && i > label_start)
            label_start = i + 1;
        else if (!is_plain || i - label_start >= LONGEST_LABEL)
            return false;
        name[i] = letter;
    }
    name[length] = '\0';
    return !is_number(name + label_start);
}

bool net_name_is_beneath(const char *name, const char *domain)
{
    size_t length = strlen(name), domain_length = strlen(domain);

    return length > domain_length + 1 && name[length - domain_length - 1] == '.' &&
           strcmp(name + length - domain_length, domain) == 0;
}

size_t net_name_to_labels(const char *name, uint8_t labels[NET_NAME_SIZE + 1])
{
    size_t size = 0;

    while (*name) {
        size_t length = strcspn(name, ".");
        labels[size++] = length;
        memcpy(labels + size, name, length);
        size += length;
        name += length + (name[length] == '.');
    }
    labels[size] = 0;
    return size + 1;
}
