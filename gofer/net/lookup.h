/*
 * From a name to its addresses: by --add-host, then /etc/hosts, then DNS, with a cache. The caller has checked the
 * policy's grants, and called host_names_refresh().
 */
#pragma once

#include "base/buffer.h"
#include "gofer/net/dial.h"

/* Whether --add-host or /etc/hosts has the name. Fills in `list`. */
bool lookup_listed(const struct net_gofer *gofer, const char *name, struct address_list *list);

/* Returns 0 with at least one address, or fails as dns_search() does. */
MUST_USE int lookup_addresses(struct job *job, const char *name, struct address_list *list);
/* The same for other records. The name server's response lasts until the job next waits. */
MUST_USE int lookup_records(struct job *job, const char *name, uint16_t type, const struct buffer **response);

void lookup_forget_all(struct net_gofer *gofer);
