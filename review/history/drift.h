/* Finds where the host may have moved under the held changes, at one stat() for each held path that it had. */
#pragma once

#include "review/changes.h"

/*
 * Fetches those entries into the set's draft, and those of each git directory that the host has too, but for its added
 * objects. Returns 0 or -ENOMEM.
 */
MUST_USE int drift_find(struct change_set *set);
