/* Questions about paths that their text alone answers. Nothing here asks a filesystem. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * Writes `path`, taken from the absolute `base` if it is relative, without ".", ".." and spare slashes. `result` may be
 * either argument. Returns false if it does not fit.
 */
bool path_text_join(char result[static PATH_MAX], const char *base, const char *path);

/* For normalised paths: what follows `folder` in `path`, without its slash ("" if they are equal), or NULL. */
const char *path_text_beneath(const char *path, const char *folder);

/* Cuts the last name off a normalised absolute path. Returns false for "/". */
bool path_text_go_up(char *path);

const char *path_text_last_name(const char *path);

/* `*`, `?` and `[]` stay within a name, a `**` name stands for any number of names, and `\` quotes. */
bool path_text_matches(const char *glob, const char *path);

/* Whether the glob could match an entry of this folder. */
bool path_text_may_match_in(const char *glob, const char *folder);
