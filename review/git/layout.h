/* What each file of a git directory is for, by its name: see gitrepository-layout(5). */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct git_path {
    char text[PATH_MAX]; /* empty if it is too long */
};

enum git_file {
    GIT_FILE_UNKNOWN,
    GIT_FILE_SCRATCH, /* git's own notes, such as COMMIT_EDITMSG, and what `git init` copies from its template */
    GIT_FILE_LOCK,    /* there only while a command is at work */
    GIT_FILE_OBJECT,  /* a loose object, or a pack or its index */
    GIT_FILE_CACHE,   /* anything else under objects/ */
    GIT_FILE_LFS,     /* a large file, named by its SHA-256 */
    GIT_FILE_REF,     /* a loose ref, or HEAD */
    GIT_FILE_TABLE,   /* packed-refs, or anything of reftable's */
    GIT_FILE_LOG,     /* a reflog */
    GIT_FILE_INDEX,
    GIT_FILE_SHALLOW,
    GIT_FILE_OPERATION, /* the state of a merge, a rebase or the like */
    GIT_FILE_SETTING,   /* a hook or a setting: lands as a file, when it is named */
};

#define GIT_STASH "refs/stash"
#define GIT_STASH_LOG "logs/refs/stash"
#define GIT_PACKED_REFS "packed-refs"
#define GIT_TABLE_LIST "reftable/tables.list"

/* `name` counts from the git directory. */
enum git_file git_file_kind(const char *name);

struct git_operation {
    const char *marker; /* a file or a ref that is there while it lasts */
    const char *name;
};

/* Ends with a zeroed row. */
extern const struct git_operation git_operations[];

/* As git-check-ref-format(1), for a name under refs/. */
bool git_is_ref_name(const char *name);
bool git_is_object_name(const char *text);
