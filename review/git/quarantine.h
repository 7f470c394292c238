/*
 * A scratch repository of ours that has the host's objects and, once git has checked them, the guest's. It has no ref,
 * and no setting of anybody's. Whatever is asked about a guest's commits is asked there.
 *
 * The guest's object files are read only by a git in a sandbox, which makes one pack of those that the host lacks.
 * Functions that take an `error` return 0, or -1 with it filled in.
 */
#pragma once

#include "review/git/command.h"

struct git_quarantine {
    char folder[PATH_MAX]; /* in the sandbox's; callers may put files of their own there */
    struct git_path repository;
    json_t *host_refs; /* the object behind each of the host's refs, peeled */
    bool is_deepened;  /* the guest has fetched what a shallow host lacks */
    bool is_ready;
    struct error error;
    int lock;
};

/* Sets repository->quarantine. A second call gives the same answer at once. */
MUST_USE int git_quarantine_open(struct git_dir *repository, struct error *error);
void git_quarantine_free(struct git_quarantine *quarantine);

/* A call of git there. */
struct git_call git_in_quarantine(const struct git_dir *dir, const struct buffer *input, struct buffer *output);

/* False also if that cannot be told. */
bool git_is_ancestor(const struct git_dir *dir, const char *ancestor, const char *commit);

/* Appends lines for `git rev-list --stdin`: one for an object unless it is none, and one to exclude each host's ref. */
void git_add_revision(struct buffer *revisions, const char *sign, const char *object);
void git_exclude_host(struct git_dir *repository, struct buffer *revisions);

/* Checks that all that `tips` lead to is there, and lists what of it the host may lack. */
MUST_USE int git_list_objects(struct git_dir *repository, const struct buffer *tips, struct error *error);
/* Has the host's git check and take what was last listed. */
MUST_USE int git_deliver_objects(struct git_dir *repository, struct error *error);
/* The same for a pack. */
MUST_USE int git_take_pack(struct git_call call, const char *pack, bool is_partial, struct error *error);

/* Appends the host's `shallow` file with the guest's changes made. */
void git_merge_shallow(struct git_dir *repository, struct buffer *shallow);
