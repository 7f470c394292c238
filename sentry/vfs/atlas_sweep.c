/* Publishing whole folders, and those beneath them, ahead of a guest that is working through a tree. */
#include "base/clock.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas_record.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/state.h"

/* About so many entries can be published for the cost of one trap. A small folder is worth a guess. */
#define ENTRIES_PER_LOOK_UP 12
#define ENTRIES_OF_A_SMALL_FOLDER 96
#define MOST_ENTRIES_AT_ONCE 8192
#define MOST_ENTRIES_AHEAD 256

/* When its listing expires, if that is at hand; or 0. */
static int64_t listing_expiry(const struct atlas_record *folder)
{
    int64_t until =
        atlas_is_openable(folder) ? atlas_time(folder->atlas, inode_vouch(folder->inode, VOUCH_LISTING)) : 0;

    return atlas_is_ahead(folder->atlas, until) ? until : 0;
}

static bool list(struct atlas_record *folder, struct listing *listing)
{
    if (!listing_expiry(folder) || directory_list(NULL, &folder->path, listing) < 0 || !listing_expiry(folder))
        return false;
    record_publish_listing(folder, listing, listing_expiry(folder));
    return true;
}

void record_publish_names(struct atlas_record *folder)
{
    struct listing listing = { 0 };

    if (!atlas_has_content(folder))
        list(folder, &listing);
    buffer_free(&listing.records);
}

/* Gives the name an entry even if nothing can be said of it, so that it is not taken to be missing. */
static bool publish_listed(struct task *task, struct atlas_record *folder, const char *name)
{
    AUTO_PATH struct path child = { 0 };
    AUTO_DENTRY struct dentry *dentry = NULL;

    if (atlas_is_ahead(folder->atlas, atlas_time(folder->atlas, inode_vouch(folder->inode, name))) &&
        dentry_lookup(NULL, folder->path.dentry, name, &dentry) == 0 && dentry->inode && folder->entry) {
        child = path_get(&(struct path){ folder->path.mount, dentry });
        path_enter_mounts(&child);
    }
    struct atlas_record *record = child.mount ? record_of_child(folder, name, &child) : NULL;
    if (!record)
        return folder->entry && atlas_enter(folder->atlas, folder->entry, name);
    list_move_to_end(&folder->children, &record->sibling);
    record_describe(task, record);
    return folder->entry != NULL;
}

static void declare_complete(struct task *task, struct atlas_record *folder)
{
    int64_t until = atlas_time(folder->atlas, inode_vouch(folder->inode, VOUCH_ABSENCES));

    if (!atlas_is_ahead(folder->atlas, until) || !record_has_quiet_absences(task, folder))
        return;
    struct atlas_facts *facts = facts_begin(folder->entry);
    facts->flags |= ATLAS_COMPLETE;
    facts->complete_until = until;
    facts_end(folder->entry);
}

/* Returns how many entries it has, or 0 if it was not done. */
static size_t publish_whole(struct task *task, struct atlas_record *folder)
{
    struct listing listing = { 0 };
    bool is_whole = (folder->entry->facts.flags & ATLAS_SEARCHABLE) && list(folder, &listing) &&
                    listing.count <= MOST_ENTRIES_AT_ONCE;

    folder->look_ups = 0;
    folder->swept_until = listing_expiry(folder);
    is_whole = is_whole && atlas_make_room(folder->atlas, folder->entry, listing.count);
    for (size_t offset = 0; is_whole && offset < listing.records.size;) {
        const struct directory_record *record = (const void *)(listing.records.data + offset);
        offset += record->length;
        is_whole = record->next_position <= DIRECTORY_DOTS || publish_listed(task, folder, record->name);
    }
    if (is_whole)
        declare_complete(task, folder);
    buffer_free(&listing.records);
    return is_whole ? listing.count : 0;
}

static bool has_new_listing(const struct atlas_record *folder)
{
    int64_t until = listing_expiry(folder);

    return until && until != folder->swept_until;
}

void record_publish_whole(struct task *task, struct atlas_record *folder)
{
    if (has_new_listing(folder))
        publish_whole(task, folder);
}

/* The next record, depth first, that lies beneath `top`. */
static struct atlas_record *next_beneath(struct atlas_record *record, const struct atlas_record *top)
{
    struct atlas_record *next = list_first(&record->children, struct atlas_record, sibling);

    for (; !next && record != top; record = record->parent)
        next = list_next(&record->parent->children, record, struct atlas_record, sibling);
    return next;
}

static void sweep_beneath(struct task *task, struct atlas_record *top)
{
    struct atlas *atlas = top->atlas;
    struct atlas_record *record = top;

    atlas->sweep_ahead = MIN(2 * atlas->sweep_ahead + ENTRIES_PER_LOOK_UP, MOST_ENTRIES_AHEAD);
    for (size_t steps = 0;
         steps < atlas->sweep_ahead && record->entry && top->entry && (record = next_beneath(record, top)); steps++) {
        if (inode_is_directory(record->inode) && has_new_listing(record))
            publish_whole(task, record);
    }
}

void atlas_publish_ahead(struct task *task)
{
    struct atlas_record *folder = TAKE(task->teaches->last_folder);

    if (!folder || !listing_expiry(folder))
        return;
    if (!folder->entry->facts.listed_count)
        record_publish_names(folder);
    uint64_t count = folder->entry ? folder->entry->facts.listed_count : 0;
    bool is_new = count && has_new_listing(folder);
    /* A tree of the host's that may change has been listed only if it is being swept. */
    bool is_live = is_new && listing_expiry(folder) != NO_DEADLINE;
    bool is_in_sweep = is_new && folder->parent && folder->parent->swept_until && (is_live || folder->was_opened);
    if (!count || (++folder->look_ups * (uint64_t)ENTRIES_PER_LOOK_UP < count && !is_in_sweep && !is_live &&
                   !(is_new && count <= ENTRIES_OF_A_SMALL_FOLDER)))
        return;
    if (publish_whole(task, folder) && is_in_sweep)
        sweep_beneath(task, folder);
}
