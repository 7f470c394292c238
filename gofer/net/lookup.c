#include "gofer/net/lookup.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "gofer/net/dns_client.h"
#include "gofer/net/state.h"

#define CACHE_MAX 256
/* Long enough for the A query, the AAAA query and the connection that follows to share one look-up. */
#define SHORTEST_LIFE (NS_PER_SECOND / 2)
#define LONGEST_LIFE_SECONDS 300

struct cached_name {
    struct list link;
    char name[NET_NAME_SIZE];
    struct fiber_mutex asking; /* jobs that want the same name wait for the first one's answer */
    unsigned users;
    int result;
    struct address_list list;
    int64_t expiry;
};

bool lookup_listed(const struct net_gofer *gofer, const char *name, struct address_list *list)
{
    const struct net_policy *policy = &gofer->policy->net;

    list->count = 0;
    for (size_t i = 0; i < policy->host_count; i++)
        if (strcmp(policy->hosts[i].name, name) == 0)
            address_list_add(list, &policy->hosts[i].address);
    if (list->count == 0)
        host_names_find(&gofer->names, name, list);
    return list->count > 0;
}

/* The families alternate, so that one which is broken costs a single head start. */
static void interleave(struct address_list *list, const struct address_list families[2])
{
    for (size_t i = 0; i < ARRAY_SIZE(list->addresses); i++)
        for (int family = 0; family < 2; family++)
            if (i < families[family].count)
                address_list_add(list, &families[family].addresses[i]);
}

static int ask_exactly(struct job *job, const char *name, struct address_list *list, uint32_t *seconds_to_live)
{
    AUTO_FREE struct dns_exchange *exchanges = mem_alloc_array(2, sizeof(*exchanges));
    struct address_list families[2] = { 0 };

    if (!exchanges)
        return -ENOMEM;
    dns_exchange_init(&exchanges[0], name, ns_t_a);
    dns_exchange_init(&exchanges[1], name, ns_t_aaaa);
    int result = dns_ask(job, exchanges, 2);
    if (result < 0)
        return result;
    for (int i = 0; i < 2; i++)
        if (exchanges[i].verdict == DNS_ANSWERED)
            dns_collect_addresses(&exchanges[i].question, exchanges[i].response, exchanges[i].size, &families[i],
                                  seconds_to_live);
    interleave(list, families);
    if (list->count > 0)
        return 0;
    return exchanges[0].verdict == DNS_ANSWERED || exchanges[0].verdict == DNS_NO_SUCH_NAME ? -ENOENT : -EAGAIN;
}

static unsigned count_dots(const char *name)
{
    unsigned dots = 0;

    for (; *name; name++)
        dots += *name == '.';
    return dots;
}

static void ask(struct job *job, struct cached_name *entry)
{
    const struct host_names *names = &job->gofer->names;
    bool searches = job->gofer->policy->net.name_server_count == 0 && count_dots(entry->name) < names->dots;
    uint32_t seconds = LONGEST_LIFE_SECONDS;
    char longer[NET_NAME_SIZE];

    entry->list.count = 0;
    int result = ask_exactly(job, entry->name, &entry->list, &seconds);
    for (size_t i = 0; searches && i < names->domain_count && (result == -ENOENT || result == -EAGAIN); i++)
        if (snprintf(longer, sizeof(longer), "%s.%s", entry->name, names->domains[i]) < (int)sizeof(longer))
            result = ask_exactly(job, longer, &entry->list, &seconds);
    entry->result = result;
    if (result != -ECANCELED)
        entry->expiry = deadline_after(MAX(result == 0 ? seconds * NS_PER_SECOND : 0, SHORTEST_LIFE));
}

static void forget(struct net_gofer *gofer, struct cached_name *entry)
{
    list_remove(&entry->link);
    gofer->cache_count--;
    mem_free(entry);
}

static struct cached_name *find_entry(struct net_gofer *gofer, const char *name)
{
    list_for_each(entry, &gofer->cache, struct cached_name, link)
        if (strcmp(entry->name, name) == 0)
            return entry;
    list_for_each_safe(entry, &gofer->cache, struct cached_name, link)
        if (gofer->cache_count >= CACHE_MAX && entry->users == 0)
            forget(gofer, entry);

    struct cached_name *added = NEW(struct cached_name);
    if (!added)
        return NULL;
    snprintf(added->name, sizeof(added->name), "%s", name);
    list_append(&gofer->cache, &added->link);
    gofer->cache_count++;
    return added;
}

int lookup_addresses(struct job *job, const char *name, struct address_list *list)
{
    if (lookup_listed(job->gofer, name, list))
        return 0;
    struct cached_name *entry = find_entry(job->gofer, name);
    if (!entry)
        return -ENOMEM;

    entry->users++;
    fiber_mutex_lock(job->gofer->loop, &entry->asking);
    if (monotonic_now() >= entry->expiry)
        ask(job, entry);
    *list = entry->list;
    fiber_mutex_unlock(&entry->asking);
    entry->users--;
    return entry->result;
}

void lookup_forget_all(struct net_gofer *gofer)
{
    list_for_each_safe(entry, &gofer->cache, struct cached_name, link)
        forget(gofer, entry);
}
