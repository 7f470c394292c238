/* Changes that a program on the host would obey unasked: git's hooks, a shell's start-up, an editor's tasks. */
#pragma once

#include "review/changes.h"
#include "review/risk/risk_names.h"

/* By its name alone: a few words on what the change would put in place, or NULL. */
const char *risk_of_change(const struct change *change);
/* The same for a file or a link at this relative path, whatever it holds. */
const char *risk_of_name(const char *path, bool is_link);

/*
 * Sets `risk` on the changes that their names do not give away: what the host's own set-up runs, and links that lead
 * out. Call it once all have been compared with the host. It spawns nothing. Returns 0 or -ENOMEM.
 */
MUST_USE int risks_mark(struct change_set *set);

/* Completes "it would ...", for a change that has a `risk`. */
const char *risk_effect(const struct change *change);

/* Whether the path is such a file, or a folder of nothing else, so that naming it shows intent. */
bool path_is_risky(const struct change *change);
