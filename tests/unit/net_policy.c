/* The network flags, and what their grants cover. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/macros.h"
#include "gofer/net/proxy_settings.h"
#include "policy/net.h"

#include <cmocka.h>

#define AUTO_POLICY CLEANUP(net_policy_destroy)

static struct net_endpoint at(const char *text, uint16_t port)
{
    struct net_endpoint endpoint = { .port = port };

    assert_true(net_address_parse(text, &endpoint.address));
    return endpoint;
}

static struct net_policy granting(const char *grant)
{
    struct net_policy policy = { 0 };

    assert_null(net_policy_add_grant(&policy, grant));
    return policy;
}

static void inward_addresses_are_known_in_every_spelling(void **state)
{
    static const struct {
        enum net_scope scope;
        const char *addresses[14];
    } cases[] = {
        { NET_SCOPE_LOOPBACK,
          { "127.0.0.1", "127.9.9.9", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::7f00:1",
            "2002:7f00:1::" } },
        { NET_SCOPE_LINK_LOCAL,
          { "169.254.0.1", "169.254.255.255", "::ffff:a9fe:707", "::ffff:0:a9fe:707", "fe80::1", "febf::1" } },
        { NET_SCOPE_PRIVATE,
          { "10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255",
            "fc00::1", "fdff::1", "ff02::1", "64:ff9b::a00:1", "2002:c0a8:101::" } },
        { NET_SCOPE_PUBLIC,
          { "203.0.113.5", "172.15.255.255", "172.32.0.0", "100.128.0.0", "2001:db8::1", "64:ff9b::cb00:7105" } },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (const char *const *text = cases[i].addresses; *text; text++) {
            struct net_endpoint endpoint = at(*text, 0);
            if (net_address_scope(&endpoint.address) != cases[i].scope)
                fail_msg("%s", *text);
        }
    }
}

static void grants_cover_exactly_their_addresses(void **state)
{
    static const struct {
        const char *grant, *address;
        uint16_t port;
        bool is_allowed;
    } cases[] = {
        { "10.1.0.0/16:22", "10.1.255.1", 22, true },
        { "10.1.0.0/16:22", "10.1.255.1", 23, false },
        { "10.1.2.3/17", "10.1.127.0", 1, true },
        { "10.1.2.3/17", "10.1.128.0", 1, false },
        { "2001:db8::/32:443", "2001:db8:1::1", 443, true },
        { "[2001:db8::/32]:443", "2001:db9::1", 443, false },
        { "2001:db8::80", "2001:db8::80", 1, true },
        { "::/0", "203.0.113.5", 1, false },
        { "::/0", "::1", 1, false },
        { "::/0", "64:ff9b::a9fe:707", 1, false },
        { "0.0.0.0/0", "203.0.113.5", 1, true },
        { "0.0.0.0/0", "127.0.0.1", 1, false },
        { "0.0.0.0/1", "0.0.0.0", 1, false },
        { "169.0.0.0/8", "169.254.7.7", 1, false },
        { "169.254.7.0/24", "169.254.7.7", 1, true },
        { "127.0.0.0/8", "127.1.1.1", 1, true },
        { "LocalHost.:80", "::1", 80, true },
        { "localhost:80", "127.0.0.2", 80, false },
        { "example.com", "203.0.113.5", 80, false },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_POLICY struct net_policy policy = granting(cases[i].grant);
        struct net_endpoint endpoint = at(cases[i].address, cases[i].port);
        if (net_policy_allows_address(&policy, &endpoint) != cases[i].is_allowed)
            fail_msg("%s and %s", cases[i].grant, cases[i].address);
    }
}

static void wildcard_covers_only_whole_labels_beneath_it(void **state)
{
    AUTO_POLICY struct net_policy policy = granting("*.Example.COM.:443");

    assert_true(net_policy_allows_name(&policy, "a.b.example.com", 443));
    assert_true(net_policy_allows_name(&policy, "a.example.com", 0));
    assert_false(net_policy_allows_name(&policy, "a.example.com", 80));
    assert_false(net_policy_allows_name(&policy, "example.com", 443));
    assert_false(net_policy_allows_name(&policy, "badexample.com", 443));
    assert_false(net_policy_allows_name(&policy, "a.example.com.test", 443));
}

static void add_host_opens_its_address_only_to_its_name(void **state)
{
    AUTO_POLICY struct net_policy policy = granting("*.test");
    struct net_endpoint listed = at("10.0.0.7", 80), other = at("10.0.0.8", 80);

    assert_null(net_policy_add_host(&policy, "db.test:10.0.0.7"));
    assert_true(net_policy_allows_resolved(&policy, "db.test", &listed));
    assert_false(net_policy_allows_resolved(&policy, "db.test", &other));
    assert_false(net_policy_allows_resolved(&policy, "web.test", &listed));
    assert_false(net_policy_allows_address(&policy, &listed));
}

static void container_with_grants_keeps_its_loopback_but_not_the_name_server(void **state)
{
    AUTO_POLICY struct net_policy policy = granting("example.com");
    struct net_endpoint sidecar = at("127.0.0.1", 8080), server = at("127.0.0.11", 53), peer = at("10.0.0.1", 80);

    policy.container = true;
    assert_true(net_policy_allows_address(&policy, &sidecar));
    assert_false(net_policy_allows_address(&policy, &server));
    assert_false(net_policy_allows_address(&policy, &peer));
}

static void malformed_values_are_refused(void **state)
{
    static const char *const grants[] = { "",           "*",          "*.",     "a..b", "a.*.b",     "a b",
                                          "a:",         "a:65536",    "a:-1",   ":80",  "1.2.3",     "0x7f.1",
                                          "2130706433", "1.2.3.4/33", "::/129", "[::1", "*.1.2.3.4", "a/8" };
    static const char *const publications[] = { "",        "0",          "80:0",        "80:",    "0-1:80-81",
                                                "a:80:80", "80:80/sctp", "80-82:80-81", "2-1:2-1" };
    AUTO_POLICY struct net_policy policy = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(grants); i++)
        if (!net_policy_add_grant(&policy, grants[i]))
            fail_msg("'%s'", grants[i]);
    for (size_t i = 0; i < ARRAY_SIZE(publications); i++)
        if (!net_policy_add_publication(&policy, publications[i]))
            fail_msg("'%s'", publications[i]);
    assert_non_null(net_policy_add_host(&policy, "name"));
    assert_non_null(net_policy_add_host(&policy, "name:other"));
    assert_non_null(net_policy_add_name_server(&policy, "name:53"));
    assert_non_null(net_policy_set_mode(&policy, "bridge"));
    assert_false(net_policy_has_way_out(&policy));
}

static void ports_are_published_on_loopback_unless_told(void **state)
{
    AUTO_POLICY struct net_policy policy = { 0 };
    struct net_endpoint plain = at("127.0.0.1", 8080), last = at("::", 9001);

    assert_null(net_policy_add_publication(&policy, "8080:80"));
    assert_null(net_policy_add_publication(&policy, "[::]:9000-9001:53-54/udp"));
    assert_int_equal(policy.publication_count, 3);
    assert_true(net_endpoint_equal(&policy.publications[0].host, &plain));
    assert_true(net_endpoint_equal(&policy.publications[2].host, &last));
    assert_true(policy.publications[2].is_udp && policy.publications[2].guest_port == 54);
}

static void a_host_port_may_be_left_to_the_host(void **state)
{
    static const char *const forms[] = { "80-81", ":80-81", "0:80-81", "127.0.0.1::80-81", "127.0.0.1:0:80-81/udp" };
    struct net_endpoint any = at("127.0.0.1", 0);

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        AUTO_POLICY struct net_policy policy = { 0 };

        assert_null(net_policy_add_publication(&policy, forms[i]));
        assert_int_equal(policy.publication_count, 2);
        assert_true(net_endpoint_equal(&policy.publications[1].host, &any));
        assert_int_equal(policy.publications[1].guest_port, 81);
    }
}

static void proxy_is_chosen_by_port_and_no_proxy(void **state)
{
    struct proxy_settings settings = { 0 };
    struct net_endpoint web = at("203.0.113.5", 80), secure = at("203.0.113.5", 443), near = at("10.1.1.1", 443);
    struct net_endpoint own = at("127.0.0.1", 443);

    assert_null(proxy_parse(&settings.secure, "http://al:p%40ss@Proxy.test:3128/"));
    assert_string_equal(settings.secure.name, "proxy.test");
    assert_string_equal(settings.secure.authorization, "Proxy-Authorization: Basic YWw6cEBzcw==\r\n");
    proxy_settings_add_exceptions(&settings, " corp.test,,.lab.test, 10.0.0.0/8,<local>");
    assert_ptr_equal(proxy_for(&settings, "api.test", &secure), &settings.secure);
    assert_ptr_equal(proxy_for(&settings, "notcorp.test", &secure), &settings.secure);
    assert_ptr_equal(proxy_for(&settings, "", &secure), &settings.secure);
    assert_null(proxy_for(&settings, "api.test", &web));
    assert_null(proxy_for(&settings, "git.corp.test", &secure));
    assert_null(proxy_for(&settings, "lab.test", &secure));
    assert_null(proxy_for(&settings, "", &near));
    assert_null(proxy_for(&settings, "", &own));
    proxy_settings_add_exceptions(&settings, "*");
    assert_null(proxy_for(&settings, "api.test", &secure));
    net_policy_destroy(&settings.exceptions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inward_addresses_are_known_in_every_spelling),
        cmocka_unit_test(grants_cover_exactly_their_addresses),
        cmocka_unit_test(wildcard_covers_only_whole_labels_beneath_it),
        cmocka_unit_test(add_host_opens_its_address_only_to_its_name),
        cmocka_unit_test(container_with_grants_keeps_its_loopback_but_not_the_name_server),
        cmocka_unit_test(malformed_values_are_refused),
        cmocka_unit_test(ports_are_published_on_loopback_unless_told),
        cmocka_unit_test(a_host_port_may_be_left_to_the_host),
        cmocka_unit_test(proxy_is_chosen_by_port_and_no_proxy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
