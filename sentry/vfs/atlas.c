/*
 * The life of atlases, their entries and their records. Entries are never freed one by one: a name keeps its entry
 * whatever becomes of the file, and an atlas that has filled up starts again.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas_record.h"
#include "sentry/vfs/state.h"

#define MOST_ATLASES 4
#define FIRST_TABLE_SIZE 8
/* Longer than anything that is known of the host lasts. */
#define LEAP (60 * NS_PER_SECOND)

static bool is_same_identity(const struct cred *one, const struct cred *other)
{
    return one == other || (!memcmp(&one->uid, &other->uid, sizeof one->uid) &&
                            !memcmp(&one->gid, &other->gid, sizeof one->gid) && one->effective == other->effective &&
                            one->permitted == other->permitted && one->group_count == other->group_count &&
                            !memcmp(one->groups, other->groups, one->group_count * sizeof *one->groups));
}

struct atlas *atlas_of(const struct task *task)
{
    struct vfs *vfs = task->kernel->vfs;
    size_t count = 0;

    if (task->fs->root.mount != vfs->top || task->fs->root.dentry != vfs->top->root)
        return NULL;
    list_for_each(atlas, &vfs->atlases, struct atlas, link) {
        if (is_same_identity(atlas->cred, task->cred))
            return atlas;
        count++;
    }
    struct atlas *atlas = count < MOST_ATLASES && cred_acts_as_real_user(task->cred) ? NEW(struct atlas) : NULL;
    if (atlas) {
        *atlas = (struct atlas){ task->kernel, .id = kernel_unique_id(task->kernel), cred_get(task->cred), .fd = -1 };
        list_append(&vfs->atlases, &atlas->link);
    }
    return atlas;
}

uint64_t atlas_id(const struct atlas *atlas)
{
    return atlas->id;
}

int atlas_descriptor(const struct atlas *atlas)
{
    return atlas->fd;
}

int atlas_start(struct atlas *atlas, const char *const *watched, size_t count)
{
    AUTO_CLOSE int file = host_memfd("agentsentry-atlas");

    INVARIANT(count <= ATLAS_WATCHED_NAMES);
    if (file < 0 || ftruncate(file, ATLAS_BYTES) < 0)
        return -ENOMEM;
    struct atlas_header *header = mmap(NULL, ATLAS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED)
        return -ENOMEM;
    if (fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) < 0) {
        munmap(header, ATLAS_BYTES);
        return -ENOMEM;
    }
    host_random(&header->seed, sizeof header->seed);
    for (; header->watched_count < count; watched++) {
        uint8_t initial = (uint8_t) * *watched;
        header->watched_initials[initial / 64] |= 1UL << initial % 64;
        header->watched[header->watched_count++] = atlas_hash(header, *watched, strcspn(*watched, "/"));
    }
    header->now = monotonic_now();
    atlas->header = header;
    atlas->used = sizeof *header;
    atlas->stale_before = atlas->kernel->host_files_stale_before;
    atlas->fd = take_fd(&file);
    rings_init(atlas);
    return 0;
}

void *atlas_allocate(struct atlas *atlas, size_t size)
{
    uint32_t start = ALIGN_UP(atlas->used, sizeof(uint64_t));

    if ((atlas->is_full |= start + size > ATLAS_TREE_BYTES))
        return NULL;
    atlas->used = start + size;
    return memset(atlas_at(atlas->header, start), 0, size);
}

static bool table_insert(struct atlas_table *table, uint32_t offset, uint32_t hash)
{
    for (uint32_t probe = 0; probe < ATLAS_MOST_PROBES; probe++) {
        _Atomic uint32_t *place = &table->entries[(hash + probe) & table->mask];
        if (!*place) {
            atomic_store_explicit(place, offset, memory_order_release);
            table->count++;
            return true;
        }
    }
    return false;
}

/* The folder's table, with room for so many in all. A guest that is in the old one meanwhile finds nothing untrue
 * there. */
static struct atlas_table *roomy_table(struct atlas *atlas, struct atlas_entry *folder, size_t count)
{
    struct atlas_table *old = folder->children ? atlas_at(atlas->header, folder->children) : NULL;
    uint32_t size = FIRST_TABLE_SIZE;

    count = MAX(count, old ? old->count + 1 : 1);
    if (old && 2 * count <= old->mask + 1)
        return old;
    while (size < 3 * count)
        size *= 2;

    struct atlas_table *table = atlas_allocate(atlas, sizeof *table + size * sizeof *table->entries);
    if (!table)
        return NULL;
    table->mask = size - 1;
    for (uint32_t i = 0; old && i <= old->mask; i++) {
        const struct atlas_entry *entry = atlas_at(atlas->header, old->entries[i]);
        if (old->entries[i] && !table_insert(table, old->entries[i], entry->hash))
            return NULL;
    }
    atomic_store_explicit(&folder->children, atlas_offset(atlas, table), memory_order_release);
    return table;
}

bool atlas_make_room(struct atlas *atlas, struct atlas_entry *folder, size_t count)
{
    return roomy_table(atlas, folder, count) != NULL;
}

static struct atlas_entry *find_entry(const struct atlas *atlas, const struct atlas_entry *folder, const char *name,
                                      size_t length, uint32_t hash)
{
    uint32_t offset = folder ? atlas_find(atlas->header, folder, name, length, hash) : 0;

    return offset ? atlas_at(atlas->header, offset) : NULL;
}

struct atlas_entry *atlas_enter(struct atlas *atlas, struct atlas_entry *folder, const char *name)
{
    size_t length = strlen(name);
    uint32_t hash = atlas_hash(atlas->header, name, length);
    struct atlas_entry *entry = find_entry(atlas, folder, name, length, hash);

    if (entry)
        return entry;
    struct atlas_table *table = folder ? roomy_table(atlas, folder, 1) : NULL;
    if ((folder && !table) || !(entry = atlas_allocate(atlas, offsetof(struct atlas_entry, name) + length)))
        return NULL;
    entry->parent = atlas_offset(atlas, folder ?: entry);
    entry->hash = hash;
    entry->name_length = (uint8_t)length;
    memcpy(entry->name, name, length);
    return !table || table_insert(table, atlas_offset(atlas, entry), hash) ? entry : NULL;
}

static bool number_record(struct atlas *atlas, struct atlas_record *record)
{
    while (atlas->first_free < atlas->record_count && atlas->records[atlas->first_free])
        atlas->first_free++;
    if (atlas->first_free == atlas->record_count) {
        if (!MAKE_ROOM(atlas->records, atlas->record_count))
            return false;
        atlas->record_count++;
    }
    record->number = atlas->first_free++;
    atlas->records[record->number] = record;
    return true;
}

struct atlas_record *record_new(struct atlas *atlas, struct atlas_entry *entry, struct atlas_record *parent,
                                const struct path *path, struct inode *inode)
{
    struct atlas_record *record = NEW(struct atlas_record);

    if (!record || !number_record(atlas, record)) {
        mem_free(record);
        return NULL;
    }
    record->atlas = atlas;
    record->entry = entry;
    record->path = path ? path_get(path) : record->path;
    record->inode = inode_get(inode);
    list_append(&inode->published, &record->of_inode);
    if ((record->parent = parent)) {
        list_append(&parent->children, &record->sibling);
        record->depth = parent->depth + 1;
    }
    *facts_begin(entry) = (struct atlas_facts){ .identity = ++atlas->last_identity };
    entry->record = record->number;
    facts_end(entry);
    return record;
}

struct atlas_record *record_find(const struct atlas *atlas, const struct inode *inode, const struct path *path)
{
    list_for_each(record, &inode->published, struct atlas_record, of_inode) {
        if (record->atlas == atlas && path_equal(&record->path, path))
            return record;
    }
    return NULL;
}

struct desk_place atlas_place_of(const struct atlas *atlas, const struct inode *inode, const struct path *path)
{
    const struct atlas_record *record = record_find(atlas, inode, path);

    return record ? (struct desk_place){ atlas_offset(atlas, record->entry), record->entry->facts.identity }
                  : (struct desk_place){ 0 };
}

static void silence(struct atlas_entry *entry)
{
    *facts_begin(entry) = (struct atlas_facts){ 0 };
    atomic_store_explicit(&entry->children, 0, memory_order_relaxed);
    facts_end(entry);
}

static void retire(struct atlas_record *record)
{
    ring_leave(record);
    list_move_to_end(&record->atlas->retired, &record->in_ring);
    loop_put_off(record->atlas->kernel->loop, &record->atlas->kernel->settling);
}

// NOLINTNEXTLINE(misc-no-recursion): records lie only so deep
void record_withdraw(struct atlas_record *record)
{
    struct atlas *atlas = record->atlas;

    silence(TAKE(record->entry));
    list_for_each_safe(child, &record->children, struct atlas_record, sibling)
        record_withdraw(child);
    list_remove(&record->sibling);
    list_remove(&record->of_inode);
    record->parent = NULL;
    atlas->root = atlas->root == record ? NULL : atlas->root;
    atlas->last_folder = atlas->last_folder == record ? NULL : atlas->last_folder;
    retire(record);
}

void record_deny(struct atlas_record *record, unsigned flags)
{
    bool closes = (flags & ATLAS_OPENABLE) && record->kept;

    flags |= closes ? ATLAS_HAS_DATA | ATLAS_MAPPABLE | ATLAS_EXECUTABLE : 0;
    if (record->entry->facts.flags & flags) {
        struct atlas_facts *facts = facts_begin(record->entry);
        facts->flags &= ~flags;
        facts->token = closes ? 0 : facts->token;
        facts_end(record->entry);
    }
    if (closes)
        retire(record);
    else if ((flags & ATLAS_HAS_DATA) && !record->kept)
        ring_leave(record);
}

void atlas_forget_attributes(struct inode *inode)
{
    list_for_each(record, &inode->published, struct atlas_record, of_inode)
        record_deny(record, ATLAS_DESCRIBED | ATLAS_SEARCHABLE | ATLAS_OPENABLE | ATLAS_HAS_DATA);
}

void atlas_forget_entry(struct inode *directory, const char *name)
{
    list_for_each(folder, &directory->published, struct atlas_record, of_inode) {
        struct atlas *atlas = folder->atlas;
        size_t length = strlen(name);
        struct atlas_entry *entry =
            find_entry(atlas, folder->entry, name, length, atlas_hash(atlas->header, name, length));
        record_deny(folder, ATLAS_DESCRIBED | ATLAS_COMPLETE | ATLAS_HAS_DATA);
        if (entry && entry->facts.identity)
            record_withdraw(atlas->records[entry->record]);
        else if (entry)
            silence(entry);
    }
}

void atlas_forget_entries(struct inode *directory)
{
    list_for_each(folder, &directory->published, struct atlas_record, of_inode) {
        record_deny(folder, ATLAS_DESCRIBED | ATLAS_COMPLETE | ATLAS_HAS_DATA);
        list_for_each_safe(child, &folder->children, struct atlas_record, sibling)
            record_withdraw(child);
        facts_begin(folder->entry);
        folder->entry->children = 0;
        facts_end(folder->entry);
    }
}

static void withdraw_all(struct atlas *atlas)
{
    if (atlas->root)
        record_withdraw(atlas->root);
    for (size_t i = 0; i < NAMELESS_ENTRIES; i++) {
        if (atlas->nameless[i].record)
            record_withdraw(TAKE(atlas->nameless[i].record));
    }
}

void atlases_empty(struct kernel *kernel)
{
    list_for_each(atlas, &kernel->vfs->atlases, struct atlas, link)
        withdraw_all(atlas);
    if (atlases_have_retired(kernel))
        residents_settle(kernel);
}

bool atlases_have_retired(const struct kernel *kernel)
{
    list_for_each(atlas, &kernel->vfs->atlases, struct atlas, link) {
        if (!list_is_empty(&atlas->retired))
            return true;
    }
    return false;
}

static void free_retired(struct atlas *atlas)
{
    struct atlas_record *record;
    struct list retired = { 0 };

    /* Closing a file may retire more, which guests have had no time to forget. */
    list_splice(&retired, &atlas->retired);
    while ((record = list_first(&retired, struct atlas_record, in_ring))) {
        list_remove(&record->in_ring);
        AUTO_FILE ONLY_HELD struct file *kept = TAKE(record->kept);
        if (record->entry)
            continue;
        atlas->records[record->number] = NULL;
        atlas->first_free = MIN(atlas->first_free, record->number);
        inode_put(record->inode);
        path_put(&record->path);
        mem_free(record);
    }
}

void atlases_free_retired(struct kernel *kernel)
{
    list_for_each(atlas, &kernel->vfs->atlases, struct atlas, link)
        free_retired(atlas);
}

/* Mirrors hold offsets too, so no desk may stay open. */
static void start_again(struct atlas *atlas)
{
    residents_close(atlas->kernel);
    withdraw_all(atlas);
    memset(atlas->nameless, 0, sizeof atlas->nameless);
    atlas->header->root = 0;
    atlas->used = sizeof *atlas->header;
    atlas->is_full = false;
}

void atlases_set_clock(struct kernel *kernel, int64_t now)
{
    list_for_each(atlas, &kernel->vfs->atlases, struct atlas, link) {
        if (!atlas->header)
            continue;
        if (atlas->stale_before != kernel->host_files_stale_before)
            atlas->skew += LEAP;
        atlas->stale_before = kernel->host_files_stale_before;
        atomic_store_explicit(&atlas->header->now, now + atlas->skew, memory_order_release);
        if (atlas->is_full)
            start_again(atlas);
    }
}

void atlases_destroy(struct kernel *kernel)
{
    list_for_each_safe(atlas, &kernel->vfs->atlases, struct atlas, link) {
        withdraw_all(atlas);
        free_retired(atlas);
        list_remove(&atlas->link);
        if (atlas->header)
            munmap(atlas->header, ATLAS_BYTES);
        close_variable(&atlas->fd);
        cred_put(atlas->cred);
        mem_free(atlas->records);
        mem_free(atlas);
    }
}
