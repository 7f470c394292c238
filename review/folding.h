/* Ignored files that were not asked for, as one line for each folder. */
#pragma once

#include <stdio.h>

#include "review/changes.h"

static inline bool change_is_folded(const struct change *change)
{
    return change->is_ignored && !change->is_named_itself;
}

/* Notes the selected changes that are folded; see note(). Returns 0 or -ENOMEM. */
MUST_USE int folding_note(FILE *out, const struct change_set *set);
