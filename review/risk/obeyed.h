/* The places in a sandbox's areas that the host's set-up leads to, through links and through the scripts that it runs.
 */
#pragma once

#include "review/changes.h"

/* What counts at a place. */
struct obedience {
    const char *what; /* words for a change there; they must outlive the set */
    const char
        *names; /* a pattern with extensions, as of fnmatch(), for paths beneath it; NULL for it and all of them */
    bool needs_execute_bit;
    bool names_commands;  /* what the host has there is read for the scripts that it runs */
    const char *run_from; /* the folder in which those run, or NULL if that is not known */
};

/* Zero it but for `set`. Failure sticks. */
struct obeyed {
    struct change_set *set;
    size_t calls; /* made to the host so far */
    size_t depth;
    struct hash_table seen;
    bool failed;
};

/* Sets `risk` on the changes that an absolute path of the host's leads to or through, or that links beneath it do. */
void obeyed_add_path(struct obeyed *obeyed, const char *path, struct obedience how);
/* The same for the scripts that a shell would run for this text. `folder` holds the script that it is from, or is NULL.
 */
void obeyed_add_commands(struct obeyed *obeyed, const char *text, const char *folder, struct obedience how);

void obeyed_free(struct obeyed *obeyed);
