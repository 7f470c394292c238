/*
 * For `apply --branch`: a held file is the host's file as it once was, with the guest's edit. A commit is to get that
 * edit alone, so that it neither undoes the host's commits nor takes along its uncommitted work.
 */
#pragma once

#include "review/git/index.h"

/* Moves `commit` back to before the host's commits that conflict with held files. */
void git_go_before_conflicts(struct git_dir *dir, struct git_value *commit);

enum own_edit {
    OWN_EDIT_IS_THE_FILE,
    OWN_EDIT_IS_MERGED, /* `text` is the commit's file with that edit */
    OWN_EDIT_CONFLICTS, /* the held file would undo what the commit has */
};

/* `index` is the guest's. */
enum own_edit git_find_own_edit(struct git_dir *dir, const char *commit, const struct git_index *index,
                                const struct change *change, const char *path, struct buffer *text);

/* The object that a commit and a suffix such as "^" or ":path" name, or "". */
struct git_value git_look_up(struct git_dir *dir, const char *commit, const char *suffix);
