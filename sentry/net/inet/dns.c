#include "sentry/net/inet/dns.h"

#include <stdio.h>
#include <string.h>

#define FLAG_RESPONSE 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_TRUNCATED 0x0200
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080
#define POINTER_TO_QUESTION (0xc000 | NS_HFIXEDSZ)
#define SECONDS_TO_LIVE 60

static uint16_t get_u16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static uint8_t *put_u16(uint8_t *at, unsigned value)
{
    at[0] = value >> 8;
    at[1] = value;
    return at + NS_INT16SZ;
}

/* Returns the size of the encoded name, or 0. A query has nothing before its name that a pointer could lead to. */
static size_t parse_name(const uint8_t *labels, size_t size, char name[NET_NAME_SIZE])
{
    char text[NS_MAXCDNAME];
    bool has_inner_dot = false;
    size_t at = 0;

    if (size > NS_MAXCDNAME)
        size = NS_MAXCDNAME;
    while (at < size && labels[at] != 0) {
        size_t length = labels[at];
        if (length > NS_MAXLABEL || at + 1 + length >= size)
            return 0;
        has_inner_dot |= memchr(labels + at + 1, '.', length) != NULL;
        memcpy(text + at, labels + at + 1, length);
        text[at + length] = '.';
        at += length + 1;
    }
    if (at >= size)
        return 0;
    if (has_inner_dot || !net_name_normalize(text, at, name))
        name[0] = '\0';
    return at + 1;
}

/* EDNS's record has an empty name, and a size in place of a class. */
static size_t size_offered_in(const uint8_t *record, size_t size)
{
    if (size < 1 + NS_RRFIXEDSZ || record[0] != 0 || get_u16(record + 1) != ns_t_opt)
        return 0;
    return get_u16(record + 1 + NS_INT16SZ);
}

int dns_parse_query(const uint8_t *message, size_t size, struct dns_query *query)
{
    if (size < NS_HFIXEDSZ || get_u16(message + 2) & FLAG_RESPONSE)
        return -1;
    uint16_t flags = get_u16(message + 2);
    *query = (struct dns_query){ .id = get_u16(message),
                                 .wants_recursion = flags & FLAG_RECURSION_DESIRED,
                                 .largest_datagram = NS_PACKETSZ };
    if (flags & FLAG_OPCODE)
        return ns_r_notimpl;

    const uint8_t *question = message + NS_HFIXEDSZ;
    size_t name_size = parse_name(question, size - NS_HFIXEDSZ, query->name);
    if (get_u16(message + 4) != 1 || name_size == 0 || NS_HFIXEDSZ + name_size + NS_QFIXEDSZ > size)
        return ns_r_formerr;
    query->type = get_u16(question + name_size);
    query->question_size = name_size + NS_QFIXEDSZ;
    memcpy(query->question, question, query->question_size);

    size_t offered = size_offered_in(question + query->question_size, size - NS_HFIXEDSZ - query->question_size);
    query->largest_datagram = MAX(query->largest_datagram, offered);
    return get_u16(question + name_size + NS_INT16SZ) == ns_c_in ? ns_r_noerror : ns_r_refused;
}

static uint8_t *put_head(const struct dns_query *query, int code, unsigned answer_count, uint8_t *at)
{
    at = put_u16(at, query->id);
    at = put_u16(at, FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | (query->wants_recursion ? FLAG_RECURSION_DESIRED : 0) |
                         code);
    at = put_u16(at, query->question_size > 0);
    at = put_u16(at, answer_count);
    at = put_u16(put_u16(at, 0), 0);
    return mempcpy(at, query->question, query->question_size);
}

static size_t respond_record(const struct dns_query *query, const uint8_t *data, size_t size, uint8_t *response)
{
    uint8_t *at = put_head(query, ns_r_noerror, 1, response);

    at = put_u16(at, POINTER_TO_QUESTION);
    at = put_u16(at, query->type);
    at = put_u16(at, ns_c_in);
    at = put_u16(put_u16(at, 0), SECONDS_TO_LIVE);
    at = put_u16(at, size);
    memcpy(at, data, size);
    return at + size - response;
}

size_t dns_respond_empty(const struct dns_query *query, int code, uint8_t response[DNS_RESPONSE_MAX])
{
    return put_head(query, code, 0, response) - response;
}

size_t dns_respond_truncated(const struct dns_query *query, uint8_t response[DNS_RESPONSE_MAX])
{
    return put_head(query, FLAG_TRUNCATED, 0, response) - response;
}

size_t dns_respond_address(const struct dns_query *query, const struct net_address *address,
                           uint8_t response[DNS_RESPONSE_MAX])
{
    bool is_ipv4 = net_address_is_ipv4(address);
    size_t skipped = is_ipv4 ? NET_IPV4_PREFIX / 8 : 0;

    if (query->type != (is_ipv4 ? ns_t_a : ns_t_aaaa))
        return dns_respond_empty(query, ns_r_noerror, response);
    return respond_record(query, address->bytes + skipped, sizeof(address->bytes) - skipped, response);
}

size_t dns_respond_name(const struct dns_query *query, const char *name, uint8_t response[DNS_RESPONSE_MAX])
{
    uint8_t labels[NET_NAME_SIZE + 1];
    size_t size = net_name_to_labels(name, labels);

    return respond_record(query, labels, size, response);
}

bool dns_adopt_response(const struct dns_query *query, uint8_t *response, size_t size)
{
    if (size < NS_HFIXEDSZ + query->question_size)
        return false;
    put_u16(response, query->id);
    memcpy(response + NS_HFIXEDSZ, query->question, query->question_size);
    return true;
}

bool dns_parse_reverse_name(const char *name, struct net_address *address)
{
    static const char ipv4_zone[] = "in-addr.arpa";
    char reversed[NET_NAME_SIZE];

    *address = (struct net_address){ 0 };
    if (!net_name_is_beneath(name, ipv4_zone))
        return net_name_is_beneath(name, "ip6.arpa");
    snprintf(reversed, sizeof(reversed), "%.*s", (int)(strlen(name) - sizeof(ipv4_zone)), name);
    if (net_address_parse(reversed, address))
        *address = net_address_from_ipv4(__builtin_bswap32(net_address_to_ipv4(address)));
    return true;
}
