/* The names of files that a program on the host obeys unasked. */
#pragma once

#include <stdbool.h>

#define RISK_HOOK "a git hook"
#define RISK_GIT_SETTINGS "git configuration"
#define RISK_SHELL "a shell start-up file"

struct risky_names {
    const char *what;
    bool names_commands;   /* such a file is a script, or has command lines in it */
    const char *names[40]; /* relative paths, which may have wildcards; all that is beneath one counts too */
};

/* For a project or a home folder. The last row has no `what`. */
extern const struct risky_names risky_names[];

/*
 * A few words on what a relative path is, at any depth and whatever its case, or NULL. A link counts too if it takes
 * the place of a folder that such a path leads through.
 */
const char *risky_names_match(const char *path, bool is_link);
/* The same, but only for names that start the path. */
const char *risky_names_match_at_top(const char *path, bool is_link);
/* The same within a git directory. */
const char *risky_names_match_in_git(const char *git_path);

/* The part of a relative path that follows `.git`, which may be its empty end; or NULL. */
const char *find_git_path(const char *path);
