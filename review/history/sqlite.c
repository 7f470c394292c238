/* A database's state is its file with the log's committed pages laid over it. The two sides' states are compared. */
#include "review/history/sqlite.h"

#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/history/amend.h"
#include "review/history/sqlite_wal.h"
#include "secrets/text/slice.h"

#define LOG_SUFFIX "-wal"
#define INDEX_SUFFIX "-shm"

struct side {
    int database, log;
    struct wal_reader start;
    size_t file_pages;
    size_t pages;     /* in its last committed state */
    off_t commit_end; /* in the log */
};

struct comparison {
    struct side guest, host;
    uint32_t page_size;
    off_t *in_log; /* for each of the guest's pages: where its log has it, or 0 */
    bool *differs;
    size_t differing;
    struct wal_frame frame;
    char page[SQLITE_PAGE_MAX];
    bool failed;
};

static bool open_side(struct comparison *comparison, struct side *side)
{
    struct stat status;

    if (sqlite_page_size(side->database) != comparison->page_size || fstat(side->database, &status) < 0 ||
        status.st_size % comparison->page_size || (side->log < 0 && side->log != -ENOENT) ||
        !wal_start(&side->start, side->log, comparison->page_size))
        return false;
    side->pages = side->file_pages = (size_t)status.st_size / comparison->page_size;
    for (struct wal_reader reader = side->start; wal_next(&reader, &comparison->frame);) {
        if (!comparison->frame.committed)
            continue;
        side->pages = comparison->frame.committed;
        side->commit_end = reader.offset;
    }
    return true;
}

/* A page beyond the end of a file is zeros. */
static void read_page(struct comparison *comparison, int file, off_t offset, void *page)
{
    ssize_t size = pread(file, page, comparison->page_size, offset);

    comparison->failed |= size < 0;
    memset((char *)page + MAX(size, 0), 0, comparison->page_size - MAX(size, 0));
}

/* Takes the frame's content as the host's page of this index. */
static void compare_page(struct comparison *comparison, size_t index)
{
    off_t in_log = comparison->in_log[index];

    read_page(comparison, in_log ? comparison->guest.log : comparison->guest.database,
              in_log ?: (off_t)index * comparison->page_size, comparison->page);
    comparison->differing -= comparison->differs[index];
    comparison->differs[index] = memcmp(comparison->page, comparison->frame.content, comparison->page_size) != 0;
    comparison->differing += comparison->differs[index];
}

/* If the host has gone on committing since the guest looked, any of the states that its log has been through will do.
 */
static bool replay_host(struct comparison *comparison, bool is_database_held, bool has_host_gone_on)
{
    const struct side *guest = &comparison->guest, *host = &comparison->host;
    struct wal_frame *frame = &comparison->frame;

    for (struct wal_reader reader = guest->start; reader.offset < guest->commit_end && wal_next(&reader, frame);)
        if (frame->page <= guest->pages)
            comparison->in_log[frame->page - 1] = frame->offset;
    for (size_t index = 0; index < guest->pages; index++) {
        if (!is_database_held && !comparison->in_log[index])
            continue;
        read_page(comparison, host->database, (off_t)index * comparison->page_size, frame->content);
        compare_page(comparison, index);
    }
    if (has_host_gone_on && host->file_pages == guest->pages && comparison->differing == 0)
        return true;
    for (struct wal_reader reader = host->start; reader.offset < host->commit_end;) {
        if (!wal_next(&reader, frame))
            return false;
        if (frame->page <= guest->pages)
            compare_page(comparison, frame->page - 1);
        if (has_host_gone_on && frame->committed == guest->pages && comparison->differing == 0)
            return true;
    }
    return host->pages == guest->pages && comparison->differing == 0;
}

static bool have_same_pages(struct comparison *comparison, bool is_database_held, bool has_host_gone_on)
{
    struct side *guest = &comparison->guest, *host = &comparison->host;

    comparison->page_size = sqlite_page_size(host->database);
    if (!comparison->page_size || !open_side(comparison, host) || !open_side(comparison, guest) ||
        guest->pages > host->pages)
        return false;
    AUTO_FREE off_t *in_log = comparison->in_log = mem_alloc_array(guest->pages + 1, sizeof(*in_log));
    AUTO_FREE bool *differs = comparison->differs = mem_alloc_array(guest->pages + 1, sizeof(*differs));
    return in_log && differs && replay_host(comparison, is_database_held, has_host_gone_on) && !comparison->failed;
}

static bool is_held(const struct area *area, const char *path)
{
    return area_look(area, path).kind != HELD_NOTHING;
}

/* A change of mode or of attributes is no less a change. */
static bool has_only_other_content(const struct held_entry *held)
{
    return held->kind == HELD_MODIFIED && held->node.mode == held->base.mode && !held->xattrs_size &&
           (!held->source || strcmp(held->source, held->key) == 0);
}

static bool was_only_read(struct area *area, const char *path, const char *log_path)
{
    const struct held_entry database = area_look(area, path), log = area_look(area, log_path);
    AUTO_CLOSE int host_database = host_tree_open_file(&area->host, path);
    bool is_database_held = database.kind != HELD_NOTHING;
    struct stat status;

    if (!sqlite_page_size(host_database) || (is_database_held && !has_only_other_content(&database)))
        return false;
    if (!is_database_held && log.kind == HELD_NOTHING)
        return true;
    AUTO_FREE struct comparison *comparison = NEW(struct comparison);
    AUTO_CLOSE int held_database = area_open_held(area, path), held_log = area_open_held(area, log_path);
    AUTO_CLOSE int host_log = host_tree_open_file(&area->host, log_path);
    if (!comparison)
        return false;
    bool has_host_gone_on = log.kind != HELD_NOTHING && host_log >= 0 && fstat(host_log, &status) == 0 &&
                            !held_version_matches(&log.base, &status);
    comparison->host = (struct side){ host_database, host_log };
    comparison->guest = (struct side){ is_database_held ? held_database : host_database,
                                       log.kind == HELD_NOTHING ? host_log : held_log };
    return have_same_pages(comparison, is_database_held, has_host_gone_on);
}

/* A guest has the database open still. Its files must stay together, and get their turn at a later seal. */
static bool is_in_use(const struct area *area, const char *path)
{
    const struct change *change = area_find_change(area, path);
    return change && container_of(change->held, struct draft_item, entry)->is_busy;
}

/* Gives the database's path if the change is to its log or its index. */
static bool find_database(const struct change *change, struct buffer *path)
{
    struct slice name = slice_of(change->held->path, strlen(change->held->path));

    if (change->held->kind == HELD_UNCHANGED || !S_ISREG(change_mode(change) ?: change->held->base.mode) ||
        (!slice_ends_with(name, LOG_SUFFIX) && !slice_ends_with(name, INDEX_SUFFIX)))
        return false;
    buffer_append(path, name.start, slice_size(name) - strlen(LOG_SUFFIX));
    return path->size && path->data[path->size - 1] != '/';
}

static int settle(const struct change *change, const char *path)
{
    AUTO_FREE char *log = mem_format("%s" LOG_SUFFIX, path), *index = mem_format("%s" INDEX_SUFFIX, path);
    const char *const paths[] = { path, log, index };
    struct area *area = change->area;

    if (!log || !index)
        return -ENOMEM;
    /* Where both have changed, the log's turn serves for the two. */
    if ((strcmp(change->held->path, index) == 0 && area_find_change(area, log)) || is_in_use(area, path) ||
        is_in_use(area, log) || is_in_use(area, index) || !was_only_read(area, path, log))
        return 0;
    for (size_t at = 0; at < ARRAY_SIZE(paths); at++) {
        int result = is_held(area, paths[at]) ? amend_drop(area, paths[at]) : 0;
        if (result < 0)
            return result;
    }
    return 0;
}

int sqlite_settle(struct change_set *set)
{
    for_each_change(change, set) {
        AUTO_BUFFER struct buffer path = { 0 };
        int result = find_database(change, &path) ? settle(change, path.data) : 0;
        if (result < 0 || path.failed)
            return result ?: -ENOMEM;
    }
    return 0;
}
