/* At a seal. Other commands may be at work, so nothing is dropped that one of them could miss. */
#include "review/amend.h"
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/moves.h"
#include "review/git/settings.h"
#include "review/git/staging.h"

static void drop(struct change *change)
{
    if (change->held->kind != HELD_UNCHANGED && change->held->kind != HELD_NOTHING)
        git_fail(change->git_dir, amend_drop(change->area, change->held->path));
}

/* A refresh of an index in which earlier steps have staged something. */
static void keep_earlier_index(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer file = { 0 };
    AUTO_INDEX struct git_index earlier = { 0 };
    const struct git_index *now = &dir->staging->guest;
    struct change *change = git_change(dir, "index");

    if (!change || !held_is_file(change->held) || dir->staging->flaw)
        return;
    const struct held_entry before = held_view_find(dir->set->draft.view, change->held->key);
    if (held_is_file(&before) && before.original.hash == change->held->original.hash &&
        read_blob(&dir->set->holdings->store, &before.content, &file) == 0 &&
        git_index_parse(buffer_slice(&file), &earlier) == 0 &&
        git_entries_match(earlier.entries, earlier.count, now->entries, now->count))
        git_fail(dir, draft_put(dir->set->amendments, &before) ? 0 : -ENOMEM);
}

static bool is_noise(const struct change *change)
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
        return is_deleted;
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
    bool has_removed = false, has_added = false, has_packed_refs = false;

    for_each_git_change(change, repository) {
        enum git_file kind = git_file_kind(git_name_of(change));
        has_removed |= kind == GIT_FILE_OBJECT && change->held->kind != HELD_ADDED;
        has_added |= kind == GIT_FILE_OBJECT && change->held->kind == HELD_ADDED;
        has_packed_refs |= kind == GIT_FILE_TABLE;
    }
    if (!has_removed && (has_added || !has_packed_refs))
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

static void settle(struct git_dir *dir)
{
    bool is_shared = dir->is_on_host && dir->common->is_in_guest && dir->outer->is_in_guest;
    bool is_others = is_shared && !git_is_repository(dir) && !dir->top;

    if (!is_others && !git_load(dir, true))
        return;
    /* A repository that was made anew with another hash function can use nothing of the host's. */
    is_shared &= git_format_on(dir->common, GIT_HOST).hash_size == git_format_on(dir->common, GIT_GUEST).hash_size;
    bool drops_all = is_others || (is_shared && git_is_repository(dir) && is_only_tidied(dir));
    if (!drops_all && dir->moves->is_news && !dir->common->failure)
        git_moves_note(dir);
    for_each_git_change(change, dir) {
        /* A folder may have a submodule in it. */
        bool is_tidied = drops_all && (is_others || git_file_kind(git_name_of(change)) != GIT_FILE_UNKNOWN);
        if (is_shared && !dir->common->failure && (is_tidied || (!drops_all && is_noise(change))))
            drop(change);
    }
    if (!drops_all)
        keep_earlier_index(dir);
}

int git_settle(struct change_set *set)
{
    int result = git_find_dirs(set);

    if (result < 0)
        return result;
    for_each_git_dir(dir, set)
        settle(dir);
    /* For the step's summary. What could not be read stays as it is, and is read afresh for a review. */
    return git_examine(set);
}
