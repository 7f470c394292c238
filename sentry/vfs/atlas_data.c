/*
 * Letting guests open files and folders by themselves, and publishing what is in them. The sentry keeps each such file
 * open, so that replaying a guest's open cannot fail, or find another file.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas_record.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/vfs.h"

/* A larger file is lent instead. The ring for what is read once is small, so that its pages stay in the caches. */
#define MOST_DATA_BYTES (128 * KIB)
#define PASSING_BYTES MIB
#define MOST_PASSING 128
#define MOST_LASTING 512
#define DESCRIPTORS_PER_KEPT_FILE 16
#define MOST_FILES_AHEAD 32
/* Of content that the host may change. An open file shows such an edit at once, so this is far less than for a name. */
#define LIVE_CONTENT_LIFETIME (10 * NS_PER_MS)

void rings_init(struct atlas *atlas)
{
    size_t share = atlas->kernel->descriptor_limit / DESCRIPTORS_PER_KEPT_FILE;
    uint32_t start = ATLAS_TREE_BYTES, middle = start + PASSING_BYTES;

    atlas->passing = (struct ring_space){ start, middle, start, .most = MIN(MOST_PASSING, share / 2) };
    atlas->lasting = (struct ring_space){ middle, ATLAS_BYTES, middle, .most = MIN(MOST_LASTING, share / 2) };
}

void ring_leave(struct atlas_record *record)
{
    if (!record->ring)
        return;
    TAKE(record->ring)->count -= record->kept != NULL;
    list_remove(&record->in_ring);
}

static bool is_retired(const struct atlas_record *record)
{
    return !record->ring && list_is_linked(&record->in_ring);
}

static void evict_oldest(struct ring_space *ring)
{
    struct atlas_record *oldest = list_first(&ring->records, struct atlas_record, in_ring);

    record_deny(oldest, oldest->kept ? ATLAS_OPENABLE : ATLAS_HAS_DATA);
}

static bool oldest_starts_within(const struct ring_space *ring, uint32_t start, uint32_t end)
{
    const struct atlas_record *oldest = list_first(&ring->records, struct atlas_record, in_ring);

    return oldest && oldest->data_start >= start && oldest->data_start < end;
}

static char *ring_enter(struct ring_space *ring, struct atlas_record *record, size_t size)
{
    size = ALIGN_UP(MAX(size, 1), 64);
    ring_leave(record);
    while (record->kept && ring->count > 0 && ring->count >= ring->most)
        evict_oldest(ring);
    if (ring->next + size > ring->end) {
        while (oldest_starts_within(ring, ring->next, ring->end))
            evict_oldest(ring);
        ring->next = ring->start;
        ring->lap++;
    }
    while (oldest_starts_within(ring, ring->next, ring->next + size))
        evict_oldest(ring);
    record->ring = ring;
    record->data_start = ring->next;
    ring->next += size;
    ring->count += record->kept != NULL;
    list_append(&ring->records, &record->in_ring);
    return atlas_at(record->atlas->header, record->data_start);
}

bool atlas_has_content(const struct atlas_record *record)
{
    const struct atlas_facts *facts = &record->entry->facts;

    return (facts->flags & ATLAS_HAS_DATA) && atlas_is_ahead(record->atlas, facts->data_until);
}

bool atlas_is_openable(const struct atlas_record *record)
{
    return record->entry && (record->entry->facts.flags & ATLAS_OPENABLE);
}

static void announce_data(struct atlas_record *record, unsigned flags, size_t size, int64_t until)
{
    struct atlas_facts *facts = facts_begin(record->entry);

    facts->flags |= flags;
    facts->data = record->data_start;
    facts->data_size = size;
    facts->data_until = until;
    facts_end(record->entry);
}

void record_publish_listing(struct atlas_record *folder, const struct listing *listing, int64_t until)
{
    size_t size = listing->records.size;

    folder->entry->facts.listed_count = listing->count;
    if (size > MOST_DATA_BYTES || atlas_has_content(folder))
        return;
    record_deny(folder, ATLAS_HAS_DATA);
    memcpy(ring_enter(&folder->atlas->lasting, folder, size), listing->records.data, size);
    folder->listing.count = listing->count;
    folder->listing.size = size;
    folder->listing.ring = folder->ring;
    folder->listing.lap = folder->ring->lap;
    announce_data(folder, ATLAS_HAS_DATA, size, until);
}

static bool keep_open(struct atlas_record *record)
{
    struct inode *inode = record->inode;
    AUTO_FILE struct file *file = NULL;

    if (record->kept)
        return record->kept->ops->is_at_rest(record->kept);
    if (!inode->ops->open || inode->ops->open(NULL, inode, O_RDONLY | OPEN_LARGE_FILE, &file) < 0 || !record->entry ||
        !(record->entry->facts.flags & ATLAS_DESCRIBED) || !file->ops->is_at_rest || !file->ops->is_at_rest(file))
        return false;
    record->kept = TAKE(file);
    return true;
}

/* Returns the bytes that it took. */
static size_t publish_content(struct atlas_record *record)
{
    struct atlas *atlas = record->atlas;
    const struct atlas_facts *facts = &record->entry->facts;
    struct guest_io io;

    if (!(facts->flags & ATLAS_DESCRIBED) || !atlas_is_ahead(atlas, facts->until) || !(facts->access & R_OK) ||
        record->inode->maker || record->inode->is_decoy || is_retired(record) || !keep_open(record))
        return 0;
    bool fits = facts->attributes.size <= (int64_t)MOST_DATA_BYTES && !(facts->flags & ATLAS_VOLATILE);
    bool is_lasting = facts->until == NO_DEADLINE;
    size_t size = fits ? facts->attributes.size : 0;
    if (atlas_has_content(record) || (!fits && record->ring))
        return 0;
    record_deny(record, ATLAS_HAS_DATA);
    /* One byte more shows whether the host has made it longer. */
    guest_io_init_local(
        &io, ring_enter(record->was_opened && is_lasting ? &atlas->lasting : &atlas->passing, record, size + 1),
        size + 1);
    bool has_data = fits && record->kept->ops->read(NULL, record->kept, &io, 0) == (long)size;
    announce_data(record, ATLAS_OPENABLE | (has_data ? ATLAS_HAS_DATA : 0), size,
                  is_lasting ? NO_DEADLINE : atlas->header->now + LIVE_CONTENT_LIFETIME);
    return size;
}

static void note_open(struct atlas_record *record)
{
    if (!record->was_opened && record->parent && record->kept)
        record->parent->opened_children++;
    record->was_opened = true;
}

static struct atlas_record *next_regular(struct atlas_record *folder, struct list *link, bool backwards)
{
    while ((link = backwards ? link->previous : link->next) != &folder->children) {
        struct atlas_record *sibling = container_of(link, struct atlas_record, sibling);
        if (inode_is_regular(sibling->inode))
            return sibling;
    }
    return NULL;
}

/* Whether the guest seems to be reading all of its folder, in the listing's order or in another. */
static bool is_part_of_a_sweep(struct atlas_record *record)
{
    struct atlas_record *folder = record->parent;
    const struct atlas_record *before = next_regular(folder, &record->sibling, true);

    uint32_t count = folder->entry->facts.listed_count;

    return count && (before ? before->was_opened || folder->opened_children * 4 >= count : folder->was_opened);
}

static void read_ahead(struct task *task, struct atlas_record *record)
{
    struct atlas *atlas = record->atlas;
    struct atlas_record *folder = record->parent;

    if (!folder || record->was_opened)

        return;
    if (atlas->read_ahead > 0)
        record_publish_whole(task, folder);
    atlas->read_ahead =
        record->entry && is_part_of_a_sweep(record) ? MIN(2 * atlas->read_ahead + 1, MOST_FILES_AHEAD) : 0;
    for (size_t count = 1, bytes = 0;
         count < MIN(atlas->read_ahead, atlas->passing.most / 2) && bytes < PASSING_BYTES / 3; count++) {
        if (!record->entry || !(record = next_regular(folder, &record->sibling, false)))
            return;
        if (!record->was_opened)
            bytes += publish_content(record);
    }
}

struct atlas_record *atlas_publish_file(struct task *task, struct file *file, enum file_use use)
{
    struct atlas_record *record =
        file->path.mount ? atlas_publish(task, &file->path) : atlas_publish_nameless(task, file->inode);

    if (!record || record->inode != file->inode || use == USE_DESCRIBE || !file_is_readable(file))
        return record;
    if (inode_is_directory(file->inode)) {
        record_publish_names(record);
    } else if (inode_is_regular(file->inode) && file->ops->is_at_rest && file->ops->is_at_rest(file)) {
        publish_content(record);
        if (use == USE_OPEN && record->entry)
            read_ahead(task, record);
    }
    note_open(record);
    return record->entry ? record : NULL;
}

void atlas_set_lent(struct atlas_record *record, uint64_t token, int slot, unsigned flags)
{
    const struct atlas_facts *known = &record->entry->facts;

    if (known->token == token && known->slot == slot && (known->flags & flags) == flags)
        return;
    struct atlas_facts *facts = facts_begin(record->entry);
    facts->token = token;
    facts->slot = (uint8_t)slot;
    facts->flags |= flags;
    facts_end(record->entry);
}

int atlas_replay_open(struct task *task, struct atlas *atlas, uint64_t number, int flags, struct file **result)
{
    struct atlas_record *record = number < atlas->record_count ? atlas->records[number] : NULL;

    if (!record || !(record->kept || (record->was_openable && (is_retired(record) || atlas_is_openable(record)))))
        return -EINVAL;
    note_open(record);
    return vfs_open_again(task, &record->path, record->kept, flags & (O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW), result);
}

/* Positions in a folder mean something only in the very listing that the guest has read. */
int atlas_replay_list(struct atlas *atlas, uint64_t number, struct file *file)
{
    const struct atlas_record *record = number < atlas->record_count ? atlas->records[number] : NULL;
    const struct ring_space *ring =
        record && record->inode == file->inode && file->position == 0 ? record->listing.ring : NULL;

    if (!ring || ring->lap > record->listing.lap + (ring->next <= record->data_start))
        return directory_read_whole(file, NULL, 0, 0);
    return directory_read_whole(file, atlas_at(atlas->header, record->data_start), record->listing.size,
                                record->listing.count);
}
