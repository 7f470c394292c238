/* The DNS messages that the sandbox's resolver reads from guests and writes to them. */
#pragma once

#include <arpa/nameser.h>

#include "policy/net_address.h"

#define DNS_QUESTION_MAX (NS_MAXCDNAME + NS_QFIXEDSZ)
/* All of a query that matters: the question, and the fixed part of EDNS's record. */
#define DNS_QUERY_MAX (NS_HFIXEDSZ + DNS_QUESTION_MAX + 1 + NS_RRFIXEDSZ)
/* Room for a response with one record, of any of the types that we make. */
#define DNS_RESPONSE_MAX (NS_HFIXEDSZ + DNS_QUESTION_MAX + NS_INT16SZ + NS_RRFIXEDSZ + NS_MAXCDNAME + 1)

struct dns_query {
    uint16_t id, type;
    bool wants_recursion;
    size_t largest_datagram;            /* that the client takes */
    char name[NET_NAME_SIZE];           /* normalised; empty if it can be no host's name */
    uint8_t question[DNS_QUESTION_MAX]; /* as it came, since a response must repeat it exactly */
    size_t question_size;
};

/*
 * Returns ns_r_noerror; or the code with which to reject the message, for which `query` is good enough; or -1 for what
 * must get no response at all.
 */
int dns_parse_query(const uint8_t *message, size_t size, struct dns_query *query);

/* Each returns the response's size. */
size_t dns_respond_empty(const struct dns_query *query, int code, uint8_t response[DNS_RESPONSE_MAX]);
/* Tells the client to ask again over TCP. */
size_t dns_respond_truncated(const struct dns_query *query, uint8_t response[DNS_RESPONSE_MAX]);
/* With no record, unless the address is of the type that was asked for. */
size_t dns_respond_address(const struct dns_query *query, const struct net_address *address,
                           uint8_t response[DNS_RESPONSE_MAX]);
size_t dns_respond_name(const struct dns_query *query, const char *name, uint8_t response[DNS_RESPONSE_MAX]);

/* Makes a name server's response to the same question into one to this query. False if it is too short for that. */
bool dns_adopt_response(const struct dns_query *query, uint8_t *response, size_t size);

/* Whether the name lies under in-addr.arpa or ip6.arpa. `address` is then its IPv4 address, or all zeros. */
bool dns_parse_reverse_name(const char *name, struct net_address *address);
