#include "review/history/amend.h"

#include <unistd.h>

#include "base/clock.h"
#include "policy/path_text.h"
#include "review/compare.h"
#include "review/history/prune.h"
#include "review/masking.h"
#include "review/merge.h"
#include "review/risk/risk.h"

static int keep_bytes(const struct change_set *set, const void *bytes, size_t size, struct held_blob *blob)
{
    return (set->purpose == SET_FOR_VIEW ? held_run_lend_bytes : held_run_add_bytes)(set->run, bytes, size, blob);
}

static bool is_busy(const struct change_set *set, const char *key)
{
    const struct draft_item *item = draft_find(&set->draft, key);

    return item && item->is_busy;
}

static bool is_git_state(const struct change *change)
{
    return change->git_path && !strstr(change->git_path, "objects/");
}

int amend_take_base(const struct change *change, struct held_entry *entry)
{
    struct held_entry host = { .kind = change->host.st_mode ? HELD_DELETED : HELD_NOTHING,
                               .base = held_version_of(&change->host) };
    AUTO_BUFFER struct buffer text = { 0 };
    int result = 0;

    host.base.masked_as = change->masking ? change->masking->syntax : 0;
    if (S_ISREG(host.base.mode) && (held_is_file(entry) || is_git_state(change)) &&
        change_read_host_text(change, &text) == 0 && text.size <= room_above_reserve() &&
        (is_git_state(change) || is_mergeable_text(buffer_slice(&text))))
        result = keep_bytes(change->area->set, text.data, text.size, &host.original);
    /* Without its content, the base still tells that the host has not moved. */
    if (!host.original.hash && change_hash_host(change, &host.original) < 0)
        host.original = (struct held_blob){ 0 };
    held_take_base(entry, &host);
    return text.failed ? -ENOMEM : result == -ENOSPC || result == -EDQUOT ? 0 : result;
}

static int put(const struct change_set *set, struct held_entry *entry)
{
    if (set->purpose == SET_FOR_SEAL)
        entry->stamp = set->run->layer;
    return draft_put(set->amendments, entry) ? 0 : -ENOMEM;
}

static int set_content(const struct change *change, struct held_entry *entry, const void *bytes, size_t size)
{
    int64_t host_time = timespec_to_ns(change->host.st_mtim);

    if (entry->links != 1)
        entry->node.id = held_invent_id(entry);
    entry->links = 1;
    entry->source = NULL;
    entry->node.size = size;
    /* A build must see that it has changed. */
    if (change->is_merged || !change->masking) {
        entry->node.mtime = MAX(entry->node.mtime + 1, host_time);
        entry->node.ctime = MAX(entry->node.ctime + 1, host_time);
    }
    return keep_bytes(change->area->set, bytes, size, &entry->content);
}

int amend_change(struct change *change, const struct buffer *text, bool is_rebased)
{
    const struct change_set *set = change->area->set;
    struct held_entry entry = *change->held;

    if (is_busy(set, entry.key))
        return 0;
    entry.node.mode = change->merged_mode ?: entry.node.mode;
    int result = text ? set_content(change, &entry, text->data, text->size) : 0;
    if (result == 0 && is_rebased)
        result = amend_take_base(change, &entry);
    return result ?: put(set, &entry);
}

/* Makes a change of any path, with the host's side examined. Free its masking afterwards. */
static int examine_path(struct area *area, const char *key, struct held_entry *entry, struct change *change)
{
    *entry = draft_look(&area->set->draft, key);
    *change = (struct change){ area, entry };
    change->git_path = area->which == HELD_AREA_GIT ? entry->path : find_git_path(entry->path);
    return host_tree_status(&area->host, entry->path, &change->host) ?: masking_examine(area->set, change);
}

int amend_write(struct area *area, const char *path, const void *bytes, size_t size)
{
    AUTO_BUFFER struct buffer key = { 0 };
    struct held_entry entry;
    struct change change;

    if (is_busy(area->set, area_key(area, path, &key)))
        return 0;
    int result = examine_path(area, buffer_text(&key), &entry, &change);
    if (!held_is_file(&entry)) {
        const int64_t time = change.host.st_mode ? timespec_to_ns(change.host.st_mtim) : clock_now(CLOCK_REALTIME);
        entry = (struct held_entry){ entry.key, entry.path, HELD_ADDED, entry.stamp };
        entry.node =
            (struct held_node){ .atime = time, .mtime = time, .ctime = time, .uid = getuid(), .gid = getgid() };
        entry.node.mode = S_ISREG(change.host.st_mode) ? change.host.st_mode : S_IFREG | 0644;
    }
    if (result == 0)
        result = set_content(&change, &entry, bytes, size) ?: amend_take_base(&change, &entry) ?: put(area->set, &entry);
    masking_free(change.masking);
    return result;
}

int amend_delete(struct area *area, const char *path)
{
    AUTO_BUFFER struct buffer key = { 0 };
    struct held_entry entry;
    struct change change;

    if (is_busy(area->set, area_key(area, path, &key)))
        return 0;
    int result = examine_path(area, buffer_text(&key), &entry, &change);
    entry = (struct held_entry){ entry.key, entry.path, HELD_DELETED, entry.stamp };
    if (result == 0)
        result = amend_take_base(&change, &entry) ?: put(area->set, &entry);
    masking_free(change.masking);
    return result;
}

void draft_reveal(struct held_draft *draft, const char *key)
{
    AUTO_BUFFER struct buffer folder = { 0 };

    draft_drop_tree(draft, key);
    buffer_append_text(&folder, key);
    for (char *slash; !folder.failed && (slash = strrchr(folder.data, '/'));) {
        *slash = '\0';
        struct held_entry above = draft_look(draft, folder.data);
        if (above.kind != HELD_DELETED || !S_ISDIR(above.base.mode))
            break;
        above.node = (struct held_node){
            .id = held_invent_id(&above), .mode = above.base.mode, .uid = getuid(), .gid = getgid()
        };
        above.kind = HELD_UNCHANGED;
        draft_put(draft, &above);
    }
    draft->failed |= folder.failed;
}

int amend_drop(struct area *area, const char *path)
{
    struct held_draft *amendments = area->set->amendments;
    AUTO_BUFFER struct buffer key = { 0 };
    const struct change *change = area_find_change(area, path), *end = area->set->changes + area->set->count;

    if (is_busy(area->set, area_key(area, path, &key)))
        return 0;
    draft_reveal(amendments, buffer_text(&key));
    for (; change && change < end && change->area == area && path_text_beneath(change->held->path, path); change++) {
        const struct held_entry nothing = held_nothing(change->held->key);
        draft_put(amendments, &nothing);
    }
    return key.failed || amendments->failed ? -ENOMEM : 0;
}

int amend_note(struct area *area, const char *folder, const void *bytes, size_t size)
{
    AUTO_BUFFER struct buffer key = { 0 };

    area_key(area, folder, &key);
    buffer_append_text(&key, "/" HELD_NOTE_NAME);
    if (key.failed)
        return -ENOMEM;
    struct held_entry note = held_nothing(key.data);
    note.kind = HELD_NOTE;
    note.node = (struct held_node){ .id = 1, .size = size, .mode = S_IFREG };
    return keep_bytes(area->set, bytes, size, &note.content) ?: put(area->set, &note);
}
