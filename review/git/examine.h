/* What the other files of this folder need of examine.c. */
#pragma once

#include "review/git/directory.h"

/* Whether the guest's side is a repository, or a worktree of one, that has a place on the host. */
bool git_is_alive(const struct git_dir *dir);
/* Loads the moves and the staging. False if it is not alive, or they cannot be read. */
bool git_load(struct git_dir *dir, bool is_sealing);
/* The first failure of any directory, or 0. */
int git_failure(const struct change_set *set);

/* Whether a repository, or any worktree of it, has anything to land. */
bool git_has_work(struct git_dir *repository);
bool git_changes_shallow(struct git_dir *repository);
/* Whether the outermost directory that it lies in is selected. */
bool git_is_selected(const struct git_dir *dir);

/* Whether it is a file that is none of git's, and so never lands. */
bool git_is_foreign(const struct change *change);
