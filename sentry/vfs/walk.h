/*
 * The path walk in pieces, for the operations that treat the last component in their own way. Private to sentry/vfs/.
 */
#pragma once

#include "base/macros.h"
#include "sentry/vfs/path.h"

struct walk {
    struct task *task;
    unsigned flags;
    unsigned links_followed;
    struct path root; /* where "/" leads and ".." stops */
    struct path at;
};

enum component_kind {
    COMPONENT_NAME,
    COMPONENT_DOT,
    COMPONENT_DOT_DOT,
    COMPONENT_ROOT, /* there was nothing but slashes */
};

struct component {
    enum component_kind kind;
    bool trailing_slash;
    char name[NAME_MAX + 1];
};

/* Both set up a zeroed walk, which needs walk_end whatever they return. */
int walk_begin(struct walk *walk, struct task *task, int dirfd, const char *name, unsigned flags);
void walk_begin_as_kernel(struct walk *walk, struct kernel *kernel, unsigned flags);
void walk_end(struct walk *walk);
#define AUTO_WALK CLEANUP(walk_end)

/* Walks all of `name`, as path_resolve does. */
int walk_resolve(struct walk *walk, const char *name, struct path *result);
/* Moves to the folder that holds the last component of `name`, and checks that it may be searched. */
int walk_to_parent(struct walk *walk, const char *name, struct component *last);
/* walk_begin, then walk_to_parent. */
int walk_begin_at_parent(struct walk *walk, struct task *task, int dirfd, const char *name, struct component *last);
/* Moves through one component. */
int walk_step(struct walk *walk, const struct component *component, bool follow, const char *rest);
/*
 * Starts to follow a link in the current folder. For a magic link it moves to the target and leaves `*text` NULL.
 * For any other it stays, and gives the text that is left to walk, for mem_free.
 */
int walk_open_link(struct walk *walk, const struct path *link, char **text);
/* Gives the place that the last component names, without following or entering it. Its inode may be NULL. */
int walk_look_up(const struct walk *walk, const struct component *last, struct path *result);
