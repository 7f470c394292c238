#include "review/history/drift.h"

#include <fcntl.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "review/risk/risk.h"
#include "review/ties.h"

/*
 * To find names that both sides have added to a folder, its held entries are looked for on the host. Past this many,
 * and one more for each so many bytes of the host's folder, it is quicker to list that.
 */
#define LEAST_LOOKUPS 8
#define FOLDER_BYTES_PER_LOOKUP 256

struct search {
    struct held_draft *draft;
    const struct area *area;
    int root, last_fd;
    struct buffer last_folder;
    struct strings folders; /* the keys of folders that both sides have, to be searched for such names */
    struct buffer sizes;    /* an off_t for each */
    bool has_lost_file;
};

/* Keys come in order, so the folder is opened once a second name is sought in it. Returns the path from `*from`. */
static const char *shorten(struct search *search, const char *path, int *from)
{
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) : 0;

    *from = search->root;
    if (!slash)
        return *path ? path : ".";
    if (length != search->last_folder.size || memcmp(path, buffer_text(&search->last_folder), length) != 0) {
        close_variable(&search->last_fd);
        buffer_truncate(&search->last_folder, 0);
        buffer_append(&search->last_folder, path, length);
        return path;
    }
    if (search->last_fd < 0)
        search->last_fd = openat(search->root, buffer_text(&search->last_folder), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (search->last_fd < 0)
        return path;
    *from = search->last_fd;
    return slash + 1;
}

/* This only chooses what to examine, so it may follow a link on the way. */
static struct stat look(struct search *search, const char *path)
{
    struct stat status;
    int from;
    const char *name = shorten(search, path, &from);

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        status = (struct stat){ 0 };
    return status;
}

static void queue_folder(struct search *search, const char *key, const struct stat *host)
{
    strings_add(&search->folders, key);
    buffer_append(&search->sizes, &host->st_size, sizeof host->st_size);
}

static void fetch_git_directory(struct search *search, const char *key)
{
    struct held_cursor cursor;
    struct held_entry entry;

    for (held_cursor_begin(&cursor, search->draft->view, key, HELD_DESCENDANTS); held_cursor_next(&cursor, &entry);) {
        draft_fetch(search->draft, entry.key);
        if (strcmp(strrchr(entry.key, '/'), "/objects") == 0 && !strstr(entry.key + strlen(key), "/refs/"))
            held_cursor_pass(&cursor, entry.key);
    }
}

static void meet_folder(struct search *search, const struct held_entry *entry, const struct stat *host)
{
    const char *git_path = search->area->which == HELD_AREA_GIT ? entry->path : find_git_path(entry->path);

    if (!git_path && *entry->path && entry->kind != HELD_UNCHANGED && !S_ISDIR(entry->base.mode))
        draft_fetch(search->draft, entry->key);
    if (git_path && !*git_path)
        fetch_git_directory(search, entry->key);
    if (!git_path)
        queue_folder(search, entry->key, host);
}

static void fetch_moved(struct search *search, const struct held_entry *entry)
{
    draft_fetch(search->draft, entry->key);
    if (held_is_folder(entry))
        draft_fetch_beneath(search->draft, entry->key);
    else
        ties_fetch_companions(search->draft, entry->key);
}

/* Nothing else watches the file that it was moved from, once the change there has been applied or discarded. */
static void check_lone_borrower(struct search *search, const struct held_entry *entry)
{
    const struct held_entry source = held_view_find(search->draft->view, entry->source);

    if (!held_has_base(&source) && !S_ISREG(look(search, source.path).st_mode))
        draft_fetch(search->draft, entry->key);
}

static void check_anchor(struct search *search, const struct held_entry *entry)
{
    if (held_borrows(entry) && strcmp(entry->source, entry->key) != 0)
        check_lone_borrower(search, entry);
    if (!held_has_base(entry) && entry->kind != HELD_UNCHANGED)
        return;
    const struct stat host = look(search, entry->path);
    if (held_is_folder(entry) && S_ISDIR(host.st_mode)) {
        meet_folder(search, entry, &host);
    } else if (entry->kind == HELD_UNCHANGED && !host.st_mode) {
        draft_fetch(search->draft, entry->key);
    } else if (entry->kind == HELD_UNCHANGED || !held_version_matches(&entry->base, &host)) {
        search->has_lost_file = true;
        fetch_moved(search, entry);
    }
}

/* A moved file has its content from a path that has just been found to differ. */
static void check_borrower(struct search *search, const struct held_entry *entry)
{
    if (held_borrows(entry) && draft_find(search->draft, entry->source))
        draft_fetch(search->draft, entry->key);
}

static bool is_topmost(struct held_view *view, const struct table *table, const char *key)
{
    struct table_row row;

    for (struct table *newer = view->tables; newer < table; newer++)
        if (table_find(newer, key, &row))
            return false;
    return true;
}

static void for_each_anchor(struct search *search, void (*check)(struct search *search, const struct held_entry *entry))
{
    struct held_view *view = search->draft->view;
    struct held_entry entry;
    struct table_row row;

    for (struct table *table = view->tables; table < view->tables + view->count; table++) {
        for (uint32_t position = 0; table_read_anchored(table, &position, &row); position++) {
            if (row.key[0] != search->area->which || !is_topmost(view, table, row.key))
                continue;
            table_decode(table, row, &entry, NULL);
            check(search, &entry);
        }
    }
}

static void check_added(struct search *search, const struct held_entry *entry)
{
    const struct stat host = entry->kind == HELD_ADDED ? look(search, entry->path) : (struct stat){ 0 };

    if (S_ISDIR(host.st_mode) && held_is_folder(entry))
        meet_folder(search, entry, &host);
    else if (host.st_mode)
        fetch_moved(search, entry);
}

static void check_listing(struct search *search, const char *key)
{
    int fd = openat(search->root, key[1] ? key + 2 : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    AUTO_BUFFER struct buffer child = { 0 };

    if (!listing)
        close_variable(&fd);
    buffer_format(&child, "%s/", key);
    for (const struct dirent *name; !child.failed && (name = listing_next(listing));) {
        buffer_truncate(&child, strlen(key) + 1);
        buffer_append_text(&child, name->d_name);
        const struct held_entry entry = held_view_find(search->draft->view, child.data);
        check_added(search, &entry);
    }
    search->draft->failed |= child.failed;
}

static void check_folder(struct search *search, const char *key, off_t size)
{
    size_t most = LEAST_LOOKUPS + (size_t)size / FOLDER_BYTES_PER_LOOKUP, count = 0;
    struct held_cursor cursor;
    struct held_entry entry;

    for (held_cursor_begin(&cursor, search->draft->view, key, HELD_CHILDREN); held_cursor_next(&cursor, &entry);) {
        count += entry.kind == HELD_ADDED;
        if (count > most) {
            check_listing(search, key);
            return;
        }
    }
    for (held_cursor_begin(&cursor, search->draft->view, key, HELD_CHILDREN);
         count && held_cursor_next(&cursor, &entry);)
        check_added(search, &entry);
}

static void search_area(struct search *search)
{
    const char top[] = { search->area->which, '\0' };
    const struct held_entry root = held_view_find(search->draft->view, top);

    if (root.kind == HELD_NOTHING || (search->root = open(search->area->root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return;
    if (root.kind != HELD_UNCHANGED) {
        const struct stat host = look(search, "");
        meet_folder(search, &root, &host);
    }
    for_each_anchor(search, check_anchor);
    if (search->has_lost_file)
        for_each_anchor(search, check_borrower);
    for (size_t index = 0; !search->folders.failed && !search->sizes.failed && index < search->folders.count; index++)
        check_folder(search, search->folders.items[index], ((const off_t *)search->sizes.data)[index]);
}

int drift_find(struct change_set *set)
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        struct search search = { &set->draft, area, -1, -1 };

        if (area->root && set->holdings->shown_areas >> (area->which - HELD_AREA_FIRST_VOLUME) & 1)
            search_area(&search);
        set->draft.failed |= search.folders.failed || search.sizes.failed;
        strings_free(&search.folders);
        buffer_free(&search.sizes);
        buffer_free(&search.last_folder);
        close_variable(&search.last_fd);
        close_variable(&search.root);
    }
    return set->draft.failed ? -ENOMEM : 0;
}
