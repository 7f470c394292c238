/* Laying a change over a sealed entry that it was not made on: that of a run beside it, or of a later step. */
#pragma once

#include "store/run.h"

enum combination {
    COMBINED_PLAINLY,
    COMBINED_BY_MERGING,
    COMBINED_BY_REPLACING, /* the other's change is left only in its own layer */
};

/*
 * Alters an item of a draft for `run`, where `item->seen`, or nothing if that is NULL, is no longer what the draft's
 * view has. Without `may_merge` it writes no content. Returns an enum combination, or a negative errno.
 */
int combine_item(struct held_run *run, const struct held_draft *draft, struct draft_item *item, bool may_merge);
