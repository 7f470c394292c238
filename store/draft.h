/* A layer in the making: entries that are to lie over a view. Failure sticks, as with a buffer. */
#pragma once

#include "base/hash.h"
#include "store/view.h"

struct draft_item {
    struct held_entry entry;
    const struct held_entry *seen; /* from a journal: the sealed entry that the guest had here, or NULL */
    bool has_new_base;             /* from a journal: its base was taken from the host in this step */
    bool is_idle;                  /* it says nothing that the view does not, and is not to be written */
    uint64_t contested_id; /* of the file that it began from, if another step has changed that meanwhile; or 0 */
    bool is_read;          /* a guest has it open or mapped, but only for reading */
    bool is_busy;          /* a guest can still write the file */

    /* The rest is the draft's. */
    bool holds_present, holds_any;
    int32_t added_subfolders;
    struct hash_node by_key;
    char key[];
};

/* Set `view`, and zero the rest. Its entries may lead into the view, which must stay open meanwhile. */
struct held_draft {
    struct held_view *view;
    struct draft_item **items; /* in order, after draft_sort() */
    size_t count;
    bool failed;

    struct hash_table by_key;
    uint64_t seed;
    struct draft_block *blocks;
};

void draft_free(struct held_draft *draft);
#define AUTO_DRAFT CLEANUP(draft_free)

/* A copy that lasts as long as the draft, or NULL. */
void *draft_keep(struct held_draft *draft, const void *bytes, size_t size);
const char *draft_keep_text(struct held_draft *draft, const char *text);

struct draft_item *draft_find(const struct held_draft *draft, const char *key);
/* The draft's entry, or else the view's. */
struct held_entry draft_look(const struct held_draft *draft, const char *key);

/* Sets an entry. It copies the key, and borrows the rest. NULL after a failure. */
struct draft_item *draft_put(struct held_draft *draft, const struct held_entry *entry);
/* The same, and it borrows nothing. */
struct draft_item *draft_put_copy(struct held_draft *draft, const struct held_entry *entry);
/* The same for the view's entry, as an idle item, unless the draft has that key. */
struct draft_item *draft_fetch(struct held_draft *draft, const char *key);
/* And for all that the view has beneath a key. */
void draft_fetch_beneath(struct held_draft *draft, const char *folder);
/* Makes a key HELD_NOTHING, with all that lies beneath it in the view. */
void draft_drop_tree(struct held_draft *draft, const char *key);

/* Fetches every folder above an item, and sorts them all. Returns 0 or -ENOMEM. */
MUST_USE int draft_sort(struct held_draft *draft);

/*
 * Sorts, and makes the result a tree, whatever mixture of layers its entries came from: a folder stays while anything
 * is present in it, and one that only led to changes goes with the last of them. Returns 0 or -ENOMEM.
 */
MUST_USE int draft_complete(struct held_draft *draft);

/* A part of that: corrects the link count of each file that gains or loses a name, under all of its names. */
void draft_count_links(struct held_draft *draft);

/* Writes the items that are not idle as a table, each with what it replaces. Returns how many, or a negative errno. */
MUST_USE long draft_write(const struct held_draft *draft, int fd);
