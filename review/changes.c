#include "review/changes.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "review/compare.h"
#include "review/exposure.h"
#include "review/git_index.h"
#include "review/hidden.h"
#include "review/masking.h"
#include "review/progress.h"
#include "review/risk.h"

static char *prefix_of(const struct sandbox_state *state, enum held_area which)
{
    if (which == HELD_AREA_GIT)
        return mem_format("%s/", state->git_directory);
    const char *inside = state->repository ? path_text_beneath(state->workspace, state->repository) : NULL;
    return inside && *inside ? mem_format("%s/", inside) : mem_strdup("");
}

static int load_area(struct area *area, const struct sandbox_state *state, const struct held_run *const *runs,
                     struct error *error)
{
    char folder[PATH_MAX];

    area->root = area->which == HELD_AREA_GIT ? state->git_directory : state->workspace;
    if (!area->root || (runs && !runs[area->which]))
        return 0;
    state_store_path(state, area->which, folder);
    int result = runs ? held_load_run(&area->store, runs[area->which]) : held_load(&area->store, folder);
    if (result < 0 && result != -ENOENT)
        return error_set(error, "cannot read the changes of sandbox %s: %s", state->name, held_strerror(result));
    if (area->store.count == 0)
        return 0;
    result = host_tree_open(&area->host, area->root);
    if (result < 0)
        return error_set_errno(
            error, result, "sandbox %s holds changes for %s (if that has moved, move it back), which cannot be opened",
            state->name, area->root);
    area->prefix = prefix_of(state, area->which);
    return area->prefix ? 0 : error_set(error, "out of memory");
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
static void guard_hidden_file(const struct change_set *set, struct change *change)
{
    char path[PATH_MAX];

    if (change->held->kind != HELD_ADDED || !change->conflict || !change->host.st_mode ||
        !path_text_join(path, change->area->root, change->held->path) || !policy_hide_above(&set->rules, path))
        return;
    change->conflict = "the host has a file there that was hidden from the sandbox; move that away first";
    change->is_unreachable = true;
}

static int examine(struct change_set *set, struct change *change)
{
    change->git_path = change->area->which == HELD_AREA_GIT ? change->held->path : find_git_path(change->held->path);
    if (compare_with_host(set, change) < 0)
        return -ENOMEM;
    guard_hidden_file(set, change);
    if (change_is_real(change) && change->git_path)
        git_index_reconsider(set->state, change);
    if (!change_is_real(change))
        return 0;
    if (change->git_path && exposure_examine(set, change) < 0)
        return -ENOMEM;
    change->risk = risk_of_change(change);
    for (struct change *above = change->parent; above && !above->holds_changes; above = above->parent)
        above->holds_changes = true;
    return 0;
}

int change_set_load(struct change_set *set, const struct sandbox_state *state, const struct held_run *const *runs,
                    struct error *error)
{
    size_t total = 0;

    *set = (struct change_set){ .state = state };
    for (int which = 0; which < REVIEWED_AREAS; which++)
        set->areas[which] = (struct area){ which, .store = { .directory = -1, .data = -1 }, .host = { -1, -1 } };
    for (int which = 0; which < REVIEWED_AREAS; which++) {
        if (load_area(&set->areas[which], state, runs, error) < 0)
            return -1;
        total += set->areas[which].store.count;
    }
    int result = total ? hidden_recall(state, &set->rules) : 0;
    if (result < 0)
        return error_set_errno(error, result, "cannot read what was hidden from sandbox %s", state->name);
    set->changes = mem_alloc_array(total + 1, sizeof(*set->changes));
    if (!set->changes || (total && masking_start(set) < 0))
        return error_set(error, "out of memory");

    AUTO_PROGRESS struct progress progress = progress_start("comparing", total);
    for (struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        for (size_t index = 0; index < area->store.count; index++) {
            struct change *change = &set->changes[set->count++];
            change->area = area;
            change->is_selected = true;
            change->held = &area->store.changes[index];
            change->parent = find_parent(index ? change - 1 : NULL, change->held->path);
            if (examine(set, change) < 0)
                return error_set(error, "out of memory");
            progress_step(&progress);
        }
    }
    return 0;
}

void change_set_close(struct change_set *set)
{
    for (struct area *area = set->areas; set->state && area < set->areas + REVIEWED_AREAS; area++) {
        held_close(&area->store);
        host_tree_close(&area->host);
        mem_free(area->prefix);
    }
    for_each_change(change, set)
        masking_free(change->masking);
    screen_free(set->screen);
    policy_destroy(&set->rules);
    mem_free(set->changes);
    *set = (struct change_set){ 0 };
}

int change_set_save(struct change_set *set, struct error *error)
{
    for (struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        bool is_altered = false;
        for (size_t index = 0; index < area->store.count; index++)
            is_altered |= area->store.changes[index].forget;
        int result = is_altered ? held_save(&area->store) : 0;
        if (result < 0)
            return error_set(error, "cannot update sandbox %s: %s", set->state->name, held_strerror(result));
    }
    return 0;
}

bool change_set_holds_anything(const struct change_set *set)
{
    for_each_change(change, set)
        if (change->held->kind != HELD_UNCHANGED && !change->held->forget)
            return true;
    return false;
}

bool change_is_listed(const struct change *change)
{
    bool comes_or_goes = change->kind == CHANGE_ADDED ? S_ISDIR(change_mode(change)) : change->kind == CHANGE_DELETED;
    return change_is_real(change) && !(comes_or_goes && change->holds_changes && !change->conflict);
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
        if (!change_is_listed(change) || change->held->forget)
            continue;
        counts.total++;
        counts.conflicts += change->conflict != NULL;
        counts.in_git += change->git_path != NULL;
        counts.added += !change->git_path && change->kind == CHANGE_ADDED;
        counts.modified += !change->git_path && change->kind == CHANGE_MODIFIED;
        counts.deleted += !change->git_path && change->kind == CHANGE_DELETED;
    }
    return counts;
}
