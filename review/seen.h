/* What the user's last `diff` showed, so that `apply` lands nothing else. It is a table in the sandbox's folder. */
#pragma once

#include "review/changes.h"

/* Notes the selected changes. If only some are, what was noted of the others stands. Says so if it fails. */
void seen_remember(const struct change_set *set, bool is_whole);

/* Whether the changes have moved on since. If so it says how. Folded ones count only if they are to land. */
bool seen_has_moved_on(const struct change_set *set);

/* Call before sealing a draft that drops changes at the user's word. `is_last`: what was shown has been dealt with. */
void seen_forget(const struct holdings *holdings, const struct held_draft *dropped, bool is_last);

/* Call before sealing a draft that stores the same changes in another way. */
MUST_USE int seen_follow(const struct holdings *holdings, const struct held_draft *draft);

/* When a `diff` last showed the sandbox, or 0. `is_open` tells that no `apply` has dealt with it since. */
int64_t seen_time(const struct sandbox_state *state, bool *is_open);
