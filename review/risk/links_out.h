/* The host's programs follow a symbolic link that has landed, to files that the guest could not reach itself. */
#pragma once

#include "review/changes.h"

/* A few words on where a held link would lead, or NULL if that is an ordinary place in its own area. */
const char *link_leads_astray(const struct change_set *set, const struct change *change);

/* Whether these are words of that function's. */
bool is_about_stray_link(const char *words);
