/* From a name to its addresses: by --add-host, then /etc/hosts, then DNS. Nothing here asks the policy's grants. */
#pragma once

#include "gofer/net/dial.h"

/* Whether --add-host or /etc/hosts has the name. Fills in `list`. */
bool lookup_listed(const struct net_gofer *gofer, const char *name, struct address_list *list);

/* Returns 0 with at least one address, -ENOENT if the name has none, or -EAGAIN if no name server knew. */
MUST_USE int lookup_addresses(struct job *job, const char *name, struct address_list *list);

void lookup_forget_all(struct net_gofer *gofer);
