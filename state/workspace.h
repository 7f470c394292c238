/* Finding the workspace, and the git directory that belongs to it. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* Host paths with no link in them. Each is "" where there is none. */
struct workspace {
    char path[PATH_MAX];
    char repository[PATH_MAX];    /* the top of the git repository that contains it */
    char git_directory[PATH_MAX]; /* of a linked worktree or a submodule: outside the workspace */
};

/*
 * Takes `named`, or if that is NULL the current directory, or the git repository that contains it unless that is $HOME
 * or "/". A current directory that cannot be a workspace, such as "/", gives none. Returns 0, or -1 with `error`.
 */
int workspace_find(struct workspace *workspace, const char *named, struct error *error);

/*
 * The same for a run, which shows the workspace to a guest: a personal folder (see personal.h) must be `named`. If the
 * repository is one, this takes the current directory, and if that is one, it fails.
 */
int workspace_choose(struct workspace *workspace, const char *named, struct error *error);

/* Reads one of git's one-line files that name a path after `prefix`, and resolves that path. */
bool read_git_pointer(const char *folder, const char *name, const char *prefix, char target[static PATH_MAX]);
