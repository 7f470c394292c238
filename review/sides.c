/* Where the content on each side of a change is. */
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/changes.h"
#include "review/masking.h"
#include "review/merge.h"
#include "store/journal.h"

static const struct held_store *store_of(const struct area *area)
{
    return &area->set->holdings->store;
}

int open_blob(const struct held_store *store, const struct held_blob *blob, bool reads)
{
    AUTO_CLOSE int fd = blob->number ? held_open_blob(store, blob) : -ENODATA;
    int result = fd < 0 ? fd : blob_check(fd, blob, reads);

    return result == -ENOENT ? -EBADMSG : result < 0 ? result : take_fd(&fd);
}

int read_blob(const struct held_store *store, const struct held_blob *blob, struct buffer *text)
{
    AUTO_CLOSE int fd = blob->size > HELD_BASE_MAX ? -EFBIG : open_blob(store, blob, true);

    return fd < 0 ? fd : read_open_file(fd, HELD_BASE_MAX, text);
}

static int open_text(const struct buffer *text)
{
    AUTO_CLOSE int fd = host_memfd("text");
    int result = fd < 0 ? fd : host_write_all(fd, text->data, text->size);

    return result < 0 ? result : (int)host_result(lseek(fd, 0, SEEK_SET)) ?: take_fd(&fd);
}

bool area_hides(const struct area *area, const char *path)
{
    char host_path[PATH_MAX];

    return area->root && path_text_join(host_path, area->root, path) && policy_hide_above(&area->set->rules, host_path);
}

bool change_meets_hidden_file(const struct change *change)
{
    const struct held_entry *held = change->held;

    if (!change->host.st_mode || (held_has_base(held) && held_version_matches(&held->base, &change->host)))
        return false;
    return area_hides(change->area, held->path);
}

/* No layer may be a way to read a secret of the host's. */
static int open_unmasked(struct area *area, const char *path)
{
    AUTO_CLOSE int fd = area_hides(area, path) ? -ENODATA : host_tree_open_file(&area->host, path);
    struct stat status;
    int result = fd < 0 ? fd : host_fstat(fd, &status);

    if (result < 0 || !S_ISREG(status.st_mode) ||
        masking_judge(area->set, area, path, &status, fd).outcome > SCREEN_CLEAN)
        return result ?: -ENODATA;
    return (int)host_result(lseek(fd, 0, SEEK_SET)) ?: take_fd(&fd);
}

static int open_entry(struct area *area, const struct held_entry *entry, bool reads)
{
    if (!held_is_file(entry))
        return -EINVAL;
    if (held_borrows(entry))
        return open_unmasked(area, held_nothing(entry->source).path);
    /* A file that is not sealed may be growing. */
    if (!(entry->node.flags & JOURNAL_NODE_WRITING))
        return open_blob(store_of(area), &entry->content, reads);
    return held_open_blob(store_of(area), &entry->content);
}

int change_open_base(const struct change *change)
{
    const struct held_entry *held = change->held;
    struct stat status;

    if (!held_has_base(held) || !S_ISREG(held->base.mode))
        return -ENODATA;
    if (held->original.number)
        return open_blob(store_of(change->area), &held->original, true);
    AUTO_CLOSE int fd = open_unmasked(change->area, held->path);
    bool is_base = fd >= 0 && host_fstat(fd, &status) == 0 &&
                   (held_version_matches(&held->base, &status) ||
                    (held->original.hash && blob_check(fd, &held->original, true) == 0));
    return is_base ? (int)host_result(lseek(fd, 0, SEEK_SET)) ?: take_fd(&fd) : -ENODATA;
}

/* The step began from the earlier one's text, with the host's edits merged in. */
static int open_merged_past(const struct change *change)
{
    const struct held_store *store = store_of(change->area);
    const struct held_entry *was = change->was;
    AUTO_BUFFER struct buffer base = { 0 }, held = { 0 }, host = { 0 }, merged = { 0 };

    if (was->original.hash == change->held->original.hash || read_blob(store, &was->original, &base) < 0 ||
        read_blob(store, &was->content, &held) < 0 || read_blob(store, &change->held->original, &host) < 0 ||
        merge_texts(buffer_slice(&base), buffer_slice(&held), buffer_slice(&host), &merged) != 0)
        return open_entry(change->area, was, true);
    return open_text(&merged);
}

int change_open_old(const struct change *change)
{
    if (change->area->set->purpose != SET_FOR_HISTORY)
        return change_meets_hidden_file(change) ? -EACCES
                                                : host_tree_open_file(&change->area->host, change->held->path);
    const struct held_entry *was = change->was;
    if (was && held_is_file(was) && !held_borrows(was))
        return open_merged_past(change);
    if (was && held_borrows(was) && strcmp(was->source, change->held->key) != 0)
        return open_entry(change->area, was, true);
    return change_open_base(change);
}

int change_open_new(const struct change *change)
{
    if (change->is_merged)
        return open_text(&change->merged);
    if (change->lacks_source)
        return -ENODATA;
    if (change_keeps_content(change))
        return change_open_old(change);
    int fd = open_entry(change->area, change->held, !change->is_checked && change->area->set->purpose != SET_FOR_SEAL);
    ((struct change *)change)->is_checked |= fd >= 0;
    return fd;
}

bool change_verify(struct change *change)
{
    AUTO_CLOSE int fd = held_is_file(change->held) && !held_borrows(change->held) ? change_open_new(change) : -1;

    if (fd == -EBADMSG) {
        change->conflict = "its held content is damaged; `agentsentry undo` or `discard` drops it";
        change->is_damaged = change->is_unreachable = true;
    }
    return !change->is_damaged;
}

int change_read_old_link(const struct change *change, struct buffer *text)
{
    if (!change->was || !change->was->link_text)
        return host_tree_read_link(&change->area->host, change->held->path, text);
    buffer_append_text(text, change->was->link_text);
    return text->failed ? -ENOMEM : 0;
}

struct held_entry area_look(const struct area *area, const char *path)
{
    AUTO_BUFFER struct buffer key = { 0 };
    struct held_entry entry = draft_look(&area->set->draft, area_key(area, path, &key));

    if (entry.key == key.data || key.failed)
        entry.key = entry.path = "";
    return entry;
}

int area_open_held(const struct area *area, const char *path)
{
    const struct change *change = area_find_change(area, path);
    const struct held_entry entry = area_look(area, path);

    if (entry.kind == HELD_NOTHING || entry.kind == HELD_UNCHANGED)
        return -ENODATA;
    if (!held_is_file(&entry))
        return -ENOENT;
    if (held_borrows(&entry) && area->host.root < 0)
        return -ENODATA;
    return change ? change_open_new(change) : open_entry((struct area *)area, &entry, true);
}

int area_open_note(const struct area *area, const char *folder)
{
    AUTO_BUFFER struct buffer path = { 0 };

    buffer_format(&path, "%s%s" HELD_NOTE_NAME, folder, *folder ? "/" : "");
    const struct held_entry note = area_look(area, buffer_text(&path));
    return path.failed ? -ENOMEM : note.kind == HELD_NOTE ? open_blob(store_of(area), &note.content, true) : -ENODATA;
}

static bool is_visited(const struct held_entry *entry)
{
    return entry->kind != HELD_NOTHING && entry->kind != HELD_NOTE;
}

/* First the sealed ones, in order, and then those that only the set has. */
int area_for_each_held(const struct area *area, const char *folder,
                       int (*visit)(void *context, const struct held_entry *entry), void *context)
{
    const struct held_draft *draft = &area->set->draft;
    AUTO_BUFFER struct buffer key = { 0 };
    struct held_cursor cursor;
    struct held_entry sealed;
    int result = 0;

    held_cursor_begin(&cursor, draft->view, area_key(area, folder, &key), HELD_DESCENDANTS);
    while (result == 0 && !key.failed && held_cursor_next(&cursor, &sealed)) {
        const struct draft_item *item = draft_find(draft, sealed.key);
        if (is_visited(item ? &item->entry : &sealed))
            result = visit(context, item ? &item->entry : &sealed);
    }
    for (size_t index = 0; result == 0 && !key.failed && index < draft->count; index++) {
        const struct draft_item *item = draft->items[index];
        if (!item->is_idle && is_visited(&item->entry) && held_key_beneath(item->key, key.data) &&
            held_view_find(draft->view, item->key).kind == HELD_NOTHING)
            result = visit(context, &item->entry);
    }
    return key.failed ? -ENOMEM : result;
}
