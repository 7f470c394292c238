/* At a seal. Other commands may be at work, so nothing is dropped that one of them could miss. */
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/moves.h"
#include "review/git/overlay.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/history/amend.h"

static void drop(struct change *change)
{
    if (change->held->kind != HELD_UNCHANGED && change->held->kind != HELD_NOTHING)
        git_fail(change->git_dir, amend_drop(change->area, change->held->path));
}

/* A refresh of an index in which earlier steps have staged something. */
static void keep_earlier_index(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer file = { 0 }, original = { 0 };
    AUTO_INDEX struct git_index earlier = { 0 }, base = { 0 };
    const struct held_store *store = &dir->set->holdings->store;
    struct change *change = git_change(dir, "index");

    if (!change || !held_is_file(change->held) || dir->staging->flaw)
        return;
    const struct held_entry before = held_view_find(dir->set->draft.view, change->held->key);
    if (!held_is_file(&before) || read_blob(store, &before.content, &file) < 0 ||
        git_index_parse(buffer_slice(&file), &earlier) < 0)
        return;
    bool has_base = (before.kind == HELD_ADDED || read_blob(store, &before.original, &original) == 0) &&
                    git_index_parse(buffer_slice(&original), &base) == 0;
    if (git_stages_the_same(dir, has_base ? &base : NULL, &earlier))
        git_fail(dir, draft_put(dir->set->amendments, &before) ? 0 : -ENOMEM);
}

static bool is_noise(const struct change *change, bool has_ended)
{
    const char *name = git_name_of(change);
    bool is_deleted = change->held->kind == HELD_DELETED;

    switch (git_file_kind(name)) {
    case GIT_FILE_OBJECT: /* its name says what it holds, so only its time can have changed */
    case GIT_FILE_LFS:
        return change->held->kind != HELD_ADDED;
    case GIT_FILE_CACHE: /* these speak of the host's packs and commits, which may go */
        return is_deleted || strstr(name, "commit-graph") || strstr(name, "multi-pack-index");
    case GIT_FILE_LOCK:
        return is_deleted || has_ended;
    case GIT_FILE_INDEX:
        return change->git_dir->top && !git_changes_index(change->git_dir);
    default:
        return is_deleted && (after_prefix(name, "sharedindex.") || after_prefix(name, "lfs/objects"));
    }
}

/* Whether all that is held of a repository is what this step's `git gc`, or a part of it, has left. */
static bool is_only_tidied(struct git_dir *repository)
{
    AUTO_STRINGS struct strings names = { 0 };
    bool has_removed = false, has_added = false, has_new_table = false;

    for_each_git_change(change, repository) {
        enum git_file kind = git_file_kind(git_name_of(change));
        has_removed |= kind == GIT_FILE_OBJECT && change->held->kind != HELD_ADDED;
        has_added |= kind == GIT_FILE_OBJECT && change->held->kind == HELD_ADDED;
        has_new_table |= kind == GIT_FILE_TABLE;
    }
    if (!has_removed && (has_added || !has_new_table))
        return false;
    for_each_checkout(dir, repository)
        if (git_is_alive(dir) && (!git_load(dir, true) || git_has_moves(dir) || git_changes_index(dir) ||
                                  git_find_operation(dir, GIT_GUEST) != git_find_operation(dir, GIT_HOST)))
            return false;

    git_list_held(repository, "", &names);
    for (size_t index = 0; index < names.count; index++) {
        const struct change *change = git_change(repository, names.items[index]);
        if (!change)
            return false;
        if (change->git_dir != repository)
            continue;
        enum git_file kind = git_file_kind(names.items[index]);
        if (kind != GIT_FILE_OBJECT && kind != GIT_FILE_CACHE && kind != GIT_FILE_TABLE && kind != GIT_FILE_REF &&
            kind != GIT_FILE_LOG && kind != GIT_FILE_INDEX && strcmp(names.items[index], "info/refs") != 0)
            return false;
    }
    return !repository->failure;
}

/*
 * Held packed refs go stale when the host moves, and a view then shows others. The next seal could not tell what the
 * guest had changed in those, so they are unpacked as soon as no git is at work on them.
 */
static bool has_packed_refs(struct git_dir *dir, bool has_ended)
{
    return git_is_held(dir, GIT_PACKED_REFS) && !git_uses_reftable(dir, GIT_GUEST) &&
           !git_uses_reftable(dir, GIT_HOST) &&
           (has_ended || (!git_is_held(dir, "gc.pid") && !git_is_held(dir, GIT_PACKED_REFS ".lock")));
}

static void settle(struct git_dir *dir, bool has_ended)
{
    bool is_shared = dir->is_on_host && dir->common->is_in_guest && dir->outer->is_in_guest;
    bool is_others = is_shared && !git_is_repository(dir) && !dir->top;

    if (!is_others && !git_load(dir, true))
        return;
    /* A repository that was made anew with another hash function can use nothing of the host's. */
    is_shared &= git_format_on(dir->common, GIT_HOST).hash_size == git_format_on(dir->common, GIT_GUEST).hash_size;
    bool drops_all = is_others || (is_shared && git_is_repository(dir) && is_only_tidied(dir));
    if (!drops_all && dir->moves->is_news && !dir->common->failure) {
        if (is_shared && has_packed_refs(dir, has_ended))
            git_write_loose_refs(dir);
        git_moves_note(dir);
    }
    for_each_git_change(change, dir) {
        /* A folder may have a submodule in it. */
        bool is_tidied = drops_all && (is_others || git_file_kind(git_name_of(change)) != GIT_FILE_UNKNOWN);
        if (is_shared && !dir->common->failure && (is_tidied || (!drops_all && is_noise(change, has_ended))))
            drop(change);
    }
    if (!drops_all)
        keep_earlier_index(dir);
}

int git_settle(struct change_set *set, bool has_ended)
{
    int result = git_find_dirs(set);

    if (result < 0)
        return result;
    for_each_git_dir(dir, set)
        settle(dir, has_ended);
    /* For the step's summary. What could not be read stays as it is, and is read afresh for a review. */
    return git_examine(set);
}
