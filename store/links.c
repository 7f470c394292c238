/* Keeps the names of one file in agreement, when a layer drops, brings back or alters only some of them. */
#include "base/memory.h"
#include "store/draft.h"

/* The entries that have one id and one stamp. */
struct linked_file {
    struct hash_node by_id;
    uint64_t id, stamp;
    uint32_t unmet; /* how many of its names the draft has not accounted for */
    uint32_t names;
    const struct draft_item *first;
};

static bool can_be_linked(const struct held_entry *entry)
{
    return held_is_present(entry) && !held_is_folder(entry);
}

static struct linked_file *find_file(const struct hash_table *files, const struct held_entry *entry)
{
    if (!files->count || !can_be_linked(entry))
        return NULL;
    hash_for_each_match(file, files, hash_integer(entry->node.id), struct linked_file, by_id)
        if (file->id == entry->node.id && file->stamp == entry->stamp)
            return file;
    return NULL;
}

static struct linked_file *add_file(struct held_draft *draft, struct hash_table *files, const struct held_entry *entry)
{
    struct linked_file *file = find_file(files, entry);

    if (file || !can_be_linked(entry) || entry->links < 2)
        return file;
    if (!(file = NEW(struct linked_file))) {
        draft->failed = true;
        return NULL;
    }
    *file = (struct linked_file){ .id = entry->node.id, .stamp = entry->stamp, .unmet = entry->links };
    hash_insert(files, &file->by_id, hash_integer(file->id));
    return file;
}

/* Returns whether some name may lie outside the draft. */
static bool find_files(struct held_draft *draft, struct hash_table *files)
{
    bool has_unmet = false;

    for (size_t index = 0; index < draft->count; index++) {
        const struct draft_item *item = draft->items[index];

        if (item->is_idle)
            continue;
        const struct held_entry before = held_view_find(draft->view, item->key);
        struct linked_file *old = add_file(draft, files, &before), *new = add_file(draft, files, &item->entry);
        if (old)
            old->unmet--;
        if (new &&new != old)
            new->unmet--;
    }
    hash_for_each(file, files, struct linked_file, by_id)
        has_unmet |= file->unmet != 0;
    return has_unmet;
}

static bool is_same_file(const struct held_entry *left, const struct held_entry *right)
{
    return left->node.mode == right->node.mode && left->content.layer == right->content.layer &&
           left->content.number == right->content.number;
}

/* A name whose content has been merged with another's becomes a file of its own. */
static void count_name(const struct hash_table *files, struct draft_item *item)
{
    struct linked_file *file = find_file(files, &item->entry);

    if (!file)
        return;
    file->first = file->first ?: item;
    if (is_same_file(&file->first->entry, &item->entry)) {
        file->names++;
        return;
    }
    item->entry.node.id = held_invent_id(&item->entry);
    item->entry.links = 1;
    item->is_idle = false;
}

static void note_contested(struct held_draft *draft, struct hash_table *files, struct draft_item *item)
{
    struct linked_file *file = item->contested_id ? NEW(struct linked_file) : NULL;

    draft->failed |= item->contested_id && !file;
    if (!file)
        return;
    *file = (struct linked_file){ .id = item->contested_id, .names = 1 };
    hash_insert(files, &file->by_id, hash_integer(file->id));
    item->contested_id = 0;
}

/* Ids are inode numbers, so two versions of a file that both stay must not share one. */
static void part_from_other_versions(const struct hash_table *files, struct draft_item *item)
{
    struct held_entry *entry = &item->entry;

    if (item->is_idle || item->is_busy || !can_be_linked(entry))
        return;
    hash_for_each_match(file, files, hash_integer(entry->node.id), struct linked_file, by_id) {
        if (file->id == entry->node.id && file->stamp != entry->stamp && file->names) {
            entry->node.id = held_invent_id(&(struct held_entry){ "", .node.id = entry->node.id * 31 + entry->stamp });
            return;
        }
    }
}

void draft_count_links(struct held_draft *draft)
{
    struct hash_table files = { 0 };
    struct held_cursor cursor;
    struct held_entry entry;

    if (find_files(draft, &files))
        for (held_cursor_begin(&cursor, draft->view, "", HELD_DESCENDANTS); held_cursor_next(&cursor, &entry);)
            if (find_file(&files, &entry))
                draft_fetch(draft, entry.key);
    /* Those that the draft leaves alone come first, and so keep the id. */
    for (size_t index = 0; files.count && index < draft->count; index++) {
        struct linked_file *file = draft->items[index]->is_idle ? find_file(&files, &draft->items[index]->entry) : NULL;
        if (file && !file->first)
            file->first = draft->items[index];
    }
    for (size_t index = 0; files.count && index < draft->count; index++)
        count_name(&files, draft->items[index]);
    for (size_t index = 0; files.count && index < draft->count; index++) {
        struct draft_item *item = draft->items[index];
        const struct linked_file *file = find_file(&files, &item->entry);

        if (file && item->entry.links != file->names) {
            item->entry.links = file->names;
            item->is_idle = false;
        }
    }
    for (size_t index = 0; index < draft->count; index++)
        note_contested(draft, &files, draft->items[index]);
    for (size_t index = 0; files.count && index < draft->count; index++)
        part_from_other_versions(&files, draft->items[index]);
    hash_free_all(&files, offsetof(struct linked_file, by_id));
}
