/*
 * A git directory in which something is held: a repository's, or the record of one of its linked worktrees. Its files
 * are read on three sides, and with no git. Nothing that is read is trusted.
 */
#pragma once

#include <jansson.h>

#include "review/changes.h"
#include "review/git/layout.h"
#include "support/strings.h"

enum git_side {
    GIT_BASE,  /* as the guest first saw it */
    GIT_GUEST, /* what is held, over the host's */
    GIT_HOST,
    GIT_SIDES,
};

/* In rising order of weight. */
enum git_refusal {
    GIT_REFUSED_SECRETS, /* naming its index overrides it too */
    GIT_REFUSED_FOR_NOW, /* the working files land without it */
    GIT_REFUSED_HISTORY, /* the files that it has staged stay held with it */
    GIT_REFUSED_ALWAYS,  /* even by force */
};

struct git_dir {
    struct git_dir *next;   /* a repository comes before its worktrees and its submodules */
    struct git_dir *common; /* the repository, which may be itself */
    struct git_dir *outer;  /* the outermost git directory that it lies in, which may be itself */
    struct change_set *set;
    struct area *area;
    char *prefix;                 /* its path in the area, with a slash unless that is empty */
    char *location;               /* its path on the host */
    char *top;                    /* of its working tree, or NULL if that is none of the sandbox's business */
    bool is_on_host, is_in_guest; /* it has a HEAD there */
    bool is_pointer;              /* no directory, but a new `.git` file that leads into `outer` */
    bool owns_area;               /* the area is not the set's, and nothing is held in it */
    int failure;                  /* sticks: the first negative errno that makes what was read incomplete */

    json_t *tables[GIT_SIDES];   /* refs.h */
    struct git_moves *moves;     /* moves.h */
    struct git_staging *staging; /* staging.h */
    struct git_quarantine *quarantine;

    /* Of an outermost one. */
    bool has_listed, is_wanted; /* some of its changes are listed; it is selected */
    bool is_judged;
    char *refusal; /* why it does not land unforced, or NULL */
    enum git_refusal refusal_kind;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declared name
#define for_each_git_dir(dir, set) for (struct git_dir *dir = (set)->git_dirs; dir; dir = dir->next)
/* A repository and its worktrees. */
#define for_each_checkout(dir, repository)                         \
    for (struct git_dir *dir = (repository); dir; dir = dir->next) \
        if (dir->common == (repository))
#define for_each_git_change(item, dir)                                                          \
    for (struct change *item = git_first_change(dir); git_change_is_beneath(dir, item); item++) \
        if (item->git_dir == (dir))
// NOLINTEND(bugprone-macro-parentheses)

struct change *git_first_change(const struct git_dir *dir);
bool git_change_is_beneath(const struct git_dir *dir, const struct change *change);

/* Fills in set->git_dirs and each change's `git_dir`. Returns 0 or -ENOMEM. */
MUST_USE int git_find_dirs(struct change_set *set);
/* The repository at a host path, which is added to the set if nothing is held in it. NULL if it cannot be opened. */
struct git_dir *git_repository_at(struct change_set *set, const char *location);
/* The worktree's record with this name, which is added to the set if need be. NULL for want of memory. */
struct git_dir *git_worktree_dir(struct git_dir *repository, const char *name);

static inline bool git_is_repository(const struct git_dir *dir)
{
    return dir->common == dir;
}

static inline bool git_is_history(const struct change_set *set)
{
    return set->purpose == SET_FOR_HISTORY;
}

static inline void git_fail(struct git_dir *dir, int result)
{
    if (result < 0 && !dir->common->failure)
        dir->common->failure = result;
}

struct git_path git_join(const char *folder, const char *name);
/* Appends the way from one normalised absolute folder to another, in ".." and names. */
void git_relative_path(const char *from, const char *to, struct buffer *path);
/* A name in the directory, as a path of its area. */
struct git_path git_area_path(const struct git_dir *dir, const char *name);
/* The directory as `diff` shows it, such as "lib/.git". */
struct git_path git_shown_path(const struct git_dir *dir);
/* The path of a change from its git directory. */
const char *git_name_of(const struct change *change);

/* The set's change to a name in the directory, or NULL. */
struct change *git_change(const struct git_dir *dir, const char *name);
/* The area that has a path of the directory's working tree, with the path there; and the change to it. Or NULL. */
struct area *git_working_area(const struct git_dir *dir, const char *path, struct git_path *inside);
struct change *git_working_change(const struct git_dir *dir, const char *path);

/* As area_open_held(), but without what the host has changed in the file since. */
int git_open_unmerged(const struct area *area, const char *path);

/* A descriptor, -ENOENT, -ENODATA for a base that was not kept, or another negative errno. */
int git_open(struct git_dir *dir, enum git_side side, const char *name);
/* Replaces the buffer's text. Returns 0, or an error as git_open() does. Unexpected ones also stick. */
int git_read(struct git_dir *dir, enum git_side side, const char *name, struct buffer *content);
bool git_has(struct git_dir *dir, enum git_side side, const char *name);
/* Whether the guest has written or deleted it. */
bool git_is_held(const struct git_dir *dir, const char *name);
/* Adds the names of the held files beneath a folder ("" for all), deleted ones too, in the set or not. */
void git_list_held(struct git_dir *dir, const char *folder, struct strings *names);
/* Adds the names of the entries of one of the host's folders. */
void git_list_host(struct git_dir *dir, const char *folder, struct strings *names);

/* Maps of texts, which need not be UTF-8. A missing key gives "". */
void git_put(struct git_dir *dir, json_t *map, const char *key, const char *value);
const char *git_get(const json_t *map, const char *key);
