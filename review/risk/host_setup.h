/* What the host's own settings, start-up files and environment make it run, whatever that is called. */
#pragma once

#include "review/changes.h"

/* Sets `risk` on such changes, where it is not set yet. Returns 0 or -ENOMEM. */
MUST_USE int host_setup_mark(struct change_set *set);
