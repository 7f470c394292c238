/* Ignored files that were not asked for, as one line for each folder. */
#pragma once

#include <stdio.h>

#include "review/changes.h"

/* Notes the selected changes that are folded; see note(). Returns 0 or -ENOMEM. */
MUST_USE int folding_note(FILE *out, const struct change_set *set);
