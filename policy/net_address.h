/* IP addresses and host names, in the one form in which the policy, the net gofer and the sentry compare them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An IPv6 address in network order. IPv4 is held as ::ffff:A.B.C.D, so that each address has one spelling. */
struct net_address {
    uint8_t bytes[16];
};

struct net_endpoint {
    struct net_address address;
    uint16_t port; /* in host order */
};

union net_sockaddr {
    struct sockaddr generic;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* Where an address leads, in whatever way IPv6 may wrap it (mapped, compatible, NAT64, 6to4). */
enum net_scope {
    NET_SCOPE_PUBLIC,
    NET_SCOPE_PRIVATE,    /* RFC 1918, carrier-grade NAT, unique-local, multicast and reserved */
    NET_SCOPE_LOOPBACK,   /* the unspecified addresses too, which Linux takes for loopback */
    NET_SCOPE_LINK_LOCAL, /* also the few cloud metadata addresses that lie outside the link-local blocks */
};

#define NET_IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8 | (uint32_t)(d))
#define NET_IPV4_PREFIX 96 /* the bits before an IPv4 address */

#define NET_NAME_SIZE 254 /* the longest name, and a NUL */
#define NET_ADDRESS_TEXT_SIZE INET6_ADDRSTRLEN
#define NET_TARGET_TEXT_SIZE (NET_NAME_SIZE + 8) /* a name or an address, and a port */

/* `value` is in host order. */
struct net_address net_address_from_ipv4(uint32_t value);
uint32_t net_address_to_ipv4(const struct net_address *address);

struct net_address net_address_loopback(bool ipv4);
struct net_address net_address_any(bool ipv4);

bool net_address_is_ipv4(const struct net_address *address);
bool net_address_is_any(const struct net_address *address);      /* 0.0.0.0 or :: */
bool net_address_is_loopback(const struct net_address *address); /* 127.0.0.0/8 or ::1 */
bool net_address_equal(const struct net_address *first, const struct net_address *second);
bool net_endpoint_equal(const struct net_endpoint *first, const struct net_endpoint *second);

/* `prefix` counts bits of all 128. */
bool net_address_in_block(const struct net_address *address, const struct net_address *block, unsigned prefix);

enum net_scope net_address_scope(const struct net_address *address);

/* Takes dotted IPv4, or IPv6 with or without brackets. */
bool net_address_parse(const char *text, struct net_address *address);
void net_address_format(const struct net_address *address, char text[NET_ADDRESS_TEXT_SIZE]);

/* Writes HOST:PORT, where HOST is `name`, or the address (IPv6 in brackets) if `name` is NULL or empty. */
void net_target_format(const char *name, const struct net_endpoint *endpoint, char text[NET_TARGET_TEXT_SIZE]);

/* Fills in a socket address of `family` (AF_INET only for an IPv4 address) and returns its length. */
socklen_t net_endpoint_to_sockaddr(const struct net_endpoint *endpoint, int family, union net_sockaddr *sockaddr);
struct net_endpoint net_endpoint_from_sockaddr(const union net_sockaddr *sockaddr);

/*
 * Copies a host name in lower case and without its final dot. Fails unless it is made of letters, digits, '-' and '_'
 * in labels of 1 to 63, the last of which is no number: such a name cannot be mistaken for an address, and is safe in
 * a DNS query, an HTTP request and a log.
 */
bool net_name_normalize(const char *text, size_t length, char name[NET_NAME_SIZE]);

/* Whether a normalised name lies strictly beneath `domain`. */
bool net_name_is_beneath(const char *name, const char *domain);

/* Encodes a normalised name as DNS does, and returns the size. */
size_t net_name_to_labels(const char *name, uint8_t labels[NET_NAME_SIZE + 1]);
