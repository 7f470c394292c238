/* Files that a program on the host would obey unasked: git's hooks, a shell's start-up, an editor's tasks. */
#pragma once

#include "review/changes.h"

/* A few words on what the change would put in place, or NULL if it is none of these. */
const char *risk_of_change(const struct change *change);
/* The same for a file or a link at this relative path, whatever it holds. */
const char *risk_of_name(const char *path, bool is_link);

/* The part of a relative path that follows `.git`, which may be its empty end; or NULL. */
const char *find_git_path(const char *path);

/* Whether the path is such a file, or a folder of nothing else, so that naming it shows intent. */
bool path_is_risky(const struct change *change);
