/*
 * Lists directories before a sweep reaches them. A guest "visits" a directory when it first needs its listing. The
 * faster it visits them, the wider the window of directories that are kept listed ahead of it, depth first and in the
 * host's order. A guest that only goes down one path opens no window.
 *
 * The window and the pace count a directory as 1, and 1 more for each ENTRIES_PER_UNIT entries.
 */
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"

#define ENTRIES_PER_UNIT 32
/* With these, the window holds what a steady sweep will reach in 46 ms, which is half of a listing's life. */
#define PACE_HALF_LIFE (8 * NS_PER_MS)
#define WINDOW_PER_PACE 4
/* So that the cache has room for all of it. */
#define WINDOW_MAX 256
#define ENTRIES_AHEAD_MAX (WINDOW_MAX * ENTRIES_PER_UNIT / 2)
/* The guest may pass a directory by, as git does an ignored one, so the window goes only so far into it. */
#define DEPTH_AHEAD_MAX 4
/* Within this time, a directory that was visited or was listed in vain belongs to the same sweep. */
#define SWEEP_MEMORY NS_PER_SECOND

struct choice {
    int64_t sweep_began_at;
    bool reads; /* the guest goes by listings, so what follows in them is yet to come */
    long window, steps;
    bool is_urgent; /* the guest is about to reach one of them */
    long distance;
    size_t count;
    struct host_node *nodes[FILE_BATCH_MAX];
};

static int64_t start_of_sweep(const struct host_tree *tree)
{
    return MAX(monotonic_now() - SWEEP_MEMORY, tree->cache->kernel->host_files_stale_before);
}

bool host_tree_is_swept(const struct host_tree *tree)
{
    return tree->swept_at > start_of_sweep(tree);
}

/* In `.git` and its like, programs pick a few names out of many directories. */
static bool lies_aside(const struct host_node *node)
{
    while (node && node->name[0] != '.')
        node = node->parent;
    return node != NULL;
}

bool host_sweep_enters(const struct host_directory *directory)
{
    return host_tree_is_swept(directory->node->tree) &&
           directory->visited_at <= start_of_sweep(directory->node->tree) && !lies_aside(directory->node);
}

static uint32_t weight_of(const struct host_directory *directory)
{
    return 1 + directory->child_count / ENTRIES_PER_UNIT;
}

static bool is_listed(const struct host_directory *directory)
{
    return host_directory_is_fresh(directory, directory->listed_at);
}

static struct host_directory *parent_of(const struct host_directory *directory)
{
    return list_is_linked(&directory->in_parent) ? directory->node->parent->directory : NULL;
}

static bool has_room(const struct choice *choice)
{
    return choice->distance < choice->window && choice->steps > 0 && choice->count < FILE_BATCH_MAX;
}

/* Most sweeps pass `.git` and its like by. Another filesystem may be slow, or be mounted by a look into it. */
static bool is_likely_swept(const struct host_node *node)
{
    return node->name[0] != '.' && node->attributes.device == node->parent->attributes.device;
}

static bool is_wanted(const struct choice *choice, const struct host_directory *directory)
{
    if (directory->node->is_asked)
        return false;
    if (directory->cookie)
        return directory->child_count < ENTRIES_AHEAD_MAX;
    return !directory->is_ahead || directory->began_at < choice->sweep_began_at;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_AHEAD_MAX
static void consider(struct choice *choice, struct host_directory *directory, unsigned depth)
{
    choice->steps--;
    if (!is_likely_swept(directory->node) || (!choice->reads && directory->visited_at > choice->sweep_began_at))
        return;
    bool is_known = is_listed(directory);
    if (is_known && !directory->is_ahead)
        return;
    if (!is_known && is_wanted(choice, directory)) {
        choice->is_urgent |= choice->distance < choice->window / 2;
        choice->nodes[choice->count++] = directory->node;
    }
    choice->distance += weight_of(directory);
    if (!is_known || depth >= DEPTH_AHEAD_MAX)
        return;
    list_for_each(child, &directory->subdirectories, struct host_directory, in_parent) {
        if (!has_room(choice))
            break;
        consider(choice, child, depth + 1);
    }
}

/* A guest that looks names up has an order of its own, so the earlier siblings may be yet to come.
 */
static void consider_siblings(struct choice *choice, struct host_directory *directory)
{
    const struct host_directory *parent = parent_of(directory);
    struct host_directory *sibling = directory;

    while (has_room(choice) &&
           (sibling = list_next(&parent->subdirectories, sibling, struct host_directory, in_parent)))
        consider(choice, sibling, 1);
    list_for_each(earlier, &parent->subdirectories, struct host_directory, in_parent) {
        if (choice->reads || earlier == directory || !has_room(choice))
            break;
        consider(choice, earlier, 1);
    }
}

static void choose(struct choice *choice, struct host_directory *from)
{
    list_for_each(child, &from->subdirectories, struct host_directory, in_parent) {
        if (!has_room(choice))
            break;
        consider(choice, child, 1);
    }
    for (struct host_directory *parent; has_room(choice) && (parent = parent_of(from)); from = parent) {
        if (choice->reads && !parent->is_read)
            break;
        if (parent->is_read || parent->visited_subdirectories > 1)
            consider_siblings(choice, from);
    }
}

/* Sends one errand, if there is enough to ask for. With `is_missing`, the directory itself comes first. */
static bool send_errand(struct host_directory *from, bool reads, bool is_missing)
{
    const struct host_tree *tree = from->node->tree;
    long window = MIN(tree->pace * WINDOW_PER_PACE, WINDOW_MAX);
    struct choice choice = {
        .sweep_began_at = start_of_sweep(tree), .reads = reads, .window = window, .steps = 2 * window
    };

    if (is_missing)
        choice.nodes[choice.count++] = from->node;
    choose(&choice, from);
    if (is_missing ? choice.count == 1 : !choice.is_urgent && choice.count < FILE_BATCH_MAX / 2)
        return false;
    for (size_t i = is_missing; i < choice.count; i++)
        choice.nodes[i]->directory->is_ahead = true;
    host_errand_send(ERRAND_LIST, choice.nodes, choice.count);
    return true;
}

static void keep_ahead(struct host_directory *from, bool reads)
{
    size_t out = host_errands_collect(from->node->tree->cache, ERRAND_LIST);

    while (out++ < ERRANDS_OUT_MAX && send_errand(from, reads, false))
        continue;
}

/* As find, tar and grep -r go. */
static bool is_next_in_order(const struct host_directory *directory, const struct host_directory *parent)
{
    const struct list *before = directory->in_parent.previous;

    return directory->is_read && parent->is_read &&
           (before == &parent->subdirectories || container_of(before, struct host_directory, in_parent)->is_read);
}

/* Programs look into a few directories all over a system tree, so there only the host's order shows a sweep. */
static bool suggests_a_sweep(const struct host_directory *directory, const struct host_directory *parent)
{
    return is_next_in_order(directory, parent) ||
           (directory->node->tree->mount->live && (directory->is_ahead || parent->visited_subdirectories > 1));
}

static void note_visit(struct host_directory *directory)
{
    struct host_tree *tree = directory->node->tree;
    struct host_directory *parent = parent_of(directory);
    int64_t now = monotonic_now(), halvings = (now - tree->paced_at) / PACE_HALF_LIFE;

    tree->pace = halvings < 32 ? tree->pace >> halvings : 0;
    tree->paced_at += halvings * PACE_HALF_LIFE;
    if (parent && !directory->visited_at)
        parent->visited_subdirectories++;
    if (parent && suggests_a_sweep(directory, parent)) {
        tree->pace = MIN(tree->pace + (directory->is_ahead ? weight_of(directory) : 1), WINDOW_MAX);
        tree->swept_at = now;
    }
    directory->visited_at = now;
    directory->is_ahead = false;
}

bool host_visit(struct host_node *directory, bool reads)
{
    struct host_directory *state = directory->directory;

    /* A guest that stays in a directory, or beneath it, needs it again each time that it expires. */
    if (!reads && !state->is_ahead && !directory->is_asked &&
        (state->visited_at > start_of_sweep(directory->tree) || lies_aside(directory)))
        return false;
    note_visit(state);
    bool goes_ahead = directory->tree->pace && host_errands_pay(directory->tree);
    if (goes_ahead && !directory->is_asked && !is_listed(state) && !send_errand(state, reads, true))
        return false;
    if (goes_ahead && directory->is_asked)
        keep_ahead(state, reads);
    host_errands_await(directory, ERRAND_LIST);
    /* What is left of a long listing must not wait behind other errands. */
    if (!is_listed(state))
        return false;
    if (goes_ahead)
        keep_ahead(state, reads);
    return true;
}
