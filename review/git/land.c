/* Landing: first the objects, then the refs that lead to them, then the index. */
#include "base/memory.h"
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/large_files.h"
#include "review/git/quarantine.h"
#include "review/git/rebuild.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/git/verdict.h"
#include "review/git/writing.h"
#include "support/say.h"

static void plan_refs(struct git_edit *edit)
{
    struct git_dir *dir = edit->dir;
    bool has_head = false;

    for_each_move(move, dir) {
        bool is_head = strcmp(move->name, "HEAD") == 0;
        if (!git_move_lands(move))
            continue;
        git_edit_add_ref(edit, move->name, is_head && edit->is_new ? git_first_head(dir).text : move->host, move->to);
        has_head |= is_head;
    }
    /* The index belongs to this HEAD, so it is not taken back under another. */
    if (!has_head && !edit->is_new && dir->top && (git_changes_index(dir) || *dir->moves->start.text)) {
        struct git_value head = git_ref(dir, GIT_HOST, "HEAD");
        const char *branch = after_prefix(head.text, GIT_SYMBOLIC);
        git_edit_add_ref(edit, "HEAD", head.text, head.text);
        if (branch && !git_find_move(dir, branch))
            git_edit_add_ref(edit, branch, git_head(dir, GIT_HOST).text, git_head(dir, GIT_HOST).text);
    }
}

static void plan_stash(struct git_edit *edit)
{
    struct git_dir *dir = edit->dir;

    if (dir->moves->stash_refusal)
        strings_free(&dir->moves->dropped);
    edit->changes_stash = git_changes_stash(dir) || (edit->is_new && git_is_repository(dir));
    if (edit->changes_stash) {
        git_read_stash(dir, GIT_HOST, &edit->stash[GIT_BEFORE]);
        git_moved_stash(dir, &edit->stash[GIT_AFTER]);
    }
}

/* The very file, unless it is split: the other part of that may be gone by the time that it is needed. */
static void keep_index(struct git_dir *dir, struct buffer *file)
{
    AUTO_INDEX struct git_index read = { 0 };
    const struct git_index *host = &dir->staging->host;

    if (git_read(dir, GIT_HOST, "index", file) == -ENOENT ||
        (git_index_parse(buffer_slice(file), &read) == 0 &&
         git_entries_match(read.entries, read.count, host->entries, host->count)))
        return;
    buffer_truncate(file, 0);
    git_index_write(host, git_format_of(dir->common).hash_size, file);
}

static void plan(struct git_edit *edit)
{
    struct git_dir *dir = edit->dir;

    edit->is_new = !dir->is_on_host;
    if (edit->is_new && git_is_repository(dir))
        git_harmless_settings(dir, &edit->config);
    plan_refs(edit);
    plan_stash(edit);
    edit->changes_index = git_changes_index(dir) || edit->is_new;
    if (git_changes_index(dir)) {
        git_staging_write(dir, &edit->index[GIT_AFTER]);
        keep_index(dir, &edit->index[GIT_BEFORE]);
    }
    edit->changes_shallow = git_is_repository(dir) && git_changes_shallow(dir);
    if (edit->changes_shallow) {
        git_read(dir, GIT_HOST, "shallow", &edit->shallow[GIT_BEFORE]);
        git_merge_shallow(dir, &edit->shallow[GIT_AFTER]);
    }
}

/* What only the host's refs or its index have kept, a `git gc` could remove before the landing is taken back. */
static void list_lost(struct git_dir *dir, struct buffer *lost)
{
    const struct git_staging *staging = dir->staging;

    git_list_lost(dir->common, lost);
    for (size_t index = 0; index < staging->paths.count; index++) {
        const struct git_index_entry *entry = git_index_find(&staging->host, staging->paths.items[index]);
        if (entry && git_entry_mode(entry) != GIT_MODE_LINK_TO_COMMIT && !git_entry_is_intent(entry))
            git_add_revision(lost, "", git_entry_object(&staging->host, entry).text);
    }
}

static int land_directory(struct git_dir *dir, int undo_folder, struct error *error)
{
    AUTO_EDIT struct git_edit edit = { dir };
    AUTO_BUFFER struct buffer lost = { 0 }, reason = { 0 };

    if (dir->is_on_host)
        list_lost(dir, &lost);
    plan(&edit);
    if (dir->common->failure)
        return error_set_errno(error, dir->common->failure, "cannot read it");
    if (git_edit_record(&edit, lost.size ? &lost : NULL, undo_folder, error) < 0)
        return -1;
    int result = edit.is_new ? git_rebuild(&edit) : 0;
    if (result < 0)
        return error_set_errno(error, result, "cannot make %s", dir->location);
    if (git_is_repository(dir) && (git_deliver_objects(dir, error) < 0 || git_land_large_files(dir, error) < 0))
        return -1;
    buffer_format(&reason, "agentsentry: apply %s", dir->set->state->name);
    return git_edit_make(&edit, GIT_AFTER, buffer_text(&reason), error);
}

static int land(struct git_dir *outer, int undo_folder, struct error *error)
{
    for (struct git_dir *dir = outer; dir; dir = dir->next)
        if (dir->outer == outer && dir->common->quarantine && git_load(dir, false) &&
            land_directory(dir, undo_folder, error) < 0)
            return -1;
    return 0;
}

static void say_what_is_left_out(struct git_dir *outer)
{
    AUTO_BUFFER struct buffer path = { 0 };
    size_t count = 0;

    for_each_change(change, outer->set)
        if (git_is_foreign(change) && change->git_dir->outer == outer && count++ == 0)
            change_path(change, &path);
    if (count)
        say("left out %s%s: git does not know %s", buffer_text(&path), count > 1 ? " and other files" : "",
            count > 1 ? "them" : "it");
}

bool git_lands_anything(const struct change_set *set)
{
    for_each_change(change, set)
        if (change->is_gits && change->is_selected && change_is_listed(change))
            return true;
    for_each_git_dir(dir, set)
        if (git_is_selected(dir) && dir->quarantine && git_load(dir, false) && git_has_moves(dir))
            return true;
    return false;
}

static bool has_landed_whole(const struct git_dir *dir)
{
    for_each_git_change(change, dir)
        if (!change->is_selected && change->held->kind != HELD_UNCHANGED && git_lands_with_directory(change))
            return false;
    return true;
}

void git_drop_notes(const struct change_set *set, struct held_draft *draft)
{
    AUTO_BUFFER struct buffer key = { 0 };

    for_each_git_dir(dir, set) {
        struct git_path note = git_area_path(dir, HELD_NOTE_NAME);
        if (dir->outer->owns_area || area_look(dir->area, note.text).kind != HELD_NOTE || !has_landed_whole(dir))
            continue;
        const struct held_entry nothing = held_nothing(area_key(dir->area, note.text, &key));
        draft_put(draft, &nothing);
    }
    draft->failed |= key.failed;
}

bool git_land(struct change_set *set, int undo_folder)
{
    struct error error;
    bool is_clean = true;

    for_each_git_dir(dir, set) {
        if (dir->is_on_host && git_is_selected(dir))
            git_remove_draft(dir, "index");
        if (dir->outer != dir || !git_is_selected(dir))
            continue;
        if (land(dir, undo_folder, &error) == 0) {
            say_what_is_left_out(dir);
            continue;
        }
        say("cannot apply %s: %s", git_shown_path(dir).text, error.message);
        is_clean = false;
        for_each_change(change, set)
            if (change->is_gits && change->git_dir->outer == dir)
                change->is_selected = false;
    }
    return is_clean;
}
