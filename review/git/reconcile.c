/* For a view: the guest is to see the host's refs and index as they are now, with its own changes made to them. */
#include "base/memory.h"
#include "review/git/divergence.h"
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/overlay.h"
#include "review/git/quarantine.h"
#include "review/git/reftable.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "support/json.h"

static bool host_has_changed(struct git_dir *dir, const char *name)
{
    const struct change *change = git_change(dir, name);

    if (!change || change->held->kind == HELD_UNCHANGED)
        return false;
    return change->held->kind == HELD_ADDED ? change->host.st_mode != 0
                                            : !held_version_matches(&change->held->base, &change->host);
}

static void set_conflict(struct git_dir *dir, struct change *change, char **keeper, char *text)
{
    mem_free(*keeper);
    *keeper = text;
    git_fail(dir, text ? 0 : -ENOMEM);
    if (change) {
        change->conflict = text;
        change->is_spent = false;
    }
}

static bool has_diverged(const struct git_dir *dir)
{
    for_each_checkout(other, dir->common)
        for (size_t index = 0; other->moves && index < other->moves->count; index++)
            if (other->moves->items[index].refusal)
                return true;
    return false;
}

static void compare_moves(struct git_dir *dir, enum on_conflict choice)
{
    for_each_move(move, dir) {
        const char *cause = git_compare_move(dir, move);
        if (cause && choice == ON_CONFLICT_HOST)
            move->is_done = true;
        else if (cause)
            set_conflict(dir, git_carrier(dir, move->name), &move->refusal,
                         mem_format("%s: %s", git_short_name(move->name), cause));
    }
}

static bool is_stale(struct git_dir *dir, const char *name)
{
    return git_is_landing_name(name) &&
           strcmp(git_ref(dir, GIT_GUEST, name).text, git_moved_ref(dir, GIT_HOST, name).text) != 0;
}

static void reconcile_loose_refs(struct git_dir *dir)
{
    bool has_moved = host_has_changed(dir, GIT_PACKED_REFS);
    bool has_new_stash = host_has_changed(dir, GIT_STASH_LOG) || host_has_changed(dir, GIT_STASH);

    for_each_move(move, dir)
        has_moved |= is_stale(dir, move->name);
    for_each_git_change(change, dir) {
        const char *name = git_name_of(change);
        if (change->held->kind == HELD_UNCHANGED || git_file_kind(name) != GIT_FILE_REF)
            continue;
        /* A folder that the guest's git has tidied away would hide the host's new refs. */
        if (change->held->kind == HELD_DELETED && S_ISDIR(change->held->base.mode))
            has_moved |= S_ISDIR(change->host.st_mode);
        else if (!S_ISDIR(change_mode(change)))
            has_moved |= is_stale(dir, name) || host_has_changed(dir, name);
    }
    if (has_moved || has_new_stash)
        git_write_loose_refs(dir);
}

static void list_own_refs(struct git_dir *dir, const struct strings *stash, json_t *refs)
{
    const char *name;
    json_t *value;

    json_object_foreach(git_ref_table(dir, GIT_GUEST), name, value) if (git_file_kind(name) == GIT_FILE_OPERATION &&
                                                                        git_is_object_name(json_string_value(value)))
        git_put(dir, refs, name, json_string_value(value));
    for_each_move(move, dir)
        if (!move->is_done)
            git_put(dir, refs, move->name, move->to);
    if (git_changes_stash(dir))
        git_put(dir, refs, GIT_STASH, git_stash_object(stash->count ? stash->items[stash->count - 1] : "").text);
}

/* The guest's stack gives way to the host's, with one more table. Its reflogs are lost, but for the stash's. */
static void reconcile_reftable(struct git_dir *dir)
{
    static const char name[] = "0x000000000000-0x000000000000-00000000.ref";
    AUTO_JSON json_t *refs = json_object();
    AUTO_STRINGS struct strings stash = { 0 };
    AUTO_BUFFER struct buffer table = { 0 }, list = { 0 };

    if (!host_has_changed(dir, GIT_TABLE_LIST) && reftable_is_whole(dir, GIT_GUEST))
        return;
    if (git_changes_stash(dir))
        git_masked_stash(dir, &stash);
    list_own_refs(dir, &stash, refs);
    reftable_write(dir, refs, git_changes_stash(dir) ? &stash : NULL, &table);
    git_read(dir, GIT_HOST, GIT_TABLE_LIST, &list);
    if (dir->common->failure)
        return;
    for_each_git_change(change, dir)
        if (change->held->kind != HELD_UNCHANGED && after_prefix(git_name_of(change), "reftable/"))
            git_overlay_drop(dir, git_name_of(change));
    if (!json_object_size(refs))
        return;
    buffer_format(&list, "%s\n", name);
    git_overlay_write(dir, git_join("reftable", name).text, &table);
    git_overlay_write(dir, GIT_TABLE_LIST, &list);
}

/* The guest has a commit of its own checked out, and the host has gone on to another. */
static bool has_parted(struct git_dir *dir)
{
    struct git_value host = git_head(dir, GIT_HOST);

    return *dir->moves->start.text && strcmp(dir->moves->start.text, host.text) != 0 &&
           strcmp(git_moved_head(dir).text, host.text) != 0;
}

static void reconcile_index(struct git_dir *dir, enum on_conflict choice)
{
    AUTO_BUFFER struct buffer file = { 0 };

    /* The host's commits would otherwise be staged, and go into the guest's next. */
    if (!host_has_changed(dir, "index") || has_parted(dir) || !git_staging_load(dir))
        return;
    const struct git_staging *staging = dir->staging;
    if (!git_changes_index(dir) || (choice == ON_CONFLICT_HOST && (staging->conflict || staging->flaw))) {
        git_overlay_drop(dir, "index");
        return;
    }
    if (staging->conflict || staging->flaw)
        set_conflict(dir, git_change(dir, "index"), &dir->refusal,
                     staging->flaw ? mem_strdup(staging->flaw)
                                   : mem_format("both the host and the sandbox have staged %s", staging->conflict));
    if (staging->flaw || (staging->conflict && choice == ON_CONFLICT_STOP))
        return;
    git_staging_write(dir, &file);
    git_overlay_write(dir, "index", &file);
}

static void reconcile(struct git_dir *dir, enum on_conflict choice)
{
    AUTO_BUFFER struct buffer shallow = { 0 };

    for_each_git_change(change, dir) {
        enum git_file kind = git_file_kind(git_name_of(change));
        if (kind == GIT_FILE_SETTING || (kind == GIT_FILE_OPERATION && change->held->kind != HELD_DELETED))
            continue;
        change->is_gits = true;
        change->conflict = NULL;
        /* What the guest has deleted, the host has made anew for a purpose of its own. */
        if (change->held->kind == HELD_DELETED && (kind == GIT_FILE_OPERATION || kind == GIT_FILE_SCRATCH) &&
            host_has_changed(dir, git_name_of(change)))
            git_overlay_drop(dir, git_name_of(change));
    }
    if (!git_is_alive(dir) || !git_moves_load(dir, false) || dir->common->failure ||
        git_uses_reftable(dir, GIT_GUEST) != git_uses_reftable(dir, GIT_HOST))
        return;
    compare_moves(dir, choice);
    /* A change that has been amended stops no run. */
    if (choice == ON_CONFLICT_STOP && has_diverged(dir)) {
        for_each_git_change(change, dir)
            change->is_spent = false;
        return;
    }
    reconcile_index(dir, choice);
    if (git_uses_reftable(dir, GIT_HOST))
        reconcile_reftable(dir);
    else
        reconcile_loose_refs(dir);
    if (host_has_changed(dir, "shallow")) {
        git_merge_shallow(dir, &shallow);
        git_overlay_write_or_delete(dir, "shallow", &shallow);
    }
}

int git_reconcile(struct change_set *set, enum on_conflict choice)
{
    int result = git_find_dirs(set);

    if (result < 0)
        return result;
    for_each_git_dir(dir, set)
        if (dir->is_on_host && dir->outer->is_in_guest)
            reconcile(dir, choice);
    return git_failure(set) == -ENOMEM ? -ENOMEM : 0;
}
