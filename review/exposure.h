/* What git tracks is never masked, so a guest could unmask a file by staging it. Such an index lands only when named.
 */
#pragma once

#include "review/changes.h"

/* Sets change->masking if the change is an index that would make git track a file of secrets. Returns 0 or -ENOMEM. */
int exposure_examine(struct change_set *set, struct change *change);
