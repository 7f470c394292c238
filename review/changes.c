#include "review/changes.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "review/compare.h"
#include "review/git/git.h"
#include "review/hidden.h"
#include "review/history/seal.h"
#include "review/ignored.h"
#include "review/masking.h"
#include "review/progress.h"
#include "review/risk/risk.h"
#include "review/ties.h"

static char *prefix_of(const struct sandbox_state *state, const struct area *area)
{
    if (area->which != HELD_AREA_WORKSPACE)
        return mem_format("%s/", area->root);
    const char *inside = state->repository ? path_text_beneath(state->workspace, state->repository) : NULL;
    return inside && *inside ? mem_format("%s/", inside) : mem_strdup("");
}

static int open_area(struct area *area, struct error *error)
{
    const struct sandbox_state *state = area->set->state;
    int result = area->prefix ? 0 : host_tree_open(&area->host, area->root);

    if (result < 0)
        return error_set_errno(
            error, result, "sandbox %s holds changes for %s (if that has moved, move it back), which cannot be opened",
            state->name, area->root);
    return area->prefix || (area->prefix = prefix_of(state, area)) ? 0 : error_set(error, "out of memory");
}

/* The nearest held folder above `path`, which is `previous` or above that, since changes come in order. */
static struct change *find_parent(struct change *previous, const char *path)
{
    for (; previous; previous = previous->parent) {
        size_t length = strlen(previous->held->path);
        if (strncmp(previous->held->path, path, length) == 0 && path[length] == '/')
            break;
    }
    return previous;
}

/* A guest may make a file where the host has one that it could not see. */
static void guard_hidden_file(struct change *change)
{
    if (change->kind == CHANGE_NONE || (S_ISDIR(change->host.st_mode) && !change->conflict) ||
        !change_meets_hidden_file(change))
        return;
    change->kind = MAX(change->kind, CHANGE_ADDED);
    change->conflict = "the host has a file there that was hidden from the sandbox; move that away first";
    change->is_unreachable = true;
}

static int examine(struct change_set *set, struct change *change)
{
    if (compare_with_host(set, change) < 0)
        return -ENOMEM;
    guard_hidden_file(change);
    if (!change_is_real(change))
        return 0;
    change->risk = risk_of_change(change);
    for (struct change *above = change->parent; above && !above->holds_changes; above = above->parent)
        above->holds_changes = true;
    return 0;
}

void change_set_begin(struct change_set *set, struct holdings *holdings, enum set_purpose purpose)
{
    *set = (struct change_set){ purpose, holdings, &holdings->state, { &holdings->store.view }, .owned = set->owned };
    for (int index = 0; index < REVIEWED_AREAS; index++) {
        int which = index >= 2 ? HELD_AREA_FIRST_VOLUME + index - 2 : index ? HELD_AREA_GIT : HELD_AREA_WORKSPACE;
        set->areas[index] = (struct area){ (char)which, set, { -1, -1 }, holdings_root(holdings, (char)which) };
    }
    set->home = (struct area){ HELD_AREA_HOME, set, { -1, -1 } };
}

struct area *change_set_area(const struct change_set *set, char which)
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++)
        if (area->which == which)
            return (struct area *)area;
    return (struct area *)&set->home;
}

static int list_area(struct change_set *set, struct area *area, struct error *error)
{
    const struct change *first = set->changes + set->count;

    for (size_t index = 0; index < set->draft.count; index++) {
        struct held_entry *held = &set->draft.items[index]->entry;

        if (held->key[0] != area->which || !*held->path || held->kind == HELD_NOTHING || held->kind == HELD_NOTE)
            continue;
        if (open_area(area, error) < 0)
            return -1;
        struct change *change = &set->changes[set->count++];
        *change = (struct change){ area, held, find_parent(change > first ? change - 1 : NULL, held->path),
                                   .is_selected = true };
        change->git_path = area->which == HELD_AREA_GIT ? held->path : find_git_path(held->path);
    }
    return 0;
}

int change_set_list(struct change_set *set, struct error *error)
{
    if (draft_sort(&set->draft) < 0 || !(set->changes = mem_alloc_array(set->draft.count + 1, sizeof(*set->changes))))
        return error_set(error, "out of memory");
    for (struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++)
        if (area->root && list_area(set, area, error) < 0)
            return -1;

    int result = set->count ? hidden_recall(set->state, &set->rules) : 0;
    if (result < 0)
        return error_set_errno(error, result, "cannot read what was hidden from sandbox %s", set->state->name);
    set->may_hold_shown = set->count && holdings_were_shown(set->holdings);
    return set->count && masking_start(set) < 0 ? error_set(error, "out of memory") : 0;
}

int change_set_examine(struct change_set *set, struct error *error)
{
    if (change_set_list(set, error) < 0)
        return -1;

    AUTO_PROGRESS struct progress progress = progress_start("comparing", set->count);
    for_each_change(change, set) {
        if (examine(set, change) < 0)
            return error_set(error, "out of memory");
        progress_step(&progress);
    }
    if (ignored_mark(set) < 0 || (set->purpose != SET_FOR_VIEW && risks_mark(set) < 0) || ties_find(set) < 0)
        return error_set(error, "out of memory");
    if (set->purpose == SET_FOR_REVIEW && git_examine(set) < 0)
        return error_set(error, "out of memory");
    return 0;
}

struct unsealed {
    struct change_set *set;
    uint32_t also;
};

static int add_unsealed(void *context, struct held_run *run)
{
    const struct unsealed *unsealed = context;
    struct change_set *set = unsealed->set;

    if (!(run->about.flags & HELD_RUN_KEEPS) && held_layer_run(run->layer) != unsealed->also)
        return 0;
    set->may_hold_unmasked |= (run->about.flags & HELD_RUN_SHOWS) != 0;
    return seal_preview(run, &set->draft);
}

static int load(struct change_set *set, bool is_sealed_only, uint32_t also, struct error *error)
{
    struct held_store *store = &set->holdings->store;
    int result = held_store_verify(store);

    if (result == 0 && !is_sealed_only)
        result = held_for_each_run(store, add_unsealed, &(struct unsealed){ set, also });
    if (result == 0 && set->draft.count)
        result = draft_complete(&set->draft);
    if (result < 0)
        return holdings_fail(set->holdings, "read", result, error);
    if (set->owned)
        held_store_unlock(store);
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++)
        if (area->root)
            draft_fetch_beneath(&set->draft, (char[]){ area->which, '\0' });
    return change_set_examine(set, error);
}

struct holdings *change_set_open_store(struct change_set *set, const struct sandbox_state *state, struct error *error)
{
    *set = (struct change_set){ .owned = NEW(struct holdings) };
    if (!set->owned)
        error_set(error, "out of memory");
    return set->owned && holdings_open(set->owned, state, false, error) == 0 ? set->owned : NULL;
}

int change_set_load(struct change_set *set, const struct sandbox_state *state, uint32_t also, struct error *error)
{
    if (!change_set_open_store(set, state, error))
        return -1;
    change_set_begin(set, set->owned, SET_FOR_REVIEW);
    return load(set, false, also, error);
}

int change_set_load_from(struct change_set *set, struct holdings *holdings, bool is_sealed_only, struct error *error)
{
    change_set_begin(set, holdings, SET_FOR_REVIEW);
    return load(set, is_sealed_only, 0, error);
}

void change_set_close(struct change_set *set)
{
    git_close(set);
    for (struct area *area = set->areas; set->state && area < set->areas + REVIEWED_AREAS; area++) {
        host_tree_close(&area->host);
        mem_free(area->prefix);
    }
    for_each_change(change, set) {
        masking_free(change->masking);
        buffer_free(&change->merged);
        buffer_free(&change->chosen);
    }
    screen_free(set->screen);
    policy_destroy(&set->rules);
    mem_free(set->changes);
    draft_free(&set->draft);
    if (set->owned)
        holdings_close(set->owned);
    mem_free(set->owned);
    *set = (struct change_set){ 0 };
}

const char *area_key(const struct area *area, const char *path, struct buffer *key)
{
    buffer_truncate(key, 0);
    buffer_format(key, "%c%s%s", area->which, *path ? "/" : "", path);
    return key->failed ? "?" : key->data;
}

struct change *change_set_seek(const struct change_set *set, const struct area *area, const char *path)
{
    struct change *low = set->changes, *high = set->changes + set->count;

    while (low < high) {
        struct change *middle = low + (high - low) / 2;
        if (middle->area < area || (middle->area == area && held_compare_paths(middle->held->path, path) < 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct change *area_find_change(const struct area *area, const char *path)
{
    const struct change_set *set = area->set;
    struct change *change = change_set_seek(set, area, path);

    return change != set->changes + set->count && change->area == area && strcmp(change->held->path, path) == 0 ? change
                                                                                                                : NULL;
}

bool change_is_listed(const struct change *change)
{
    bool comes_or_goes = change->kind == CHANGE_ADDED ? S_ISDIR(change_mode(change)) : change->kind == CHANGE_DELETED;
    return change_is_real(change) && !change->is_unlisted &&
           !(comes_or_goes && change->holds_changes && !change->conflict);
}

const char *change_kind_name(const struct change *change)
{
    if (change->kind == CHANGE_ADDED)
        return "added";
    return change->kind == CHANGE_DELETED ? "deleted" : "modified";
}

const char *change_path(const struct change *change, struct buffer *path)
{
    buffer_truncate(path, 0);
    buffer_append_text(path, change->area->prefix);
    buffer_append_text(path, change->held->path);
    return buffer_text(path);
}

struct change_counts change_set_count(const struct change_set *set)
{
    struct change_counts counts = { 0 };

    for_each_change(change, set) {
        if (!change_is_listed(change))
            continue;
        counts.total++;
        counts.conflicts += change->conflict != NULL;
        bool is_plain = !change->git_path && !change->is_ignored;
        counts.ignored += change->is_ignored;
        counts.in_git += change->git_path && !change->is_ignored;
        counts.added += is_plain && change->kind == CHANGE_ADDED;
        counts.modified += is_plain && change->kind == CHANGE_MODIFIED;
        counts.deleted += is_plain && change->kind == CHANGE_DELETED;
    }
    return counts;
}
