#include "review/seen.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "policy/path_text.h"
#include "review/git/git.h"
#include "support/say.h"

/* A row's stamp is a fingerprint, whose lowest bit is set if the change was folded. */
#define NOTE_NAME "seen"
#define CLOSED_NAME "seen-and-applied"
#define FOLDED UINT64_C(1)
#define MOST_NAMED 10

/* Of what the guest left, whatever the host has. */
static uint64_t fingerprint(const struct held_entry *held)
{
    const char *text = held->link_text ?: held_borrows(held) ? held->source : "";
    uint64_t hash = hash_bytes(text, strlen(text), held_is_present(held) ? held->content.hash ^ held->node.mode : 0);

    return hash_bytes(held->xattrs ?: "", held->xattrs_size, hash) & ~FOLDED;
}

static int open_note(const struct holdings *holdings, struct held_view *note)
{
    return held_view_add(note, (int)host_result(openat(holdings->store.folder, NOTE_NAME, O_RDONLY | O_CLOEXEC)));
}

static void put_row(struct held_draft *rows, const char *key, uint64_t stamp)
{
    struct held_entry row = held_nothing(key);

    row.stamp = stamp;
    draft_put(rows, &row);
}

static void copy_rows(struct held_draft *rows, struct held_view *note)
{
    struct held_cursor cursor;
    struct held_entry row;

    for (held_cursor_begin(&cursor, note, "", HELD_EVERY_ROW); held_cursor_next(&cursor, &row);)
        put_row(rows, row.key, row.stamp);
}

static int write_note(const struct holdings *holdings, struct held_draft *rows)
{
    int folder = holdings->store.folder;
    char draft[sizeof NOTE_NAME + 16];

    snprintf(draft, sizeof draft, NOTE_NAME ".%d", getpid());
    AUTO_CLOSE int fd = (int)host_result(openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    struct table_writer writer = { .fd = fd };
    int result = fd < 0 ? fd : draft_sort(rows);

    for (size_t index = 0; result == 0 && index < rows->count; index++)
        if (rows->items[index]->entry.stamp)
            table_write(&writer, &rows->items[index]->entry, NULL);
    result = result ?: (int)MIN(table_finish(&writer), 0) ?: (int)host_result(renameat(folder, draft, folder, NOTE_NAME));
    if (result < 0)
        unlinkat(folder, draft, 0);
    return result;
}

void seen_remember(const struct change_set *set, bool is_whole)
{
    CLEANUP(held_view_close) struct held_view note = { 0 };
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    bool has_note = !is_whole && open_note(set->holdings, &note) == 0;
    char cause[64];

    if (set->holdings->store.layers < 0 || (set->purpose == SET_FOR_HISTORY && !has_note))
        return;
    copy_rows(&rows, &note);
    for_each_change(change, set) {
        uint64_t stamp = fingerprint(change->held);
        const struct draft_item *old = draft_find(&rows, change->held->key);
        bool is_current = set->purpose != SET_FOR_HISTORY ||
                          held_view_find(set->draft.view, change->held->key).stamp == change->held->stamp;

        if ((change_is_real(change) || change->alters_attributes) && is_current && (change->is_selected || !has_note) &&
            !(old && old->entry.stamp == stamp))
            put_row(&rows, change->held->key, stamp | (change->is_folded ? FOLDED : 0));
    }
    int result = write_note(set->holdings, &rows);
    /* An older note only makes `apply` ask for another look, but on a full disk that could never be given. */
    if (result < 0 && unlinkat(set->holdings->store.folder, NOTE_NAME, 0) == 0)
        say("cannot note what this showed, so `apply` will not check it: %s", errno_text(result, cause));
}

static void name_one(size_t *count, const char *what, const struct area *area, const char *path)
{
    if (!*count)
        say("nothing was applied: sandbox %s has moved on since your last `agentsentry diff`", area->set->state->name);
    if (++*count <= MOST_NAMED)
        say("  %s: %s%s", what, area->prefix ?: "", path);
}

bool seen_has_moved_on(const struct change_set *set)
{
    CLEANUP(held_view_close) struct held_view note = { 0 };
    struct held_cursor cursor;
    struct held_entry row;
    size_t count = 0;

    if (open_note(set->holdings, &note) < 0)
        return false;
    for_each_change(change, set) {
        if (!(change_is_listed(change) || change->alters_attributes || git_depends_on(change)) || change->is_folded)
            continue;
        uint64_t stamp = held_view_find(&note, change->held->key).stamp;
        if ((change->is_ignored ? stamp & ~FOLDED : stamp) != fingerprint(change->held))
            name_one(&count, stamp && !(stamp & FOLDED) ? "changed again" : "new", change->area, change->held->path);
    }
    for (held_cursor_begin(&cursor, &note, "", HELD_EVERY_ROW); held_cursor_next(&cursor, &row);) {
        const struct area *area = change_set_area(set, row.key[0]);
        const struct change *change = area_find_change(area, row.path);

        if (!(row.stamp & FOLDED) &&
            (!change || (change->kind <= CHANGE_TOUCHED && fingerprint(change->held) != row.stamp &&
                         !held_is_folder(change->held))))
            name_one(&count, "no longer changed", area, row.path);
    }
    if (count > MOST_NAMED)
        say("  and %zu more", count - MOST_NAMED);
    if (count)
        say("look again with `agentsentry diff %s`, and then apply", set->state->name);
    return count;
}

void seen_forget(const struct holdings *holdings, const struct held_draft *dropped, bool is_last)
{
    CLEANUP(held_view_close) struct held_view note = { 0 };
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    int folder = holdings->store.folder;

    if (open_note(holdings, &note) < 0)
        return;
    if (is_last && renameat(folder, NOTE_NAME, folder, CLOSED_NAME) == 0)
        return;
    copy_rows(&rows, &note);
    for (size_t index = 0; index < dropped->count; index++)
        if (!dropped->items[index]->is_idle && dropped->items[index]->entry.kind <= HELD_UNCHANGED)
            put_row(&rows, dropped->items[index]->key, 0);
    write_note(holdings, &rows);
}

int seen_follow(const struct holdings *holdings, const struct held_draft *draft)
{
    CLEANUP(held_view_close) struct held_view note = { 0 };
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };

    if (open_note(holdings, &note) < 0)
        return 0;
    copy_rows(&rows, &note);
    for (size_t index = 0; index < draft->count; index++) {
        const struct held_entry *after = &draft->items[index]->entry, before = held_view_find(draft->view, after->key);
        uint64_t stamp = held_view_find(&note, after->key).stamp;

        if ((stamp & ~FOLDED) == fingerprint(&before))
            put_row(&rows, after->key, fingerprint(after) | (stamp & FOLDED));
    }
    return write_note(holdings, &rows);
}

int64_t seen_time(const struct sandbox_state *state, bool *is_open)
{
    char path[PATH_MAX];
    struct stat status;

    *is_open = path_text_join(path, state->folder, NOTE_NAME) && stat(path, &status) == 0;
    if (!*is_open && (!path_text_join(path, state->folder, CLOSED_NAME) || stat(path, &status) < 0))
        return 0;
    return timespec_to_ns(status.st_mtim);
}
