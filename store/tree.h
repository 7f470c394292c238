/* What a journal's records add up to: the nodes, their names, and the host entries that they supersede. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "store/store.h"

struct held_node {
    struct hash_node in_tree;
    struct journal_node attributes;
    char *link_text;
    struct held_xattr *xattrs;
    struct list entries; /* of a directory */
    bool is_listed;      /* met while the changes were listed */
    bool is_saved;       /* written to the new journal */
};

struct held_entry {
    struct hash_node in_tree;
    struct list in_directory;
    struct held_node *directory, *node;
    char name[];
};

struct held_base {
    struct hash_node in_tree;
    struct journal_version version;
    bool is_listed;
    char path[];
};

struct held_tree {
    struct hash_table nodes, entries, bases;
    uint64_t seed;
    bool is_compact; /* no record undid or replaced another, and nothing follows the last whole frame */
};

/* Gives a tree with only its root, or NULL. */
struct held_tree *held_tree_new(void);
void held_tree_free(struct held_tree *tree);

/* Adds the records of a journal. Errors as journal_replay(). */
int held_tree_replay(struct held_tree *tree, const void *journal, size_t size);

struct held_node *held_tree_node(const struct held_tree *tree, uint64_t id);
struct held_base *held_tree_base(const struct held_tree *tree, const char *path);

/* Fills in store->changes from store->tree. */
int held_list_changes(struct held_store *store);

/* Writes a journal of the changes that are not marked `forget`, and marks their nodes as saved. */
int held_write(struct held_store *store, int journal);
