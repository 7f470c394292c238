/* The sentry's side of an atlas. Private to sentry/vfs/. */
#pragma once

#include "sentry/vfs/atlas.h"

#define NAMELESS_ENTRIES 64

/* One for each entry that is present. */
struct atlas_record {
    struct atlas *atlas;
    struct atlas_entry *entry; /* NULL once it has been withdrawn */
    uint32_t number;
    struct path path;    /* empty for a pipe */
    struct inode *inode; /* a reference */
    struct list of_inode;
    struct atlas_record *parent;
    struct list children, sibling; /* in the listing's order, once that has been published whole */
    struct list in_ring;           /* while it has data or keeps a file; or among the retired */
    struct ring_space *ring;
    struct file *kept; /* what an open by a guest is an open of */
    uint32_t data_start;
    struct {
        const struct ring_space *ring;
        uint64_t lap; /* it is whole until the next one gets as far as `data_start` */
        uint32_t size, count;
    } listing; /* the last that was published */

    uint32_t look_ups, opened_children; /* of a folder: the first since it was last published whole */
    int64_t swept_until;                /* when the listing expires that it was published whole from */
    uint8_t depth;
    bool was_opened, was_openable;
    enum {
        ABSENCES_UNKNOWN,
        ABSENCES_QUIET,
        ABSENCES_REPORTED,
    } absences;
};

/* A part of the data area, whose oldest content gives way to the newest. */
struct ring_space {
    uint32_t start, end, next;
    uint64_t lap;
    struct list records;
    size_t count, most; /* of the files that they keep */
};

struct atlas {
    struct kernel *kernel;
    struct list link;
    uint64_t id;
    const struct cred *cred;
    int fd;
    struct atlas_header *header; /* NULL until it is started */
    uint32_t used;
    bool is_full;
    uint32_t last_identity;
    int64_t skew; /* of its clock, which leaps ahead whenever all that is known of the host goes stale */
    int64_t stale_before;

    struct atlas_record **records; /* by number */
    uint32_t record_count, first_free;
    struct atlas_record *root, *last_folder;
    struct {
        struct atlas_entry *entry;
        struct atlas_record *record;
    } nameless[NAMELESS_ENTRIES];
    unsigned next_nameless;
    struct list retired;

    struct ring_space passing, lasting;
    unsigned sweep_ahead; /* how many entries beneath it the next folder of a sweep brings */
    unsigned read_ahead;  /* how many files the next open of a sweep brings */
};

/* Brackets a change of an entry's facts. */
static inline struct atlas_facts *facts_begin(struct atlas_entry *entry)
{
    atomic_store_explicit(&entry->sequence, entry->sequence + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    return &entry->facts;
}

static inline void facts_end(struct atlas_entry *entry)
{
    atomic_store_explicit(&entry->sequence, entry->sequence + 1, memory_order_release);
}

static inline uint32_t atlas_offset(const struct atlas *atlas, const void *inside)
{
    return (uint32_t)((const char *)inside - (const char *)atlas->header);
}

/* A time on CLOCK_MONOTONIC, as it is on the atlas's clock. */
static inline int64_t atlas_time(const struct atlas *atlas, int64_t time)
{
    return time == INT64_MAX || time == 0 ? time : time + atlas->skew;
}

static inline bool atlas_is_ahead(const struct atlas *atlas, int64_t time_on_its_clock)
{
    return time_on_its_clock > atlas->header->now;
}

/* atlas.c. Each of the first four fails once the atlas is full. */

void *atlas_allocate(struct atlas *atlas, size_t size);
/* The folder's entry of that name, which says nothing if it is new. `folder` is NULL for one that is in none. */
struct atlas_entry *atlas_enter(struct atlas *atlas, struct atlas_entry *folder, const char *name);
/* So that so many names take only one table. */
bool atlas_make_room(struct atlas *atlas, struct atlas_entry *folder, size_t count);
/* Makes an entry that says nothing stand for a file. `path` may be NULL. */
struct atlas_record *record_new(struct atlas *atlas, struct atlas_entry *entry, struct atlas_record *parent,
                                const struct path *path, struct inode *inode);
struct atlas_record *record_find(const struct atlas *atlas, const struct inode *inode, const struct path *path);
void record_withdraw(struct atlas_record *record);
/* Clears these flags. A file that can no longer be opened loses its data too, and what it keeps is retired. */
void record_deny(struct atlas_record *record, unsigned flags);

/* atlas_names.c */

/* Brings its facts up to date, if the filesystem can vouch for them. Returns whether they are. */
bool record_describe(struct task *task, struct atlas_record *record);
struct atlas_record *record_of_child(struct atlas_record *folder, const char *name, const struct path *path);
/* Whether the sentry need not see a look-up that finds nothing there. */
bool record_has_quiet_absences(struct task *task, struct atlas_record *folder);
struct atlas_record *atlas_publish_nameless(struct task *task, struct inode *inode);

/* atlas_sweep.c */

/* Publishes every entry of a folder, if its listing is at hand and is not the one that this was last done with. */
void record_publish_whole(struct task *task, struct atlas_record *folder);
/* Only the listing, if it is at hand. */
void record_publish_names(struct atlas_record *folder);

/* atlas_data.c */

void rings_init(struct atlas *atlas);
void ring_leave(struct atlas_record *record);
/* `until` is on the atlas's clock. */
void record_publish_listing(struct atlas_record *folder, const struct listing *listing, int64_t until);
