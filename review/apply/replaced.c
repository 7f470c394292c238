/* Keeps what an apply replaces. restore.c puts it back. */
#include "review/apply/replaced.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/listing.h"
#include "review/apply/landing.h"
#include "review/apply/replaced_rows.h"
#include "review/future.h"
#include "review/masking.h"
#include "secrets/text/mask.h"
#include "support/files.h"

struct saving {
    int folder;
    struct held_draft *rows;
    uint64_t last_number;
    bool has_copied;
};

static struct held_name folder_name(uint32_t number)
{
    struct held_name name;

    snprintf(name.text, sizeof name.text, REPLACED_PREFIX "%" PRIu32, number);
    return name;
}

uint32_t replaced_number(const struct held_store *store, const struct held_event *apply)
{
    uint32_t number = 1;

    for (size_t index = 0; index < store->count && &store->events[index] != apply; index++)
        number += store->events[index].kind == HELD_EVENT_APPLY;
    return number;
}

int replaced_open(const struct held_store *store, uint32_t number, bool creates)
{
    if (creates && mkdirat(store->folder, folder_name(number).text, 0700) < 0 && errno != EEXIST)
        return -errno;
    return (int)host_result(openat(store->folder, folder_name(number).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int64_t replaced_last_time(const struct sandbox_state *state)
{
    AUTO_LISTING DIR *listing = opendir(state->folder);
    struct stat status;
    int64_t time = 0;

    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (after_prefix(entry->d_name, REPLACED_PREFIX) && fstatat(dirfd(listing), entry->d_name, &status, 0) == 0)
            time = MAX(time, timespec_to_ns(status.st_mtim));
    return time;
}

bool replaced_is_empty(int folder)
{
    return faccessat(folder, REPLACED_TABLE, F_OK, 0) < 0;
}

/* A part of it is worse than none. */
void replaced_remove(const struct held_store *store, uint32_t number)
{
    AUTO_CLOSE int folder = replaced_open(store, number, false);

    if (folder >= 0 && (unlinkat(folder, REPLACED_TABLE, 0) == 0 || errno == ENOENT) &&
        remove_tree(store->folder, folder_name(number).text) < 0)
        return;
}

struct held_name replaced_file_name(const struct held_entry *old)
{
    struct held_name name;

    snprintf(name.text, sizeof name.text, "%" PRIu64, old->content.number);
    return name;
}

int replaced_read_rows(int folder, struct held_draft *rows)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;
    struct held_entry old, landed;
    struct table_row row;
    int result = table_open(&table, (int)host_result(openat(folder, REPLACED_TABLE, O_RDONLY | O_CLOEXEC)));

    for (uint32_t position = 0; result == 0 && table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &old, &landed);
        struct draft_item *item = draft_put_copy(rows, &old);
        landed.link_text = draft_keep_text(rows, landed.link_text);
        landed.source = draft_keep_text(rows, landed.source);
        if (item)
            item->seen = draft_keep(rows, &landed, sizeof landed);
    }
    return result ?: rows->failed ? -ENOMEM : table.has_lost_rows ? -EBADMSG : 0;
}

static int write_rows(int folder, struct held_draft *rows)
{
    AUTO_CLOSE int fd = (int)host_result(openat(folder, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    struct table_writer writer = { .fd = fd };
    int result = fd < 0 ? fd : draft_sort(rows);

    for (size_t index = 0; result == 0 && index < rows->count; index++)
        if (!rows->items[index]->is_idle)
            table_write(&writer, &rows->items[index]->entry, rows->items[index]->seen);
    if (result < 0 || (result = (int)MIN(table_finish(&writer), 0)) < 0)
        return result;
    return fdatasync(fd) < 0 || renameat(folder, "draft", folder, REPLACED_TABLE) < 0 || fsync(folder) < 0 ? -errno : 0;
}

bool replaced_host_has(struct area *area, const char *path, const struct stat *host, const struct held_entry *entry)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (entry->kind == HELD_NOTHING || ((entry->node.mode ^ host->st_mode) & S_IFMT))
        return entry->kind == HELD_NOTHING && !host->st_mode;
    if (entry->link_text)
        return host_tree_read_link(&area->host, path, &text) == 0 && strcmp(buffer_text(&text), entry->link_text) == 0;
    if (!S_ISREG(host->st_mode) || entry->source)
        return true;
    AUTO_BUFFER struct buffer masked = { 0 };
    if (entry->aside)
        return read_and_close(host_tree_open_file(&area->host, path), SECRET_TEXT_MAX, &text) == 0 &&
               secrets_mask(buffer_slice(&text), entry->aside, &masked) >= 0 &&
               blob_hash(masked.data, masked.size) == entry->content.hash;
    AUTO_CLOSE int fd = entry->content.hash ? host_tree_open_file(&area->host, path) : -EACCES;
    if (fd == -EACCES)
        return entry->node.size == (uint64_t)host->st_size && entry->node.mtime == timespec_to_ns(host->st_mtim);
    return fd >= 0 && blob_check(fd, &entry->content, true) == 0;
}

static void keep_xattrs(struct saving *saving, int fd, struct held_entry *old)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    AUTO_BUFFER struct buffer xattrs = { 0 };
    ssize_t size = fd < 0 ? 0 : flistxattr(fd, names, sizeof names);

    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        ssize_t length = fgetxattr(fd, name, value, sizeof value);
        if (length >= 0)
            held_append_xattr(&xattrs, &(struct held_xattr){ name, value, (size_t)length });
    }
    saving->rows->failed |= xattrs.failed;
    old->xattrs = xattrs.size ? draft_keep(saving->rows, xattrs.data, xattrs.size) : NULL;
    old->xattrs_size = old->xattrs ? xattrs.size : 0;
}

static int keep_content(struct saving *saving, int parent, const char *name, int fd, struct held_entry *old)
{
    old->content = (struct held_blob){ 0, ++saving->last_number, old->node.size };
    const struct held_name kept = replaced_file_name(old);

    unlinkat(saving->folder, kept.text, 0);
    if (linkat(parent, name, saving->folder, kept.text, 0) == 0)
        return fd < 0 ? 0 : blob_hash_file(fd, old->content.size, &old->content.hash);
    AUTO_CLOSE int copy =
        fd < 0 ? fd : (int)host_result(openat(saving->folder, kept.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    saving->has_copied = true;
    int result = copy < 0 ? copy : blob_copy(fd, copy) ?: blob_hash_file(copy, old->content.size, &old->content.hash);
    if (result < 0)
        unlinkat(saving->folder, kept.text, 0);
    return result;
}

/* Whether the masked file and the one that lands give the old one back, so that no secret need be kept. */
static bool can_stay_masked(const struct change *change)
{
    const struct masking *masking = change->masking;
    const struct buffer *landed = landing_text(change);
    AUTO_BUFFER struct buffer real = { 0 }, restored = { 0 }, altered = { 0 };

    return masking && masking->syntax && masking->before.data && landed &&
           read_and_close(change_open_old(change), SECRET_TEXT_MAX, &real) == 0 &&
           secrets_restore(buffer_slice(&masking->before), buffer_slice(landed), masking->syntax, &restored,
                           &altered) == 0 &&
           slice_equals(buffer_slice(&restored), buffer_slice(&real));
}

static int keep_masked(struct saving *saving, const struct masking *masking, struct held_entry *old)
{
    const struct buffer *text = &masking->before;

    old->aside = masking->syntax;
    old->content = (struct held_blob){ 0, ++saving->last_number, text->size, blob_hash(text->data, text->size) };
    saving->has_copied = true;
    unlinkat(saving->folder, replaced_file_name(old).text, 0);
    AUTO_CLOSE int fd =
        openat(saving->folder, replaced_file_name(old).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : host_write_all(fd, text->data, text->size);
}

static const struct change *find_new_name(const struct change *change)
{
    for (const struct change *other = change->tied; other && other != change; other = other->tied)
        if (change_moves_file(other) && strcmp(other->held->source, change->held->key) == 0)
            return other;
    return NULL;
}

static int describe_old(struct saving *saving, const struct change *change, struct held_entry *old)
{
    const struct stat *host = &change->host;
    AUTO_BUFFER struct buffer text = { 0 };
    const char *name;

    if (!host->st_mode)
        return 0;
    old->kind = HELD_ADDED;
    old->node = (struct held_node){ 1,
                                    (uint64_t)host->st_size,
                                    host->st_rdev,
                                    timespec_to_ns(host->st_atim),
                                    timespec_to_ns(host->st_mtim),
                                    0,
                                    host->st_mode,
                                    host->st_uid,
                                    host->st_gid };
    if (S_ISLNK(host->st_mode)) {
        int result = change_read_old_link(change, &text);
        old->link_text = draft_keep_text(saving->rows, buffer_text(&text));
        return result;
    }
    AUTO_CLOSE int fd = S_ISREG(host->st_mode) || S_ISDIR(host->st_mode) ? change_open_old(change) : -1;
    keep_xattrs(saving, fd, old);
    if (!S_ISREG(host->st_mode))
        return 0;
    const struct change *moved = find_new_name(change);
    if (moved || change_keeps_content(change) || change->kind == CHANGE_TOUCHED) {
        old->source = (moved ?: change)->held->key;
        return 0;
    }
    if (can_stay_masked(change))
        return keep_masked(saving, change->masking, old);
    int parent = host_tree_parent(&change->area->host, change->held->path, &name);
    return parent < 0 ? parent : keep_content(saving, parent, name, fd, old);
}

static struct held_entry describe_new(const struct change *change)
{
    const struct buffer *text = landing_text(change);
    struct held_entry landed = *change->held;

    if (!change_mode(change))
        return held_nothing(landed.key);
    landed.kind = HELD_ADDED;
    landed.xattrs_size = landed.aside = 0;
    if (text)
        landed.content = (struct held_blob){ .size = text->size, .hash = blob_hash(text->data, text->size) };
    if (change->kind == CHANGE_TOUCHED)
        landed.source = landed.key;
    else if (!held_borrows(change->held))
        landed.source = NULL;
    return landed;
}

static int save_change(struct saving *saving, const struct change *change)
{
    struct draft_item *item = draft_find(saving->rows, change->held->key);
    struct held_entry old = held_nothing(change->held->key), landed = describe_new(change);

    /* An apply that was killed has the older file, unless the user has written since. */
    if (!item || item->entry.kind == HELD_UNCHANGED ||
        (change->host.st_mode && !replaced_host_has(change->area, old.path, &change->host, item->seen))) {
        int result = describe_old(saving, change, &old);
        if (result < 0)
            return result;
        if (item && item->entry.content.number)
            unlinkat(saving->folder, replaced_file_name(&item->entry).text, 0);
        item = draft_put(saving->rows, &old);
    }
    if (item)
        item->seen = draft_keep(saving->rows, &landed, sizeof landed);
    return saving->rows->failed ? -ENOMEM : 0;
}

/* Landing makes it writable for a moment. */
static void save_closed_folder(struct saving *saving, const struct change *folder)
{
    struct held_entry old = held_nothing(folder->held->key);

    if (!S_ISDIR(folder->host.st_mode) || (folder->host.st_mode & S_IRWXU) == S_IRWXU ||
        draft_find(saving->rows, old.key))
        return;
    old.kind = HELD_UNCHANGED;
    old.node = (struct held_node){ .id = 1, .mode = folder->host.st_mode };
    struct draft_item *item = draft_put(saving->rows, &old);
    if (item)
        item->seen = draft_keep(saving->rows, &old, sizeof old);
}

int replaced_save(const struct change_set *set, int folder, const struct change **failed)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    struct saving saving = { folder, &rows };
    int result = replaced_read_rows(folder, &rows);

    if (result < 0 && result != -ENOENT && result != -EBADMSG)
        return result;
    for (size_t index = 0; index < rows.count; index++)
        saving.last_number = MAX(saving.last_number, rows.items[index]->entry.content.number);
    for_each_change(change, set) {
        if (change_lands_as_file(change) && (result = save_change(&saving, change)) < 0) {
            *failed = change;
            return result;
        }
        if (change_lands_as_file(change) && change->parent)
            save_closed_folder(&saving, change->parent);
    }
    return saving.has_copied && syncfs(folder) < 0 ? -errno : write_rows(folder, &rows);
}

void replaced_trim(struct change_set *set, int folder)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    struct stat host;

    if (replaced_read_rows(folder, &rows) < 0)
        return;
    for_each_change(change, set) {
        struct draft_item *item = change->is_selected ? NULL : draft_find(&rows, change->held->key);

        if (item && host_tree_status(&change->area->host, change->held->path, &host) == 0 &&
            (host.st_mode || !item->entry.kind))
            item->is_idle = !replaced_host_has(change->area, change->held->path, &host, item->seen);
    }
    for (size_t index = write_rows(folder, &rows) < 0 ? rows.count : 0; index < rows.count; index++)
        if (rows.items[index]->is_idle && rows.items[index]->entry.content.number)
            unlinkat(folder, replaced_file_name(&rows.items[index]->entry).text, 0);
}
