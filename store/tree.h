/* What a journal's records add up to: the nodes, their names, and what they supersede. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "store/draft.h"
#include "store/journal.h"

struct tree_xattr {
    struct tree_xattr *next;
    char *name;
    size_t size;
    unsigned char value[];
};

struct tree_node {
    struct hash_node in_tree;
    struct held_node attributes;
    struct journal_origin origin;
    char *link_text, *source;
    struct tree_xattr *xattrs;
    struct list names; /* of a directory */
    uint32_t visits;   /* for whoever walks the tree */
};

struct tree_name {
    struct hash_node in_tree;
    struct list in_directory;
    struct tree_node *directory, *node;
    char text[];
};

/* What the journal says of the host's entry and the sealed one at a key. */
struct tree_base {
    struct hash_node in_tree;
    bool is_superseded; /* by JOURNAL_BASE */
    bool is_copied;
    struct held_version version;
    uint64_t number;
    void *seen;
    size_t seen_size;
    char key[];
};

/* A zeroed one is empty. */
struct journal_tree {
    struct hash_table nodes, names, bases;
    uint64_t seed;
    bool is_synced;
    size_t too_deep; /* after flattening: how many paths no key can hold, as format 1 allowed */
};

/* Returns how many frames and records were damaged, or a negative errno. Call journal_tree_free() either way. */
long journal_tree_load(struct journal_tree *tree, int fd);
void journal_tree_free(struct journal_tree *tree);

struct tree_node *journal_tree_node(const struct journal_tree *tree, uint64_t id);

/*
 * Adds an item for each path that the journal of `layer` speaks of, with `seen` and `has_new_base`. Its content has no
 * hash yet, and `node.flags` may have JOURNAL_NODE_WRITING. `area` is 0 but for format 1.
 * Returns how many paths could not be, or -ENOMEM.
 */
long journal_tree_flatten(struct journal_tree *tree, uint64_t layer, char area, struct held_draft *draft);
