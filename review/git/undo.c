/*
 * The undo folder has git/N for each edit, counted from 0: `record`, with rows of four NUL-terminated fields; the index
 * before and after; and `lost`, a pack. An edit without its record was never begun.
 */
#include <argz.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/git/git.h"
#include "review/git/quarantine.h"
#include "review/git/rebuild.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/git/verdict.h"
#include "review/git/writing.h"
#include "support/files.h"
#include "support/json.h"

#define ROW_FIELDS 4

static const char *const index_names[] = { [GIT_BEFORE] = "index-before", [GIT_AFTER] = "index-after" };

static struct git_path file_of(int undo_folder, size_t number, const char *name)
{
    char inside[64];

    snprintf(inside, sizeof(inside), "git/%zu/%s", number, name);
    return git_join(path_of_fd(undo_folder).text, inside);
}

static size_t count_edits(int undo_folder)
{
    size_t count = 0;

    while (access(file_of(undo_folder, count, "record").text, F_OK) == 0)
        count++;
    return count;
}

static void add_row(struct buffer *record, const char *kind, const char *first, const char *second, const char *third)
{
    for (const char *const *field = WORDS(kind, first, second, third); *field; field++)
        buffer_append(record, *field, strlen(*field) + 1);
}

static void write_rows(const struct git_edit *edit, struct buffer *record)
{
    const struct git_dir *dir = edit->dir;

    add_row(record, "1", dir->common->location, git_is_repository(dir) ? "" : path_text_last_name(dir->location), "");
    if (edit->is_new)
        add_row(record, "new", buffer_text(&edit->config), "", "");
    if (edit->is_beside)
        add_row(record, "beside", "", "", "");
    for (size_t index = 0; index < edit->names.count; index++)
        add_row(record, "ref", edit->names.items[index], edit->refs[GIT_BEFORE].items[index],
                edit->refs[GIT_AFTER].items[index]);
    if (edit->changes_stash)
        add_row(record, "stash", "", "", "");
    for (int time = GIT_BEFORE; time <= GIT_AFTER; time++)
        for (size_t index = 0; index < edit->stash[time].count; index++)
            add_row(record, "stash", time == GIT_BEFORE ? "before" : "after", edit->stash[time].items[index], "");
    if (edit->changes_index)
        add_row(record, "index", "", "", "");
    if (edit->changes_shallow)
        add_row(record, "shallow", buffer_text(&edit->shallow[GIT_BEFORE]), buffer_text(&edit->shallow[GIT_AFTER]), "");
}

static int save_lost(const struct git_edit *edit, const struct buffer *lost, const char *pack, struct error *error)
{
    struct git_call call = git_in_quarantine(edit->dir, lost, NULL);

    call.output_file = pack;
    return git_run(call,
                   WORDS("pack-objects", "-q", "--revs", "--stdout", "--window=0",
                         git_format_of(edit->dir->common).is_partial ? "--missing=allow-any" : "--missing=error"),
                   error);
}

int git_edit_record(const struct git_edit *edit, const struct buffer *lost, int undo_folder, struct error *error)
{
    AUTO_BUFFER struct buffer record = { 0 };
    size_t number = count_edits(undo_folder);
    struct git_path pack = file_of(undo_folder, number, "lost");
    int result = make_folders(file_of(undo_folder, number, "").text, 0700);

    unlink(pack.text);
    if (result == 0 && lost && save_lost(edit, lost, pack.text, error) < 0)
        return error_prefix(error, "cannot keep what `apply --undo` would need");
    for (int time = GIT_BEFORE; time <= GIT_AFTER && result == 0 && edit->changes_index; time++)
        result = git_write_file(file_of(undo_folder, number, index_names[time]).text, &edit->index[time]);
    write_rows(edit, &record);
    result = result ?: git_write_file(file_of(undo_folder, number, "record").text, &record);
    return result < 0 ? error_set_errno(error, result, "cannot keep what `apply --undo` would need") : 0;
}

static void read_row(struct git_edit *edit, const char *const row[static ROW_FIELDS])
{
    if (strcmp(row[0], "new") == 0) {
        edit->is_new = true;
        buffer_append_text(&edit->config, row[1]);
    } else if (strcmp(row[0], "ref") == 0) {
        git_edit_add_ref(edit, row[1], row[2], row[3]);
    } else if (strcmp(row[0], "stash") == 0) {
        edit->changes_stash = true;
        if (*row[1])
            strings_add(&edit->stash[strcmp(row[1], "before") == 0 ? GIT_BEFORE : GIT_AFTER], row[2]);
    } else if (strcmp(row[0], "shallow") == 0) {
        edit->changes_shallow = true;
        buffer_append_text(&edit->shallow[GIT_BEFORE], row[1]);
        buffer_append_text(&edit->shallow[GIT_AFTER], row[2]);
    } else {
        edit->changes_index |= strcmp(row[0], "index") == 0;
        edit->is_beside |= strcmp(row[0], "beside") == 0;
    }
}

static bool next_row(const struct buffer *record, const char *row[static ROW_FIELDS])
{
    const char *previous = row[ROW_FIELDS - 1];

    for (int field = 0; field < ROW_FIELDS; field++)
        if (!(previous = row[field] = argz_next(record->data, record->size, previous)))
            return false;
    return true;
}

/* What the user has staged at other paths since stays staged. */
static int follow_staging(struct git_edit *edit, struct error *error)
{
    AUTO_INDEX struct git_index before = { 0 }, after = { 0 }, host = { 0 }, merged = { 0 };
    size_t hash_size = git_format_of(edit->dir->common).hash_size;

    if (!edit->changes_index || edit->is_new || git_index_read(edit->dir, GIT_HOST, "index", &host) < 0 ||
        git_index_parse(buffer_slice(&edit->index[GIT_BEFORE]), &before) < 0 ||
        git_index_parse(buffer_slice(&edit->index[GIT_AFTER]), &after) < 0 ||
        git_entries_match(host.entries, host.count, after.entries, after.count))
        return 0;
    const char *conflict = git_merge_indexes(&after, &before, &host, &merged);
    if (conflict)
        return error_set(error, "%s has been staged or committed since; take that back first", conflict);
    for (int time = GIT_BEFORE; time <= GIT_AFTER; time++) {
        buffer_truncate(&edit->index[time], 0);
        git_index_write(time == GIT_BEFORE ? &merged : &host, hash_size, &edit->index[time]);
    }
    return merged.failed || edit->index[GIT_BEFORE].failed || edit->index[GIT_AFTER].failed
               ? error_set(error, "out of memory")
               : 0;
}

/* Leaves edit->dir NULL for a directory that was made, and is gone again. */
static int read_edit(struct change_set *set, int undo_folder, size_t number, struct git_edit *edit, struct error *error)
{
    AUTO_BUFFER struct buffer record = { 0 };
    struct git_path path = file_of(undo_folder, number, "record");
    const char *row[ROW_FIELDS] = { 0 };
    int result = read_whole_file(path.text, GIB, &record);

    if (result < 0 || !next_row(&record, row) || strcmp(row[0], "1") != 0)
        return error_set_errno(error, result ?: -EBADMSG, "cannot read %s", path.text);
    const char *location = row[1];
    if (access(location, F_OK) < 0 && errno == ENOENT && next_row(&record, row) && strcmp(row[0], "new") == 0)
        return 0;
    edit->dir = git_repository_at(set, location);
    if (edit->dir && *row[2])
        edit->dir = git_worktree_dir(edit->dir, row[2]);
    if (!edit->dir)
        return error_set(error, "cannot open the repository %s", location);
    while (next_row(&record, row))
        read_row(edit, row);
    for (int time = GIT_BEFORE; time <= GIT_AFTER && result == 0 && edit->changes_index; time++)
        result = read_whole_file(file_of(undo_folder, number, index_names[time]).text, GIB, &edit->index[time]);
    if (edit->stash[GIT_BEFORE].failed || edit->shallow[GIT_BEFORE].failed)
        result = -ENOMEM;
    return result < 0 ? error_set_errno(error, result, "cannot read %s", path.text) : follow_staging(edit, error);
}

static int check_new_repository(const struct git_edit *edit, struct error *error)
{
    AUTO_BUFFER struct buffer names = { 0 };
    AUTO_JSON json_t *landed = json_object();

    for (size_t index = 0; index < edit->names.count; index++)
        git_put(edit->dir, landed, edit->names.items[index], "");
    if (git_run((struct git_call){ edit->dir, .output = &names }, WORDS("for-each-ref", "--format=%(refname)"), error) <
        0)
        return -1;
    char *text = names.data;
    for (const char *name; text && (name = next_line(&text));)
        if (strcmp(name, GIT_STASH) != 0 && !json_object_get(landed, name))
            return error_set(error, "%s has been made since", name);
    return 0;
}

/* A branch that `apply --branch` made may be checked out by now. */
static int check_deleted_branches(const struct git_edit *edit, struct error *error)
{
    AUTO_JSON json_t *busy = json_object();

    if (!edit->is_beside || !edit->names.count)
        return 0;
    git_list_busy_branches(edit->dir->common, true, busy);
    return json_object_get(busy, edit->names.items[0]) ? error_set(error, "%s is checked out", edit->names.items[0])
                                                       : 0;
}

static int check(const struct git_edit *edit, const char *pack, struct error *error)
{
    char program[PATH_MAX];

    (void)pack;
    if (edit->is_new && !edit->dir->is_on_host)
        return 0;
    if (git_find_program(edit->dir, program, error) < 0 || git_edit_check(edit, error) < 0)
        return -1;
    if (edit->changes_index && git_is_locked(edit->dir, "index"))
        return error_set(error, "a git is at work there; if none is, remove its index.lock");
    return edit->is_new && git_is_repository(edit->dir) ? check_new_repository(edit, error)
                                                        : check_deleted_branches(edit, error);
}

static int take_back(const struct git_edit *edit, const char *pack, struct error *error)
{
    if (edit->is_new) {
        int result = git_dismantle(edit);
        return result < 0 ? error_set_errno(error, result, "cannot remove it") : 0;
    }
    /* These are the host's own objects, so they need no check. */
    if (access(pack, F_OK) == 0 &&
        git_run((struct git_call){ edit->dir, .input_file = pack }, WORDS("unpack-objects", "-q"), error) < 0)
        return -1;
    return git_edit_make(edit, GIT_BEFORE, "agentsentry: apply --undo", error);
}

static int for_each_edit(const struct sandbox_state *state, int undo_folder,
                         int (*visit)(const struct git_edit *edit, const char *pack, struct error *error),
                         struct error *error)
{
    for (size_t number = count_edits(undo_folder); number-- > 0;) {
        CLEANUP(git_close) struct change_set set = { .state = state };
        AUTO_EDIT struct git_edit edit = { 0 };

        if (read_edit(&set, undo_folder, number, &edit, error) < 0)
            return -1;
        if (edit.dir && visit(&edit, file_of(undo_folder, number, "lost").text, error) < 0)
            return error_prefix(error, "in %s", edit.dir->location);
    }
    return 0;
}

int git_may_take_back(const struct sandbox_state *state, int undo_folder, struct error *error)
{
    return for_each_edit(state, undo_folder, check, error);
}

int git_take_back(const struct sandbox_state *state, int undo_folder, struct error *error)
{
    return for_each_edit(state, undo_folder, take_back, error);
}
