/* Files that we write for git. Each appears whole, and the folders above it are made. Errors are negative errnos. */
#pragma once

#include "review/git/directory.h"

MUST_USE int git_write_file(const char *path, const struct buffer *content);
MUST_USE int git_write_text(const char *path, const char *text);
/* Copies an open file from its start. A negative `from` is returned. */
MUST_USE int git_copy_file(int from, const char *path, mode_t mode);

/*
 * Replaces one of the host's files, as git would, under NAME.lock. If `is_expected` then says that the file has
 * changed, it gives -ESTALE. With no `content` it removes the file. A lock that a killed call left is taken over.
 */
MUST_USE int git_replace_locked(struct git_dir *dir, const char *name, const struct buffer *content,
                                bool (*is_expected)(struct git_dir *dir, const void *context), const void *context);
/* Whether a git holds that lock. */
bool git_is_locked(const struct git_dir *dir, const char *name);
/* Removes what a call left that was killed once the file was in place. */
void git_remove_draft(const struct git_dir *dir, const char *name);
