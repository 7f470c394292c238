/* Deciding what one held change means for the host as it is now. */
#pragma once

#include "review/changes.h"

/* Fills in `host`, `kind`, `conflict` and `is_unreachable`. The change's parent must have had its turn. Returns 0 or
 * -ENOMEM. */
int compare_with_host(const struct change_set *set, struct change *change);

/* Whether two open files of this size have the same content. */
bool same_bytes(int left, int right, off_t size);
