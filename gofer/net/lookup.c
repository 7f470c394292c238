#include "gofer/net/lookup.h"

#include <arpa/nameser.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "gofer/net/dns_search.h"
#include "gofer/net/state.h"

#define CACHE_MAX 256
/*
 * Long enough for the A query, the AAAA query and the connection that follows to share one look-up, and for a guest's
 * retries after a failure to cost no more time.
 */
#define SHORTEST_LIFE (NS_PER_SECOND / 2)
#define LONGEST_LIFE_SECONDS 300

struct cached_name {
    struct list link;
    char name[NET_NAME_SIZE];
    uint16_t type;
    struct fiber_mutex asking; /* jobs that want the same name wait for the first one's answer */
    unsigned users;
    int result;
    struct dns_findings findings;
    int64_t expiry;
    uint64_t generation; /* of the host's settings, when it was asked */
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

static void ask(struct job *job, struct cached_name *entry)
{
    struct dns_findings *findings = &entry->findings;

    buffer_free(&findings->response);
    *findings = (struct dns_findings){ .seconds_to_live = entry->type == ns_t_a ? LONGEST_LIFE_SECONDS : 0 };
    entry->generation = job->gofer->names.generation;
    entry->result = dns_search(job, entry->name, entry->type, findings);

    int64_t life = MAX(entry->result == 0 ? findings->seconds_to_live * NS_PER_SECOND : 0, SHORTEST_LIFE);
    entry->expiry = entry->result == -ECANCELED ? 0 : deadline_after(life);
}

static void forget(struct net_gofer *gofer, struct cached_name *entry)
{
    list_remove(&entry->link);
    gofer->cache_count--;
    buffer_free(&entry->findings.response);
    mem_free(entry);
}

static struct cached_name *find_entry(struct net_gofer *gofer, const char *name, uint16_t type)
{
    list_for_each(entry, &gofer->cache, struct cached_name, link)
        if (entry->type == type && strcmp(entry->name, name) == 0)
            return entry;
    list_for_each_safe(entry, &gofer->cache, struct cached_name, link)
        if (gofer->cache_count >= CACHE_MAX && entry->users == 0)
            forget(gofer, entry);

    struct cached_name *added = NEW(struct cached_name);
    if (!added)
        return NULL;
    snprintf(added->name, sizeof(added->name), "%s", name);
    added->type = type;
    list_append(&gofer->cache, &added->link);
    gofer->cache_count++;
    return added;
}

/* `*findings` is the cache's, and lasts until the job next waits. */
static int look_up(struct job *job, const char *name, uint16_t type, const struct dns_findings **findings)
{
    struct cached_name *entry = find_entry(job->gofer, name, type);

    if (!entry)
        return -ENOMEM;
    entry->users++;
    fiber_mutex_lock(job->gofer->loop, &entry->asking);
    if (monotonic_now() >= entry->expiry || entry->generation != job->gofer->names.generation)
        ask(job, entry);
    fiber_mutex_unlock(&entry->asking);
    entry->users--;
    *findings = &entry->findings;
    return entry->result;
}

int lookup_addresses(struct job *job, const char *name, struct address_list *list)
{
    const struct dns_findings *findings;

    if (lookup_listed(job->gofer, name, list))
        return 0;
    int result = look_up(job, name, ns_t_a, &findings);
    if (result == 0)
        *list = findings->addresses;
    return result;
}

int lookup_records(struct job *job, const char *name, uint16_t type, const struct buffer **response)
{
    const struct dns_findings *findings;
    int result = look_up(job, name, type, &findings);

    if (result == 0)
        *response = &findings->response;
    return result;
}

void lookup_forget_all(struct net_gofer *gofer)
{
    list_for_each_safe(entry, &gofer->cache, struct cached_name, link)
        forget(gofer, entry);
}
