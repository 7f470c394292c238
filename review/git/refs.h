/*
 * Reads refs, whether they are loose, packed or in reftables. A value is an object's name, GIT_SYMBOLIC and the name of
 * another ref, "" for none, or GIT_UNKNOWN for a base that was not kept.
 */
#pragma once

#include "review/git/directory.h"
#include "secrets/text/slice.h"

#define GIT_SYMBOLIC "ref: "
#define GIT_UNKNOWN "?"

struct git_value {
    char text[1024];
};

struct git_value git_value_of(const char *text);
bool git_uses_reftable(struct git_dir *dir, enum git_side side);

/* The packed refs, or all of a reftable's, borrowed. It has the key GIT_UNKNOWN if some could not be read. */
json_t *git_ref_table(struct git_dir *dir, enum git_side side);

struct git_value git_ref(struct git_dir *dir, enum git_side side, const char *name);

/* Follows symbolic refs from a value, reading each with `read`. Gives an object's name, or "". */
typedef struct git_value git_ref_reader(struct git_dir *dir, enum git_side side, const char *name);
struct git_value git_resolve(struct git_dir *dir, enum git_side side, const char *value, git_ref_reader *read);
/* The commit that HEAD is at, or "". */
struct git_value git_head(struct git_dir *dir, enum git_side side);

/* Adds the stash's entries, oldest first, each as "OBJECT NAME <EMAIL> TIME ZONE\tMESSAGE". False if it is unknown. */
bool git_read_stash(struct git_dir *dir, enum git_side side, struct strings *entries);
struct git_value git_stash_object(const char *entry);
struct git_stash_entry {
    struct slice name, email;
    uint64_t time;
    int zone; /* as it is written: -130 is an hour and a half */
};
struct git_stash_entry git_parse_stash_entry(const char *entry);
const char *git_stash_message(const char *entry);
bool git_stash_has(const struct strings *entries, const char *entry);

/* Forgets what was read, once git has changed the host's refs. */
void git_forget_host_refs(struct git_dir *dir);

/* The operation that is in progress, or NULL. */
const struct git_operation *git_find_operation(struct git_dir *dir, enum git_side side);
