/* What landing needs of verdict.c, which decides what may land unforced. */
#pragma once

#include "review/git/moves.h"

/* Notes why the directory's outermost one does not land, unless a weightier cause is known. */
void git_refuse(struct git_dir *dir, enum git_refusal kind, const char *format, ...) PRINTF_LIKE(3);

/* Whether a move is to be made: it is neither done nor refused. */
static inline bool git_move_lands(const struct git_move *move)
{
    return !move->is_done && !move->refusal;
}

/* Appends a line for each object that the guest's refs, stash and indexes lead from. */
void git_list_tips(struct git_dir *repository, struct buffer *tips);
/* Appends revisions for the host's commits that would be unreachable, if those moves were made that are to be. */
void git_list_lost(struct git_dir *repository, struct buffer *revisions);

/* Whether a new boundary of a shallow repository is at one of the host's own commits, and cuts off those before. */
bool git_cuts_history(struct git_dir *repository);

/* Adds the branches that the host has checked out, or is rebasing, in worktrees: in all, or in those of others. */
void git_list_busy_branches(struct git_dir *repository, bool in_all, json_t *branches);
