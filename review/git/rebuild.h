/* A git directory that a guest has made is made anew on the host, empty, for its refs and its index to land in. */
#pragma once

#include "review/git/edit.h"

/* The value that HEAD has in it at first. */
struct git_value git_first_head(struct git_dir *dir);

/* Both return 0 or a negative errno, and can be killed and run again. */
MUST_USE int git_rebuild(const struct git_edit *edit);
/* Leaves hooks and settings that have landed as files, or that the user has added. */
MUST_USE int git_dismantle(const struct git_edit *edit);
