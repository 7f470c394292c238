/*
 * Seeded property tests of what the network parses: DNS both ways, netlink, HTTP and the gofer's requests. Each input
 * is a damaged copy of a good one, in a block of exactly its size, so that a sanitizer sees any read past its end.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "gofer/net/dns_message.h"
#include "gofer/net/host_names.h"
#include "gofer/net/http.h"
#include "gofer/net/requests.h"
#include "sentry/net/inet/dns.h"
#include "sentry/net/netlink/route.h"
#include "sentry/net/socket/interfaces.h"

#include <cmocka.h>
#include <linux/rtnetlink.h>

#define ROUNDS 50000

/* Changes a few bytes, and sometimes cuts the end off. */
static uint8_t *damaged(const void *bytes, size_t *size, unsigned *seed)
{
    static const uint8_t telling[] = { 0, 1, 0x3f, 0x40, 0xc0, 0xff, '.', ' ', '\r', '\n' };

    if (rand_r(seed) % 4 == 0)
        *size = 1 + rand_r(seed) % *size;
    uint8_t *copy = mem_copy(bytes, *size);
    for (int changes = rand_r(seed) % 4; changes > 0; changes--)
        copy[rand_r(seed) % *size] = rand_r(seed) % 2 ? rand_r(seed) : telling[rand_r(seed) % sizeof(telling)];
    return copy;
}

static void random_name(char name[NET_NAME_SIZE], unsigned *seed)
{
    size_t length = 1 + rand_r(seed) % (NET_NAME_SIZE - 1), label = 0;

    for (size_t i = 0; i < length; i++) {
        bool ends_label = label > 0 && i + 1 < length && (label >= 62 || rand_r(seed) % 20 == 0);
        name[i] = ends_label ? '.' : 'g' + rand_r(seed) % 20;
        label = ends_label ? 0 : label + 1;
    }
    name[length] = '\0';
}

static void any_name_survives_a_query_and_its_response(void **state)
{
    for (unsigned round = 0, seed = 1; round < ROUNDS / 10; round++) {
        struct net_address address = net_address_from_ipv4(rand_r(&seed));
        struct address_list found = { 0 };
        uint8_t response[DNS_RESPONSE_MAX];
        uint32_t seconds = UINT32_MAX;
        struct dns_question question;
        struct dns_query query;
        char name[NET_NAME_SIZE];

        random_name(name, &seed);
        dns_question_init(&question, round, name, ns_t_a);
        assert_int_equal(dns_parse_query(question.bytes, question.size, &query), ns_r_noerror);
        assert_string_equal(query.name, name);
        assert_in_range(dns_respond_name(&query, name, response), question.size, sizeof(response));
        size_t size = dns_respond_address(&query, &address, response);
        assert_int_equal(dns_judge(&question, response, size), DNS_ANSWERED);
        dns_collect_addresses(&question, response, size, &found, &seconds);
        assert_true(found.count == 1 && net_address_equal(&found.addresses[0], &address) && seconds == 60);
    }
}

/* The name that the policy is asked about is the very one in the question, or none at all. */
static void damaged_query_is_rejected_or_read_faithfully(void **state)
{
    struct dns_question good, again;
    int rejected = 0;

    dns_question_init(&good, 7, "api.example.com", ns_t_a);
    for (unsigned round = 0, seed = 2; round < ROUNDS; round++) {
        size_t size = good.size;
        AUTO_FREE uint8_t *message = damaged(good.bytes, &size, &seed);
        uint8_t response[DNS_RESPONSE_MAX];
        struct dns_query query;
        int code = dns_parse_query(message, size, &query);

        if (code > 0) {
            rejected++;
            assert_in_range(dns_respond_empty(&query, code, response), NS_HFIXEDSZ, size);
            assert_int_equal(response[3] & 0xf, code);
        } else if (code == 0 && query.name[0]) {
            dns_question_init(&again, query.id, query.name, query.type);
            assert_int_equal(dns_judge(&again, response, dns_respond_empty(&query, 0, response)), DNS_ANSWERED);
        }
    }
    assert_in_range(rejected, ROUNDS / 10, ROUNDS * 9 / 10);
}

static void damaged_response_gives_only_addresses_that_it_holds(void **state)
{
    struct net_address address = net_address_from_ipv4(NET_IPV4(203, 0, 113, 5));
    uint8_t good[DNS_RESPONSE_MAX];
    struct dns_question question;
    struct dns_query query;

    dns_question_init(&question, 7, "api.example.com", ns_t_a);
    assert_int_equal(dns_parse_query(question.bytes, question.size, &query), 0);
    size_t good_size = dns_respond_address(&query, &address, good);
    for (unsigned round = 0, seed = 3; round < ROUNDS; round++) {
        size_t size = good_size;
        AUTO_FREE uint8_t *response = damaged(good, &size, &seed);
        struct address_list found = { 0 };

        if (dns_judge(&question, response, size) != DNS_ANSWERED)
            continue;
        assert_memory_equal(response, question.bytes, NS_INT16SZ);
        dns_collect_addresses(&question, response, size, &found, &(uint32_t){ 0 });
        assert_true(found.count == 0 || size == good_size);
        for (size_t i = 0; i < found.count; i++)
            assert_memory_equal(found.addresses[i].bytes + 12, response + size - 4, 4);
    }
}

static void damaged_netlink_request_gets_well_formed_messages(void **state)
{
    static const uint16_t types[] = { RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE, RTM_NEWLINK };
    struct interface_table interfaces;
    const struct netlink_asker asker = { .interfaces = &interfaces, .protocol = NETLINK_ROUTE, .port = 9 };
    int errors = 0;

    interfaces_init(&interfaces, true);
    for (unsigned round = 0, seed = 4; round < ROUNDS; round++) {
        const struct {
            struct nlmsghdr header;
            struct ifinfomsg link;
            struct rtattr attribute;
            char name[4];
        } good = { { sizeof(good), types[round % 4], NLM_F_REQUEST | (round & 4 ? NLM_F_DUMP : NLM_F_ACK), 1, 0 },
                   { .ifi_family = AF_INET },
                   { RTA_LENGTH(3), IFLA_IFNAME },
                   "lo" };
        size_t size = sizeof(good);
        AUTO_FREE uint8_t *request = damaged(&good, &size, &seed);
        AUTO_BUFFER struct buffer answer = { 0 };

        assert_in_range(netlink_answer(&asker, request, size, &answer), 0, size);
        const struct nlmsghdr *message = (const void *)answer.data;
        long left = answer.size;
        for (; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
            assert_int_equal(message->nlmsg_pid, asker.port);
            errors += message->nlmsg_type == NLMSG_ERROR;
        }
        assert_int_equal(left, 0);
    }
    assert_true(errors > ROUNDS / 10);
}

static void damaged_gofer_request_is_rejected_or_holds_a_plain_name(void **state)
{
    static const struct policy policy;
    uint8_t good[NET_REQUEST_MAX];
    struct wire_writer writer = wire_writer_on(good, sizeof(good));
    struct job_request request;

    write_u8(&writer, NET_CONNECT);
    write_u64(&writer, 1);
    write_u8(&writer, NET_TCP);
    write_string(&writer, "api.example.com");
    write_endpoint(&writer, &(struct net_endpoint){ .port = 443 });
    write_u64(&writer, 0);
    assert_true(request_parse(&policy, good, writer.size, &request));
    for (unsigned round = 0, seed = 5; round < ROUNDS; round++) {
        size_t size = writer.size;
        AUTO_FREE uint8_t *message = damaged(good, &size, &seed);

        if (!request_parse(&policy, message, size, &request))
            continue;
        assert_true(request.kind <= NET_CANCEL && request.id != 0 && request.transport <= NET_UDP);
        assert_int_equal(strspn(request.name, "abcdefghijklmnopqrstuvwxyz0123456789-_."), strlen(request.name));
    }
}

static void damaged_http_request_still_names_only_its_target(void **state)
{
    static const char good[] = "POST /a HTTP/1.1\r\nHost: other.test\r\nContent-Length: 12\r\nAccept: */*\r\n\r\n";
    int accepted = 0;

    for (unsigned round = 0, seed = 6; round < ROUNDS; round++) {
        size_t size = strlen(good);
        AUTO_FREE uint8_t *bytes = damaged(good, &size, &seed);
        AUTO_FREE char *head = mem_strndup((char *)bytes, size);
        AUTO_BUFFER struct buffer request = { 0 };

        if (!http_rewrite_request(head, "api.test:80", "", &request, &(uint64_t){ 0 }))
            continue;
        accepted++;
        assert_ptr_equal(strstr(request.data, " http://api.test/"), strchr(request.data, ' '));
        assert_null(strcasestr(request.data, "\nhost: other"));
        assert_ptr_equal(strstr(request.data, "\r\n\r\n") + 4, request.data + request.size);
    }
    assert_true(accepted > ROUNDS / 10);
}

static void hosts_and_resolv_conf_are_read_as_libc_reads_them(void **state)
{
    struct host_names names = { 0 };
    struct address_list found = { 0 };
    struct resolv_conf *conf = &names.conf;

    resolv_conf_parse(conf,
                      "# nameserver 10.0.0.9\nnameserver 10.1 # first\nnameserver bad\n nameserver 10.0.0.8\n"
                      "domain old.test\nsearch a.test B.test. .\r\nsearch \noptions rotate ndots:99 timeout:2\n"
                      "nameserver fe80::1%lo",
                      NULL, "timeout:7");
    assert_true(conf->server_count == 2 && conf->servers[1].zone == 1 && conf->domain_count == 3);
    assert_int_equal(net_address_to_ipv4(&conf->servers[0].endpoint.address), NET_IPV4(10, 0, 0, 1));
    assert_true(conf->dots == 15 && conf->timeout_seconds == 7 && conf->attempts == 2 && conf->rotates);
    assert_string_equal(conf->domains[1], "b.test");
    assert_string_equal(conf->domains[2], "");
    buffer_append_text(&names.hosts, "10.0.0.1 web DB # db\n#10.0.0.2 db\n10.0.0.3 dbx\n\nfd00::1\tdb");
    host_names_find(&names, "db", &found);
    assert_int_equal(found.count, 2);
    buffer_free(&names.hosts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_survives_a_query_and_its_response),
        cmocka_unit_test(damaged_query_is_rejected_or_read_faithfully),
        cmocka_unit_test(damaged_response_gives_only_addresses_that_it_holds),
        cmocka_unit_test(damaged_netlink_request_gets_well_formed_messages),
        cmocka_unit_test(damaged_gofer_request_is_rejected_or_holds_a_plain_name),
        cmocka_unit_test(damaged_http_request_still_names_only_its_target),
        cmocka_unit_test(hosts_and_resolv_conf_are_read_as_libc_reads_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
