/* Which changes git would ignore. It reads what git reads, held files in place of the host's, and runs no git. */
#pragma once

#include "review/changes.h"

/*
 * Sets `is_ignored` on each change, once all have been compared with the host. A .gitignore counts even with no
 * repository. These are never ignored:
 *  - a path that the host's index or a held one tracks;
 *  - a git directory, unless the guest made it in an ignored folder;
 *  - a folder above one that is not ignored, so all that is beneath an ignored folder is ignored too;
 *  - whatever is left once a guest's patterns have taken too long to match.
 * Returns 0 or -ENOMEM.
 */
MUST_USE int ignored_mark(struct change_set *set);
