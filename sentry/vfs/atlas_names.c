/* Publishing names and attributes: those that a walk has met. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas_record.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/state.h"

#define MOST_DEPTH 64

/* Where the name of a place is: beneath whatever is mounted there. Borrowed. */
static struct path place_of_name(const struct path *path)
{
    struct path place = *path;

    while (place.dentry == place.mount->root && place.mount->mountpoint.mount)
        place = place.mount->mountpoint;
    return place;
}

/* Only times that the resident can turn back exactly. */
static bool pack_time(int64_t *packed, struct timespec time)
{
    *packed = time.tv_sec >= 0 && time.tv_sec < INT64_MAX / NS_PER_SECOND ? timespec_to_ns(time) : -1;
    return *packed >= 0;
}

static bool pack_attributes(struct atlas_attributes *packed, const struct attributes *from)
{
    *packed = (struct atlas_attributes){ from->dev,          from->ino,   from->rdev, from->blocks, from->size,
                                         .mode = from->mode, from->nlink, from->uid,  from->gid };
    return pack_time(&packed->atime, from->atime) && pack_time(&packed->mtime, from->mtime) &&
           pack_time(&packed->ctime, from->ctime) && pack_time(&packed->btime, from->btime);
}

static uint8_t granted_access(struct task *task, const struct path *path)
{
    uint8_t granted = 0;

    for (int access = X_OK; access <= R_OK; access *= 2)
        granted |= vfs_access_by_mode(task, path, access) == 0 ? access : 0;
    return granted;
}

static bool publish_link(struct atlas_record *record, struct atlas_facts *facts)
{
    struct inode *inode = record->inode;
    char text[PATH_MAX];

    if (facts->data)
        return true;
    long length = inode->ops->follow_link ? -1 : inode->ops->read_link(NULL, inode, text, sizeof text - 1);
    char *copy = length > 0 ? atlas_allocate(record->atlas, length + 1) : NULL;
    if (!copy)
        return false;
    facts->data = atlas_offset(record->atlas, memcpy(copy, text, length));
    facts->data_size = length;
    return true;
}

/* On the atlas's clock. */
static int64_t expiry_of(const struct atlas_record *record)
{
    int64_t until = inode_vouch(record->inode, VOUCH_ATTRIBUTES);
    struct path place = record->parent ? place_of_name(&record->path) : (struct path){ 0 };

    if (record->parent && place.mount == record->path.mount) {
        int64_t named_until = inode_vouch(record->parent->inode, place.dentry->name);
        until = MIN(until, named_until);
    }
    return atlas_time(record->atlas, until);
}

/* A walk that began in a folder has not looked its name up again. */
static void ask_again(struct atlas_record *record)
{
    AUTO_DENTRY struct dentry *found = NULL;

    if (record->parent && record->path.mount == record->parent->path.mount)
        dentry_lookup(NULL, record->parent->path.dentry, record->path.dentry->name, &found);
}

bool record_describe(struct task *task, struct atlas_record *record)
{
    struct inode *inode = record->inode;
    struct atlas *atlas = record->atlas;
    bool has_expired = !atlas_is_ahead(atlas, record->entry->facts.until);

    if (!has_expired && (record->entry->facts.flags & ATLAS_DESCRIBED))
        return true;
    if (inode->writers > 0)
        return false;
    if (has_expired && record->entry->facts.until)
        ask_again(record);
    if (inode_refresh(NULL, inode) < 0 || !record->entry)
        return false;
    struct atlas_facts facts = record->entry->facts;
    facts.until = expiry_of(record);
    if (!atlas_is_ahead(atlas, facts.until) || !pack_attributes(&facts.attributes, &inode->attributes) ||
        (inode_is_link(inode) && !publish_link(record, &facts)))
        return false;
    facts.flags |= ATLAS_PRESENT | ATLAS_DESCRIBED;
    facts.flags |= inode->superblock->is_shared_with_host && inode_is_regular(inode) ? ATLAS_VOLATILE : 0;
    facts.mount_id = (record->path.mount ?: task->kernel->vfs->internal_mount)->id;
    if (record->path.mount) {
        facts.access = granted_access(task, &record->path);
        facts.flags |= record->path.dentry == record->path.mount->root ? ATLAS_MOUNT_ROOT : 0;
    }
    if (inode_is_directory(inode)) {
        facts.flags |= (facts.access & X_OK ? ATLAS_SEARCHABLE : 0) | (facts.access & R_OK ? ATLAS_OPENABLE : 0);
        record->was_openable |= facts.access & R_OK;
    }
    *facts_begin(record->entry) = facts;
    facts_end(record->entry);
    return true;
}

struct atlas_record *record_of_child(struct atlas_record *folder, const char *name, const struct path *path)
{
    struct atlas *atlas = folder->atlas;
    struct inode *inode = path_inode(path);
    struct atlas_entry *entry = folder->depth < MOST_DEPTH ? atlas_enter(atlas, folder->entry, name) : NULL;

    if (entry && entry->facts.identity && path_equal(&atlas->records[entry->record]->path, path))
        return atlas->records[entry->record];
    if (entry && entry->facts.identity)
        record_withdraw(atlas->records[entry->record]);
    return entry && inode->ops->vouch ? record_new(atlas, entry, folder, path, inode) : NULL;
}

static struct atlas_record *record_of_root(struct atlas *atlas, const struct path *path)
{
    struct atlas_header *header = atlas->header;
    struct atlas_entry *entry = header->root ? atlas_at(header, header->root) : atlas_enter(atlas, NULL, "");

    if (entry && (atlas->root = record_new(atlas, entry, NULL, path, path_inode(path))))
        header->root = atlas_offset(atlas, entry);
    return atlas->root;
}

/* A descriptor or a working directory may lie where a task's identity could not go by itself. */
static bool lets_through(struct task *task, const struct atlas_record *folder)
{
    for (; folder; folder = folder->parent) {
        if (!(folder->entry->facts.flags & ATLAS_SEARCHABLE) && vfs_access_by_mode(task, &folder->path, X_OK) < 0)
            return false;
    }
    return true;
}

/* With the folders that lead to it, none of them described. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static struct atlas_record *record_of(struct task *task, const struct path *path, int depth)
{
    struct atlas *atlas = task->teaches;
    struct atlas_record *record = record_find(atlas, path_inode(path), path);

    if (record || depth > MOST_DEPTH)
        return record;
    if (path_equal(path, &task->fs->root))
        return record_of_root(atlas, path);
    struct path place = place_of_name(path);
    if (!place.dentry->cached || place.dentry == place.mount->root)
        return NULL;
    AUTO_PATH struct path seen = path_get(&place);
    path_enter_mounts(&seen);
    struct atlas_record *folder = path_equal(&seen, path)
                                      ? record_of(task, &(struct path){ place.mount, place.dentry->parent }, depth + 1)
                                      : NULL;
    return folder && lets_through(task, folder) ? record_of_child(folder, place.dentry->name, path) : NULL;
}

struct atlas_record *atlas_publish(struct task *task, const struct path *path)
{
    struct atlas_record *record = path_inode(path)->ops->vouch ? record_of(task, path, 0) : NULL;

    if (!record || !lets_through(task, record->parent))
        return NULL;
    bool is_news =
        !(record->entry->facts.flags & ATLAS_PRESENT) || !atlas_is_ahead(record->atlas, record->entry->facts.until);
    if (!record_describe(task, record))
        return NULL;
    if (is_news && record->parent)
        record->atlas->last_folder = record->parent;
    return record;
}

struct atlas_record *atlas_publish_nameless(struct task *task, struct inode *inode)
{
    struct atlas *atlas = task->teaches;
    struct atlas_record *record = record_find(atlas, inode, &(struct path){ 0 });

    if (!record && inode->ops->vouch) {
        __auto_type place = &atlas->nameless[atlas->next_nameless++ % NAMELESS_ENTRIES];
        if (place->record)
            record_withdraw(TAKE(place->record));
        place->entry = place->entry ?: atlas_enter(atlas, NULL, "");
        record = place->record = place->entry ? record_new(atlas, place->entry, NULL, NULL, inode) : NULL;
    }
    return record && record_describe(task, record) ? record : NULL;
}

bool record_has_quiet_absences(struct task *task, struct atlas_record *folder)
{
    if (folder->absences == ABSENCES_UNKNOWN)
        folder->absences = reports_missing_in(task, &folder->path) ? ABSENCES_REPORTED : ABSENCES_QUIET;
    return folder->absences == ABSENCES_QUIET;
}

void atlas_publish_missing(struct task *task, const struct path *path, const char *name)
{
    struct atlas *atlas = task->teaches;
    struct atlas_record *folder = record_find(atlas, path_inode(path), path);
    int64_t until =
        folder && record_has_quiet_absences(task, folder) ? atlas_time(atlas, inode_vouch(folder->inode, name)) : 0;
    struct atlas_entry *entry = atlas_is_ahead(atlas, until) ? atlas_enter(atlas, folder->entry, name) : NULL;

    if (!entry || entry->facts.identity)
        return;
    *facts_begin(entry) = (struct atlas_facts){ .flags = ATLAS_MISSING, .until = until };
    facts_end(entry);
    atlas->last_folder = folder;
}
