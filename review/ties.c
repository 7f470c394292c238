#include "review/ties.h"

#include <fcntl.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"

/* A file whose name ends in `ending` belongs with the one whose name ends in `main` instead. */
static const struct companion {
    const char *ending, *main;
    bool has_data; /* the main file is incomplete without it */
} companions[] = {
    { "-wal", "", true },       { "-journal", "", true }, { "-shm", "" }, /* SQLite */
    { ".wal", "", true },                                                 /* DuckDB */
    { "lock.mdb", "data.mdb" }, { ".mdb-lock", ".mdb" },                  /* LMDB */
};

struct removed_content {
    struct hash_node by_hash;
    struct change *change;
};

/* Puts the path with one ending in place of another into `result`. False if it lacks that ending. */
static bool swap_ending(const char *path, const char *from, const char *to, struct buffer *result)
{
    size_t length = strlen(path), ending = strlen(from);

    if (length < ending || strcmp(path + length - ending, from) != 0)
        return false;
    buffer_truncate(result, 0);
    buffer_append(result, path, length - ending);
    buffer_append_text(result, to);
    return !result->failed && result->size && result->data[result->size - 1] != '/';
}

static const char *find_main(const char *path, struct buffer *main)
{
    for (const struct companion *kind = companions; kind < companions + ARRAY_SIZE(companions); kind++)
        if (swap_ending(path, kind->ending, kind->main, main))
            return main->data;
    return NULL;
}

void ties_fetch_companions(struct held_draft *draft, const char *key)
{
    AUTO_BUFFER struct buffer found = { 0 }, other = { 0 };
    const char *main = find_main(key, &found) ?: key;

    if (held_view_find(draft->view, main).kind != HELD_NOTHING)
        draft_fetch(draft, main);
    for (const struct companion *kind = companions; kind < companions + ARRAY_SIZE(companions); kind++)
        if (swap_ending(main, kind->main, kind->ending, &other) &&
            held_view_find(draft->view, other.data).kind != HELD_NOTHING)
            draft_fetch(draft, other.data);
}

static void tie(struct change *left, struct change *right)
{
    if (!right || left == right || left->git_path || right->git_path)
        return;
    /* Joining a ring to itself would split it. The shorter walk ends the search, so a long chain stays cheap. */
    for (const struct change *one = left->tied, *other = right->tied; one && other && one != left && other != right;
         one = one->tied, other = other->tied)
        if (one == right || other == left)
            return;
    struct change *after_left = left->tied ?: left;
    left->tied = right->tied ?: right;
    right->tied = after_left;
}

static void tie_to_source(struct change *change)
{
    const struct held_entry *held = change->held;
    struct change *source = area_find_change(change->area, held_nothing(held->source).path);

    if (!source || source == change || !change_is_real(source))
        return;
    /* What the host has written to the file since moves with it. */
    if (held_borrows(held) && !change->lacks_source && source->kind == CHANGE_DELETED && !source->is_unreachable) {
        source->conflict = NULL;
        source->host_has_moved = false;
    }
    /* An `apply` that was killed may have landed only this half. */
    if (change_is_real(change) || (change->kind == CHANGE_NONE && !source->conflict))
        tie(change, source);
}

/* A copy and a removal are a move too, as `mv` makes between two filesystems. */
static int tie_equal_content(struct change_set *set)
{
    struct hash_table removed = { 0 };
    int result = 0;

    for_each_change(change, set) {
        const struct held_blob *original = &change->held->original;
        if (change->kind != CHANGE_DELETED || change->tied || !original->hash || !original->size || result < 0)
            continue;
        struct removed_content *content = NEW(struct removed_content);
        result = content ? 0 : -ENOMEM;
        if (content) {
            content->change = change;
            hash_insert(&removed, &content->by_hash, original->hash);
        }
    }
    for_each_change(change, set) {
        struct removed_content *content =
            change_is_real(change) && held_is_file(change->held) && !change->is_ignored && !change->tied
                ? hash_next_match(&removed, NULL, change->held->content.hash, offsetof(struct removed_content, by_hash))
                : NULL;
        if (content) {
            tie(change, content->change);
            hash_remove(&removed, &content->by_hash);
            mem_free(content);
        }
    }
    hash_free_all(&removed, offsetof(struct removed_content, by_hash));
    return result;
}

/* Such a program would go on with the old file, and all that it wrote from then on would be lost. */
static bool is_locked_on_host(const struct change *change)
{
    AUTO_CLOSE int fd = change_open_old(change);
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Of a file that is no text, so that most changes cost nothing here. */
static bool host_has_other_log(const struct change *change, struct buffer *path)
{
    struct stat status;

    for (const struct companion *kind = companions; kind < companions + ARRAY_SIZE(companions); kind++)
        if (kind->has_data && swap_ending(change->held->path, kind->main, kind->ending, path) &&
            area_look(change->area, path->data).kind == HELD_NOTHING &&
            host_tree_status(&change->area->host, path->data, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_size)
            return true;
    return false;
}

static void check_database(struct change *change, struct buffer *path)
{
    if (change->conflict || change->git_path || !S_ISREG(change->host.st_mode) || change_keeps_content(change))
        return;
    if (change->kind == CHANGE_MODIFIED && !change->held->original.number && host_has_other_log(change, path)) {
        change->conflict = "the host has written to that database's log since";
        change->host_has_moved = true;
    } else if (change->area->set->purpose == SET_FOR_REVIEW && is_locked_on_host(change)) {
        change->conflict = "a program on the host has it open and locked";
    }
}

/* A folder that is to give way to a file cannot, while it has something that the guest did not delete. */
static void check_way(struct change *folder, struct buffer *path)
{
    struct change *file = folder;

    while (file && file->kind == CHANGE_DELETED)
        file = file->parent;
    if (!S_ISDIR(folder->host.st_mode) || !file || !change_is_real(file) || S_ISDIR(change_mode(file)) ||
        file->is_unreachable || folder->area->set->purpose != SET_FOR_REVIEW)
        return;
    int fd = change_open_old(folder);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_variable(&fd);
    for (const struct dirent *entry; !file->is_unreachable && (entry = listing_next(listing));) {
        buffer_truncate(path, 0);
        buffer_format(path, "%s/%s", folder->held->path, entry->d_name);
        if (path->failed || area_find_change(folder->area, path->data))
            continue;
        file->conflict = "the host's folder there has files that the sandbox did not see; move them away first";
        file->is_unreachable = true;
    }
}

int ties_find(struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 };

    for_each_change(change, set) {
        change->is_folded = change->is_ignored;
        if (change->held->source)
            tie_to_source(change);
    }
    for_each_change(change, set) {
        if (!change_is_real(change))
            continue;
        check_way(change, &path);
        check_database(change, &path);
        struct change *main = find_main(change->held->path, &path) ? area_find_change(change->area, path.data) : NULL;
        if (main && change_is_real(main))
            tie(change, main);
    }
    int result = tie_equal_content(set);
    /* An ignored file that must land with another must be seen with it. */
    for_each_change(change, set)
        if (!change->is_ignored && change->tied && change->tied->is_folded)
            for (struct change *other = change->tied; other->is_folded; other = other->tied)
                other->is_folded = false;
    return path.failed ? -ENOMEM : result;
}
