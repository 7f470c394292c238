/*
 * Altering what is about to be sealed, or what a run is about to be shown. Only for a set whose purpose is SET_FOR_SEAL
 * or SET_FOR_VIEW. Each returns 0 or a negative errno. At a seal, a file that a guest is still writing stays as it is.
 */
#pragma once

#include "review/changes.h"

/* The guest has this content at the path. Its base becomes the host's present file. */
MUST_USE int amend_write(struct area *area, const char *path, const void *bytes, size_t size);
/* Nothing is held at the path or beneath it, so the host's shows. */
MUST_USE int amend_drop(struct area *area, const char *path);
/* The guest has nothing at the path, which is no folder. */
MUST_USE int amend_delete(struct area *area, const char *path);
/* At a seal: one note for a folder, which no guest sees. It is undone, discarded and applied with that folder. */
MUST_USE int amend_note(struct area *area, const char *folder, const void *bytes, size_t size);

/* As amend_write(), for a change of the set. It keeps its base unless `is_rebased`, and its content if `text` is NULL.
 */
MUST_USE int amend_change(struct change *change, const struct buffer *text, bool is_rebased);

/* Makes the host's present file the base of `entry`, and keeps its content if a merge may need that. */
MUST_USE int amend_take_base(const struct change *change, struct held_entry *entry);

/* Drops a key and all beneath it from a draft, and brings back the deleted folders above it. */
void draft_reveal(struct held_draft *draft, const char *key);
