/* Where the host's git finds a repository and its settings. Nothing here runs git. */
#pragma once

#include <limits.h>

#include "review/changes.h"
#include "support/git_config.h"

/* Absolute paths. The last two are "" where there is no repository. */
struct git_place {
    char top[PATH_MAX];
    char own[PATH_MAX];    /* its git directory, with the index */
    char common[PATH_MAX]; /* with the settings and hooks; another one only for a linked worktree */
};

/* Whether `top` has a repository of its own: on the host now or, given a set, once what that holds has landed. */
bool git_place_find(struct git_place *place, const char *top, const struct change_set *set);

struct git_setup_visitor {
    /* `is_in_force` is false beneath an includeIf whose condition is false or is not about the git directory. */
    void (*take)(void *context, const struct git_setting *setting, bool is_in_force);
    void (*take_file)(void *context, const char *path); /* each file of settings, existing or not; may be NULL */
    void *context;
};

/* Visits the host's settings for a repository in git's order, through includes. Returns 0 or -ENOMEM. */
MUST_USE int git_setup_visit(const struct git_place *place, const struct git_setup_visitor *visitor);

/* Makes a path of a setting absolute: "~/" is $HOME, and another relative one counts from `base`. ".." stays. */
bool expand_path(char path[static PATH_MAX], const char *base, const char *value);
/* The path of a name in $XDG_CONFIG_HOME. */
bool users_config_path(char path[static PATH_MAX], const char *name);
