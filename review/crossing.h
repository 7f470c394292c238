/* What `cp` may carry between the host and a sandbox. It gives away and destroys no more than a run and `apply` do. */
#pragma once

#include <limits.h>

#include "policy/policy.h"

/* The host's end of one copy. Zero it, and call crossing_close() whatever happens. */
struct crossing {
    char top[PATH_MAX]; /* the folder that is copied or copied over, or the one that holds such a file */
    bool is_folder;
    struct policy rules;
    struct screen *screen; /* NULL if there is nothing at that end */
};

/* Returns 0 or -ENOMEM. */
MUST_USE int crossing_open(struct crossing *crossing, const char *host_path);
void crossing_close(struct crossing *crossing);

/*
 * Takes over an open entry of `folder`, and gives what a guest would be shown of it: itself, a masked copy, or -ENOENT.
 * It says so unless that is the first.
 */
int crossing_show(struct crossing *crossing, int folder, const char *name, int fd);

/* Whether the entry `draft` of `folder` may take the place of `name`. If not, it says why. */
bool crossing_may_land(struct crossing *crossing, int folder, const char *draft, const char *name);
