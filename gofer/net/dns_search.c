#include "gofer/net/dns_search.h"

#include <stdio.h>

#include "gofer/net/dns_client.h"
#include "gofer/net/state.h"

struct search {
    struct job *job;
    struct resolv_conf conf; /* a copy, since the host's may change meanwhile */
    const char *name;
    struct dns_findings *findings;
    bool has_tried_alone;
    enum dns_verdict verdict; /* on the last name that was tried */
};

/* For a question that brought nothing of use. */
static int failure_of(enum dns_verdict verdict)
{
    if (verdict == DNS_ANSWERED)
        return -ENODATA;
    return verdict == DNS_NO_SUCH_NAME ? -ENOENT : -EAGAIN;
}

static int find_records(struct search *search, uint16_t type)
{
    CLEANUP(dns_inquiry_free) struct dns_inquiry inquiry = { 0 };
    const struct dns_exchange *exchange = &inquiry.exchanges[0];

    dns_inquiry_add(&inquiry, search->name, type);
    int result = dns_ask(search->job, &search->conf, &inquiry);
    if (result < 0 || exchange->verdict != DNS_ANSWERED)
        return result ?: failure_of(exchange->verdict);
    buffer_append(&search->findings->response, exchange->response.data, exchange->response.size);
    return search->findings->response.failed ? -ENOMEM : 0;
}

/* The families alternate, so that one which is broken costs a single head start. */
static void interleave(struct address_list *list, const struct address_list families[2])
{
    for (size_t i = 0; i < ARRAY_SIZE(list->addresses); i++)
        for (int family = 0; family < 2; family++)
            if (i < families[family].count)
                address_list_add(list, &families[family].addresses[i]);
}

/* `domain` is empty for the name alone. */
static int try_under(struct search *search, const char *domain)
{
    CLEANUP(dns_inquiry_free) struct dns_inquiry inquiry = { 0 };
    struct address_list families[2] = { 0 };
    char name[NET_NAME_SIZE];

    search->has_tried_alone |= !*domain;
    search->verdict = DNS_NO_SUCH_NAME;
    if (snprintf(name, sizeof(name), "%s%s%s", search->name, *domain ? "." : "", domain) >= (int)sizeof(name))
        return -ENOENT;
    dns_inquiry_add(&inquiry, name, ns_t_a);
    if (!search->conf.skips_aaaa)
        dns_inquiry_add(&inquiry, name, ns_t_aaaa);
    int result = dns_ask(search->job, &search->conf, &inquiry);
    if (result < 0)
        return result;

    for (size_t i = 0; i < inquiry.count; i++) {
        const struct dns_exchange *exchange = &inquiry.exchanges[i];
        if (exchange->verdict == DNS_ANSWERED)
            dns_collect_addresses(&exchange->question, (const uint8_t *)exchange->response.data,
                                  exchange->response.size, &families[i], &search->findings->seconds_to_live);
    }
    interleave(&search->findings->addresses, families);
    search->verdict = inquiry.exchanges[0].verdict;
    return search->findings->addresses.count > 0 ? 0 : failure_of(search->verdict);
}

static bool is_miss(int result)
{
    return result == -ENOENT || result == -ENODATA || result == -EAGAIN;
}

/* Of two failures, the one to report. */
static int more_telling(int earlier, int later)
{
    return !is_miss(later) || earlier == -ENOENT || later == -ENODATA ? later : earlier;
}

static unsigned count_dots(const char *name)
{
    unsigned dots = 0;

    for (; *name; name++)
        dots += *name == '.';
    return dots;
}

/* As glibc's res_search(). */
static int find_addresses(struct search *search)
{
    const struct resolv_conf *conf = &search->conf;
    unsigned dots = count_dots(search->name);
    int first = dots >= conf->dots ? try_under(search, "") : -ENOENT;
    int result = first;

    for (size_t i = 0; i < conf->domain_count && is_miss(result); i++) {
        result = more_telling(result, try_under(search, conf->domains[i]));
        /* SERVFAIL is one domain's trouble. Servers that are silent, or refuse, would do the same for the next. */
        if (failure_of(search->verdict) == -EAGAIN && search->verdict != DNS_FAILED)
            break;
    }
    if (is_miss(result) && !search->has_tried_alone && (dots > 0 || !conf->domain_count || !conf->skips_single_labels))
        result = more_telling(result, try_under(search, ""));
    return is_miss(result) && dots >= conf->dots ? first : result;
}

int dns_search(struct job *job, const char *name, uint16_t type, struct dns_findings *findings)
{
    const struct net_policy *policy = &job->gofer->policy->net;
    struct search search = { job, *(policy->resolv_conf ?: &job->gofer->names.conf), name, findings };

    /* The domains belong with the file's own servers. */
    if (policy->name_server_count > 0 || net_policy_has_only_wildcard_for(policy, name))
        search.conf.domain_count = 0;
    return type == ns_t_a ? find_addresses(&search) : find_records(&search, type);
}
