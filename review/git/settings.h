/* A repository's `config`, read as text. No include is followed. */
#pragma once

#include "review/git/directory.h"

/* Replaces the buffer's text by the last value of a setting, in whatever subsection. */
void git_read_setting(struct git_dir *dir, enum git_side side, const char *section, const char *key,
                      struct buffer *value);

struct git_format {
    size_t hash_size;
    bool uses_reftable;
    bool is_partial; /* a clone that may lack objects */
};

struct git_format git_format_on(struct git_dir *repository, enum git_side side);
/* The host's, or the guest's for a new repository. */
struct git_format git_format_of(struct git_dir *repository);

/*
 * Appends the `config` that a new repository is rebuilt with: those of the guest's settings that can neither run
 * anything nor reach outside it. Returns whether those are all of them.
 */
bool git_harmless_settings(struct git_dir *repository, struct buffer *config);
