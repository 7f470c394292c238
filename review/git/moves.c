/* The note has lines of tab-separated fields: "file NAME DIGEST", "ref NAME FROM TO", "start OBJECT", "stashed ENTRY"
 * and "dropped ENTRY". */
#include "review/git/moves.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/git/reftable.h"
#include "review/history/amend.h"
#include "support/files.h"
#include "support/json.h"

#define LARGEST_NOTE (256 * MIB)

struct reading {
    struct git_dir *dir;
    json_t *from, *to; /* by name */
    struct strings stashed, dropped;
    bool is_sealing;
};

static const char *table_name(struct git_dir *dir)
{
    return git_uses_reftable(dir, GIT_GUEST) ? GIT_TABLE_LIST : GIT_PACKED_REFS;
}

bool git_is_landing_name(const char *name)
{
    return strcmp(name, "HEAD") == 0 || (git_is_ref_name(name) && git_file_kind(name) == GIT_FILE_REF &&
                                         !after_prefix(name, "refs/worktree/") && strcmp(name, GIT_STASH) != 0);
}

static void read_note(struct reading *reading)
{
    AUTO_BUFFER struct buffer note = { 0 };
    struct git_dir *dir = reading->dir;
    AUTO_CLOSE int fd =
        git_is_history(dir->set) || dir->outer->owns_area ? -1 : area_open_note(dir->area, git_area_path(dir, "").text);

    if (fd >= 0)
        git_fail(dir, read_open_file(fd, LARGEST_NOTE, &note));
    bool holds_table = git_is_held(dir, table_name(dir));
    bool holds_stash = git_uses_reftable(dir, GIT_GUEST) ? holds_table : git_is_held(dir, GIT_STASH_LOG);
    AUTO_JSON json_t *gone = json_object();
    char *text = note.data;
    for (char *rest; text && (rest = next_line(&text));) {
        const char *kind = strsep(&rest, "\t");
        if (rest && holds_stash && (strcmp(kind, "stashed") == 0 || strcmp(kind, "dropped") == 0))
            strings_add(*kind == 's' ? &reading->stashed : &reading->dropped, rest);
        const char *name = strsep(&rest, "\t"), *value = strsep(&rest, "\t");
        if (name && strcmp(kind, "start") == 0)
            dir->moves->start = git_value_of(name);
        if (value && strcmp(kind, "file") == 0)
            git_put(dir, git_is_held(dir, name) ? dir->moves->digests : gone, name, value);
        /* A move goes with its file, when that has landed or is discarded. */
        if (rest && strcmp(kind, "ref") == 0 && !json_object_get(gone, name) &&
            (holds_table || git_is_held(dir, name))) {
            git_put(dir, reading->from, name, value);
            git_put(dir, reading->to, name, rest);
        }
    }
}

static struct git_value digest_of(struct git_dir *dir, const char *name)
{
    AUTO_BUFFER struct buffer content = { 0 };
    struct git_value digest;

    git_read(dir, GIT_GUEST, name, &content);
    snprintf(digest.text, sizeof(digest.text), "%016" PRIx64, hash_bytes(buffer_text(&content), content.size, 0));
    return digest;
}

/* Whether a file is held, and is not as the note knows it. */
static bool is_fresh(struct reading *reading, const char *name)
{
    struct git_dir *dir = reading->dir;
    const char *noted = git_get(dir->moves->digests, name);
    bool is_in_set = git_change(dir, name);

    if (!git_is_held(dir, name) || (!is_in_set && (git_is_history(dir->set) || (*noted && reading->is_sealing))))
        return false;
    struct git_value digest = digest_of(dir, name);
    bool has_changed = strcmp(noted, digest.text) != 0;
    git_put(dir, dir->moves->digests, name, digest.text);
    dir->moves->is_news |= has_changed;
    return has_changed || reading->is_sealing;
}

/* With reftable, what ends a cherry-pick that the host began is the deletion of a ref. */
static bool ends_operation(struct git_dir *dir, const char *name, const char *value)
{
    return !*value && git_file_kind(name) == GIT_FILE_OPERATION && !strchr(name, '/') &&
           *git_get(git_ref_table(dir, GIT_HOST), name);
}

static void read_ref(struct reading *reading, const char *name)
{
    struct git_dir *dir = reading->dir;
    bool is_head = strcmp(name, "HEAD") == 0;

    if (is_head ? !dir->top && dir->is_on_host : !git_is_repository(dir) && after_prefix(name, "refs/"))
        return;
    struct git_value to = git_ref(dir, GIT_GUEST, name);
    if (strcmp(to.text, GIT_UNKNOWN) == 0 || (is_head && !*to.text) ||
        !(git_is_landing_name(name) || ends_operation(dir, name, to.text)))
        return;
    /* A view in which the host's ref has moved gives the file a later base than the note's. */
    const struct change *loose =
        reading->is_sealing && !git_uses_reftable(dir, GIT_GUEST) ? git_change(dir, name) : NULL;
    if (!json_object_get(reading->from, name) || (loose && loose->held->original.number))
        git_put(dir, reading->from, name, git_ref(dir, GIT_BASE, name).text);
    /* Without its base, a ref that a table lacks may be one that the host has made since. */
    bool is_doubtful = !*to.text && strcmp(git_get(reading->from, name), GIT_UNKNOWN) == 0 && !git_is_held(dir, name);
    if (is_doubtful || strcmp(to.text, git_get(reading->from, name)) == 0 ||
        strcmp(to.text, git_ref(dir, GIT_HOST, name).text) == 0) {
        json_object_del(reading->from, name);
        json_object_del(reading->to, name);
    } else {
        git_put(dir, reading->to, name, to.text);
    }
}

static void read_table(struct reading *reading, json_t *table)
{
    AUTO_JSON json_t *copy = json_copy(table);

    git_fail(reading->dir, copy ? 0 : -ENOMEM);
    for (void *at = json_object_iter(copy); at; at = json_object_iter_next(copy, at))
        read_ref(reading, json_object_iter_key(at));
}

static void add_missing(struct strings *list, const struct strings *entries, const struct strings *others)
{
    for (size_t index = 0; index < entries->count; index++)
        if (!git_stash_has(others, entries->items[index]))
            strings_add(list, entries->items[index]);
}

static void read_stash(struct reading *reading)
{
    AUTO_STRINGS struct strings base = { 0 }, guest = { 0 };

    git_read_stash(reading->dir, GIT_BASE, &base);
    if (git_read_stash(reading->dir, GIT_GUEST, &guest)) {
        strings_free(&reading->stashed);
        strings_free(&reading->dropped);
        add_missing(&reading->dropped, &base, &guest);
    }
    AUTO_STRINGS struct strings added = { 0 };
    add_missing(&added, &guest, &base);
    add_missing(&reading->stashed, &added, &reading->stashed);
    reading->stashed.failed |= added.failed;
}

static void read_fresh_files(struct reading *reading)
{
    AUTO_STRINGS struct strings names = { 0 };
    struct git_dir *dir = reading->dir;
    bool has_fresh_stash = is_fresh(reading, GIT_STASH_LOG) && !git_uses_reftable(dir, GIT_GUEST);

    strings_add(&names, "HEAD");
    git_list_held(dir, "refs", &names);
    for (size_t index = 0; index < names.count; index++)
        if ((index == 0 || git_is_ref_name(names.items[index])) && is_fresh(reading, names.items[index]))
            read_ref(reading, names.items[index]);

    bool has_fresh_list = is_fresh(reading, GIT_TABLE_LIST);
    if (is_fresh(reading, GIT_PACKED_REFS) || has_fresh_list) {
        read_table(reading, reading->to);
        read_table(reading, git_ref_table(dir, GIT_GUEST));
        read_table(reading, git_ref_table(dir, GIT_BASE));
    }
    if ((has_fresh_stash || has_fresh_list) && git_is_repository(dir))
        read_stash(reading);
}

static int compare_moves(const void *left, const void *right)
{
    return strcmp(((const struct git_move *)left)->name, ((const struct git_move *)right)->name);
}

/* The last entry of a reflog that the guest has written, or "". */
static const char *last_entry(struct git_dir *dir, const char *name, struct buffer *log)
{
    struct git_path file = git_join("logs", name);
    AUTO_CLOSE int fd =
        git_is_held(dir, file.text) ? git_open_unmerged(dir->area, git_area_path(dir, file.text).text) : -1;
    char *text = fd >= 0 && read_open_file(fd, LARGEST_NOTE, log) == 0 ? log->data : NULL;
    const char *last = "";

    for (const char *line; text && (line = next_line(&text));)
        last = line;
    return last;
}

/* Git writes the same entry for HEAD and for the branch that it is on. */
static bool last_moved_with_head(struct git_dir *dir, const char *branch)
{
    AUTO_BUFFER struct buffer own = { 0 }, other = { 0 };
    const char *entry = last_entry(dir, "HEAD", &own);

    return *entry && strcmp(entry, last_entry(dir->common, branch, &other)) == 0;
}

/* `head` names a branch that the guest has moved. A reftable's HEAD is unknown once the host has compacted its tables.
 */
static bool was_on(struct git_dir *dir, const char *head, const char *from)
{
    if (!git_uses_reftable(dir, GIT_GUEST))
        return last_moved_with_head(dir, head + strlen(GIT_SYMBOLIC));
    struct git_value own = git_ref(dir, GIT_GUEST, "HEAD");
    return after_prefix(own.text, GIT_SYMBOLIC) && reftable_is_whole(dir, GIT_GUEST)
               ? strcmp(own.text, head) == 0
               : *from && strcmp(from, dir->moves->start.text) == 0;
}

/*
 * A guest that commits does not write HEAD, so it would follow the host to another branch, with the index and the files
 * of its own. A move of HEAD from that branch to itself keeps it there.
 */
static void stay_on_branch(struct reading *reading)
{
    struct git_dir *dir = reading->dir;
    struct git_value host = git_ref(dir, GIT_HOST, "HEAD");
    AUTO_JSON json_t *moved = git_is_repository(dir) ? json_copy(reading->to) : json_object();
    const char *name, *branch = after_prefix(host.text, GIT_SYMBOLIC);
    json_t *to;

    if (!dir->top || !dir->is_on_host || git_is_history(dir->set) || json_object_get(reading->to, "HEAD"))
        return;
    for (size_t index = 0; !git_is_repository(dir) && index < dir->common->moves->count; index++)
        if (!dir->common->moves->items[index].is_done)
            git_put(dir, moved, dir->common->moves->items[index].name, dir->common->moves->items[index].to);
    if (branch && json_object_get(moved, branch))
        return;
    json_object_foreach(moved, name, to)
    {
        AUTO_FREE char *value = mem_format(GIT_SYMBOLIC "%s", name);
        const char *commit = json_string_value(to);

        git_fail(dir, value ? 0 : -ENOMEM);
        if (value && after_prefix(name, "refs/heads/") && git_is_object_name(commit) &&
            strcmp(commit, git_ref(dir, GIT_HOST, name).text) != 0 &&
            was_on(dir, value,
                   git_is_repository(dir) ? git_get(reading->from, name) : git_find_move(dir, name)->from)) {
            git_put(dir, reading->from, "HEAD", value);
            git_put(dir, reading->to, "HEAD", value);
            return;
        }
    }
}

static bool list_moves(struct reading *reading)
{
    struct git_moves *moves = reading->dir->moves;
    const char *name;
    json_t *to;

    if (!(moves->items = mem_alloc_array(json_object_size(reading->to) + 1, sizeof(*moves->items))))
        return false;
    json_object_foreach(reading->to, name, to)
    {
        struct git_value host = git_ref(reading->dir, GIT_HOST, name);
        if (strcmp(host.text, json_string_value(to)) == 0)
            continue;
        struct git_move *move = &moves->items[moves->count++];
        *move = (struct git_move){ mem_strdup(name), mem_strdup(git_get(reading->from, name)),
                                   mem_strdup(json_string_value(to)), mem_strdup(host.text) };
        if (!move->name || !move->from || !move->to || !move->host)
            return false;
    }
    qsort(moves->items, moves->count, sizeof(*moves->items), compare_moves);
    return true;
}

static bool list_stash_changes(struct reading *reading)
{
    AUTO_STRINGS struct strings host = { 0 };
    struct git_moves *moves = reading->dir->moves;

    if (reading->stashed.count || reading->dropped.count)
        git_read_stash(reading->dir, GIT_HOST, &host);
    add_missing(&moves->stashed, &reading->stashed, &host);
    for (size_t index = 0; index < host.count; index++)
        if (git_stash_has(&reading->dropped, host.items[index]))
            strings_add(&moves->dropped, host.items[index]);
    return !reading->stashed.failed && !reading->dropped.failed && !moves->stashed.failed && !moves->dropped.failed;
}

/* Whether the step has removed a file that an earlier one added, which leaves no change in the set. */
static bool has_taken_back_any(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer key = { 0 };
    const struct held_draft *draft = &dir->set->draft;

    area_key(dir->area, git_area_path(dir, "refs").text, &key);
    for (size_t index = 0; index < draft->count; index++) {
        const struct draft_item *item = draft->items[index];
        if (!item->is_idle && item->entry.kind == HELD_NOTHING && held_key_beneath(item->key, buffer_text(&key)))
            return true;
    }
    return false;
}

static void find_start(struct git_dir *dir)
{
    const char *branch;
    struct git_value head = git_moved_ref(dir, GIT_HOST, "HEAD");
    const struct git_move *move = git_find_move(dir, "HEAD");

    if (!move && (branch = after_prefix(head.text, GIT_SYMBOLIC)))
        move = git_find_move(dir, branch);
    if (!move)
        dir->moves->start = git_value_of("");
    else if (!*dir->moves->start.text)
        dir->moves->start = git_head(dir, GIT_BASE);
}

bool git_moves_load(struct git_dir *dir, bool is_sealing)
{
    AUTO_JSON json_t *from = json_object(), *to = json_object();
    struct reading reading = { dir, from, to, .is_sealing = is_sealing };

    if (dir->moves)
        return true;
    bool is_loaded = from && to && (git_is_repository(dir) || git_moves_load(dir->common, is_sealing)) &&
                     (dir->moves = NEW(struct git_moves)) && (dir->moves->digests = json_object());
    if (is_loaded && dir->is_in_guest) {
        read_note(&reading);
        read_fresh_files(&reading);
        stay_on_branch(&reading);

        dir->moves->is_news |= is_sealing && has_taken_back_any(dir);
        is_loaded = list_moves(&reading) && list_stash_changes(&reading);
    }
    if (is_loaded)
        find_start(dir);
    else
        git_moves_free(TAKE(dir->moves));
    strings_free(&reading.stashed);
    strings_free(&reading.dropped);
    git_fail(dir, is_loaded ? 0 : -ENOMEM);
    return is_loaded;
}

void git_moves_note(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer note = { 0 };
    AUTO_STRINGS struct strings names = { 0 };
    const struct git_moves *moves = dir->moves;

    strings_add(&names, "HEAD");
    strings_add(&names, table_name(dir));
    strings_add(&names, GIT_STASH_LOG);
    git_list_held(dir, "refs", &names);
    for (size_t index = 0; index < names.count; index++)
        if (!strpbrk(names.items[index], "\t\n") && git_is_held(dir, names.items[index]))
            buffer_format(&note, "file\t%s\t%s\n", names.items[index], digest_of(dir, names.items[index]).text);
    for_each_move(move, dir)
        if (!git_move_only_stays(move))
            buffer_format(&note, "ref\t%s\t%s\t%s\n", move->name, move->from, move->to);
    for (size_t index = 0; index < moves->stashed.count; index++)
        buffer_format(&note, "stashed\t%s\n", moves->stashed.items[index]);
    for (size_t index = 0; index < moves->dropped.count; index++)
        buffer_format(&note, "dropped\t%s\n", git_stash_object(moves->dropped.items[index]).text);
    if (*moves->start.text)
        buffer_format(&note, "start\t%s\n", moves->start.text);

    if (note.failed)
        git_fail(dir, -ENOMEM);
    else if (note.size)
        git_fail(dir, amend_note(dir->area, git_area_path(dir, "").text, note.data, note.size));
    else
        git_fail(dir, amend_drop(dir->area, git_area_path(dir, HELD_NOTE_NAME).text));
}

void git_moves_free(struct git_moves *moves)
{
    if (!moves)
        return;
    for (size_t index = 0; index < moves->count; index++) {
        mem_free(moves->items[index].name);
        mem_free(moves->items[index].from);
        mem_free(moves->items[index].to);
        mem_free(moves->items[index].host);
        mem_free(moves->items[index].refusal);
    }
    mem_free(moves->items);
    mem_free(moves->stash_refusal);
    strings_free(&moves->stashed);
    strings_free(&moves->dropped);
    json_decref(moves->digests);
    mem_free(moves);
}

struct git_move *git_find_move(const struct git_dir *dir, const char *name)
{
    const struct git_moves *moves = (after_prefix(name, "refs/") ? dir->common : dir)->moves;
    struct git_move *move = moves && moves->count ? bsearch(&(struct git_move){ .name = (char *)name }, moves->items,
                                                            moves->count, sizeof(*move), compare_moves)
                                                  : NULL;

    return move && !move->is_done ? move : NULL;
}

bool git_changes_stash(const struct git_dir *dir)
{
    return dir->moves->stashed.count || dir->moves->dropped.count;
}

bool git_has_moves(const struct git_dir *dir)
{
    for_each_move(move, dir)
        if (!move->is_done)
            return true;
    return git_changes_stash(dir);
}

bool git_move_only_stays(const struct git_move *move)
{
    return strcmp(move->from, move->to) == 0;
}

bool git_host_has_moved(const struct git_move *move)
{
    return strcmp(move->host, move->from) != 0;
}

struct change *git_carrier(struct git_dir *dir, const char *name)
{
    const struct git_move *move = git_find_move(dir, name);

    if (move && git_move_only_stays(move) && after_prefix(move->to, GIT_SYMBOLIC)) {
        name = move->to + strlen(GIT_SYMBOLIC);
        dir = dir->common;
    }
    struct change *change = git_uses_reftable(dir, GIT_GUEST) ? NULL : git_change(dir, name);

    if (change && change->held->kind == HELD_DELETED && *git_get(git_ref_table(dir, GIT_GUEST), name) &&
        git_change(dir, table_name(dir)))
        change = NULL;
    if (!change && strcmp(name, GIT_STASH) == 0)
        change = git_change(dir, GIT_STASH_LOG);
    return change ?: git_change(dir, table_name(dir));
}

struct git_value git_moved_ref(struct git_dir *dir, enum git_side side, const char *name)
{
    const struct git_move *move = git_find_move(dir, name);

    (void)side;
    return move ? git_value_of(move->to) : git_ref(dir, GIT_HOST, name);
}

struct git_value git_moved_head(struct git_dir *dir)
{
    return git_resolve(dir, GIT_HOST, git_moved_ref(dir, GIT_HOST, "HEAD").text, git_moved_ref);
}

void git_moved_stash(struct git_dir *dir, struct strings *entries)
{
    AUTO_STRINGS struct strings host = { 0 };

    git_read_stash(dir, GIT_HOST, &host);
    add_missing(entries, &host, &dir->moves->dropped);
    add_missing(entries, &dir->moves->stashed, &host);
    git_fail(dir, entries->failed ? -ENOMEM : 0);
}
