/* One DNS message: as a guest's query to the sentry, and as a name server's response to the net gofer. */
#include "sentry/net/inet/dns.h"
#include "base/memory.h"
#include "gofer/net/dns_message.h"
#include "tests/fuzz/fuzz.h"

/* The gofer must take what the sentry makes for an answer to the same question. */
static void answer_query(const struct dns_query *query)
{
    const struct net_address address = net_address_loopback(query->type == ns_t_a);
    uint8_t response[DNS_RESPONSE_MAX];
    struct address_list list = { 0 };
    struct dns_question question;
    struct net_address reversed;
    uint32_t seconds = UINT32_MAX;

    dns_parse_reverse_name(query->name, &reversed);
    REQUIRE(dns_respond_name(query, query->name, response) <= sizeof response);
    size_t size = dns_respond_address(query, &address, response);
    dns_question_init(&question, query->id, query->name, query->type);
    REQUIRE(dns_judge(&question, response, size) == DNS_ANSWERED);
    dns_collect_addresses(&question, response, size, &list, &seconds);
    REQUIRE(list.count == (query->type == ns_t_a || query->type == ns_t_aaaa));
}

static void take_response(const uint8_t *data, size_t size)
{
    AUTO_FREE uint8_t *copy = mem_copy(data, size);
    struct address_list list = { 0 };
    struct dns_question question;
    struct dns_query query;
    uint32_t seconds = UINT32_MAX;

    dns_question_init(&question, 1, "a.test", ns_t_a);
    if (dns_judge(&question, data, size) != DNS_ANSWERED)
        return;
    dns_collect_addresses(&question, data, size, &list, &seconds);
    REQUIRE(dns_parse_query(question.bytes, question.size, &query) == 0 && dns_adopt_response(&query, copy, size));
}

void fuzz_one(const uint8_t *data, size_t size)
{
    uint8_t response[DNS_RESPONSE_MAX];
    struct dns_query query;
    int code = dns_parse_query(data, size, &query);

    if (code == ns_r_noerror && query.name[0])
        answer_query(&query);
    else if (code >= 0)
        REQUIRE(dns_respond_empty(&query, code, response) <= size);
    take_response(data, size);
}
