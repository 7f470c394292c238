/*
 * Making one change on the host. A file appears whole or not at all, no link is followed, and a folder is removed only
 * when empty, so a file that the sandbox never saw is never lost. Errors are negative errnos.
 */
#pragma once

#include "base/hash.h"
#include "review/changes.h"

struct landing {
    char temporary_name[NAME_MAX + 1]; /* the same each time, so that a second try clears what a killed one left */
    struct hash_table files;           /* those on the host so far, by node, for hard links */
    mode_t umask;
    bool syncs_each; /* otherwise landing_flush() syncs whole filesystems */
};

/* `count` is the number of changes to come. It clears the umask until landing_end(). */
void landing_begin(struct landing *landing, const struct sandbox_state *state, size_t count);
void landing_end(struct landing *landing);

/* Each gives -ESTALE if the host's file has changed since it was compared. */

/* Removes what the host has at the path. */
MUST_USE int landing_remove(struct landing *landing, struct change *change);
/* Puts the file, link, FIFO or folder there. A folder is left open to its owner until landing_set_mode(). */
MUST_USE int landing_create(struct landing *landing, struct change *change);
/* For a file that the host has already: lands its times and attributes, and lets later names link to it. */
MUST_USE int landing_touch(struct landing *landing, struct change *change);
/* Gives a folder its attributes too. */
MUST_USE int landing_set_mode(struct landing *landing, struct change *change);

/* Makes all that has landed durable, as it must be before the held copies go. */
MUST_USE int landing_flush(const struct landing *landing, const struct change_set *set);

/* Whether a change is selected, and does anything to the host's file. */
bool change_lands_as_file(const struct change *change);
/* Whether it lands by renaming the host file that it borrows its content from. */
bool change_moves_file(const struct change *change);
/* The text that is to land, if that is not the held file's as it is; or NULL. */
const struct buffer *landing_text(const struct change *change);

/* Calls `step` in the folder that holds a path. One of the caller's that is read-only is made writable meanwhile. */
typedef int landing_step(void *context, int folder, const char *name);
MUST_USE int landing_in_folder(struct area *area, const char *path, landing_step *step, void *context);
/* Renames a file of the area to a name that is free. */
MUST_USE int landing_move(struct area *area, const char *from, int folder, const char *name);
