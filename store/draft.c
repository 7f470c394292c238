#include "store/draft.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"

struct draft_block {
    struct draft_block *next;
    uint64_t bytes[];
};

void draft_free(struct held_draft *draft)
{
    for (struct draft_block *block; (block = draft->blocks); mem_free(block))
        draft->blocks = block->next;
    hash_free_all(&draft->by_key, offsetof(struct draft_item, by_key));
    mem_free((void *)draft->items);
    *draft = (struct held_draft){ .view = draft->view };
}

void *draft_keep(struct held_draft *draft, const void *bytes, size_t size)
{
    struct draft_block *block = mem_alloc_raw(sizeof *block + size);

    draft->failed |= !block;
    if (!block)
        return NULL;
    block->next = draft->blocks;
    draft->blocks = block;
    return memcpy(block->bytes, bytes, size);
}

const char *draft_keep_text(struct held_draft *draft, const char *text)
{
    return text ? draft_keep(draft, text, strlen(text) + 1) : NULL;
}

static struct draft_item *find_part(const struct held_draft *draft, const char *key, size_t length)
{
    hash_for_each_match(item, &draft->by_key, hash_bytes(key, length, draft->seed), struct draft_item, by_key)
        if (strncmp(item->key, key, length) == 0 && !item->key[length])
            return item;
    return NULL;
}

struct draft_item *draft_find(const struct held_draft *draft, const char *key)
{
    return find_part(draft, key, strlen(key));
}

static struct draft_item *find_parent(const struct held_draft *draft, const struct draft_item *item)
{
    const char *slash = strrchr(item->key, '/');

    return slash ? find_part(draft, item->key, (size_t)(slash - item->key)) : NULL;
}

struct held_entry draft_look(const struct held_draft *draft, const char *key)
{
    const struct draft_item *item = draft_find(draft, key);

    return item ? item->entry : held_view_find(draft->view, key);
}

static void set_entry(struct draft_item *item, const struct held_entry *entry)
{
    item->entry = *entry;
    item->entry.key = item->key;
    item->entry.path = held_nothing(item->key).path;
    item->is_idle = false;
}

struct draft_item *draft_put(struct held_draft *draft, const struct held_entry *entry)
{
    if (!draft->seed)
        host_random(&draft->seed, sizeof draft->seed);
    struct draft_item *item = draft_find(draft, entry->key);

    if (!item) {
        if (!MAKE_ROOM(draft->items, draft->count) || !(item = NEW_WITH_TEXT(struct draft_item, key, entry->key))) {
            draft->failed = true;
            return NULL;
        }
        draft->items[draft->count++] = item;
        hash_insert(&draft->by_key, &item->by_key, hash_bytes(item->key, strlen(item->key), draft->seed));
    }
    set_entry(item, entry);
    return item;
}

struct draft_item *draft_put_copy(struct held_draft *draft, const struct held_entry *entry)
{
    struct held_entry copy = *entry;

    copy.link_text = draft_keep_text(draft, entry->link_text);
    copy.source = draft_keep_text(draft, entry->source);
    copy.xattrs = entry->xattrs_size ? draft_keep(draft, entry->xattrs, entry->xattrs_size) : NULL;
    return draft->failed ? NULL : draft_put(draft, &copy);
}

static struct draft_item *put_idle(struct held_draft *draft, const struct held_entry *entry)
{
    struct draft_item *item = draft_put(draft, entry);

    if (item)
        item->is_idle = true;
    return item;
}

struct draft_item *draft_fetch(struct held_draft *draft, const char *key)
{
    struct draft_item *item = draft_find(draft, key);

    if (item)
        return item;
    const struct held_entry entry = held_view_find(draft->view, key);
    return put_idle(draft, &entry);
}

void draft_fetch_beneath(struct held_draft *draft, const char *folder)
{
    struct held_cursor cursor;
    struct held_entry entry;

    for (held_cursor_begin(&cursor, draft->view, folder, HELD_DESCENDANTS); held_cursor_next(&cursor, &entry);)
        if (!draft_find(draft, entry.key))
            put_idle(draft, &entry);
}

void draft_drop_tree(struct held_draft *draft, const char *key)
{
    struct held_cursor cursor;
    struct held_entry entry = held_nothing(key);

    held_cursor_begin(&cursor, draft->view, key, HELD_DESCENDANTS);
    do {
        entry = held_nothing(entry.key);
        draft_put(draft, &entry);
    } while (held_cursor_next(&cursor, &entry));
}

static int compare_items(const void *left, const void *right)
{
    return held_compare_paths((*(struct draft_item *const *)left)->key, (*(struct draft_item *const *)right)->key);
}

int draft_sort(struct held_draft *draft)
{
    AUTO_BUFFER struct buffer folder = { 0 };
    bool is_sorted = true;

    for (size_t index = 0; index < draft->count; index++) {
        const struct draft_item *item = draft->items[index];
        const char *slash = strrchr(item->key, '/');

        is_sorted &= !index || held_compare_paths(draft->items[index - 1]->key, item->key) < 0;
        if (!slash || find_parent(draft, item))
            continue;
        buffer_truncate(&folder, 0);
        buffer_append(&folder, item->key, (size_t)(slash - item->key));
        if (folder.failed || !draft_fetch(draft, folder.data))
            return -ENOMEM;
    }
    if (!is_sorted)
        qsort((void *)draft->items, draft->count, sizeof(struct draft_item *), compare_items);
    return draft->failed ? -ENOMEM : 0;
}

/* What is in a folder goes when a file takes the folder's place. */
static void clear_replaced_folders(struct held_draft *draft)
{
    struct held_cursor cursor;
    struct held_entry entry;

    for (size_t index = 0, count = draft->count; index < count; index++) {
        const struct draft_item *item = draft->items[index];
        /* It goes too if the guest was shown the host's file there instead, and has deleted that. */
        bool was_hidden = item->seen && item->seen->kind == HELD_NOTHING && item->seen->stamp;

        if (item->is_idle || held_is_folder(&item->entry) || (!held_is_present(&item->entry) && !was_hidden))
            continue;
        for (held_cursor_begin(&cursor, draft->view, item->key, HELD_DESCENDANTS); held_cursor_next(&cursor, &entry);) {
            const struct draft_item *known = draft_find(draft, entry.key);
            struct held_entry gone = held_nothing(entry.key);

            if ((known && !known->is_idle) || entry.kind == HELD_DELETED)
                continue;
            held_take_base(&gone, &entry);
            gone.stamp = item->entry.stamp;
            draft_put(draft, &gone);
        }
    }
}

static void look_beneath(const struct held_draft *draft, struct draft_item *item)
{
    struct held_cursor cursor;
    struct held_entry entry;

    held_cursor_begin(&cursor, draft->view, item->key, HELD_CHILDREN);
    while (!item->holds_present && held_cursor_next(&cursor, &entry)) {
        if (draft_find(draft, entry.key))
            continue;
        item->holds_any = true;
        item->holds_present = held_is_present(&entry);
    }
}

static void make_folder(struct draft_item *item, const struct held_entry *before)
{
    const struct held_entry *was = &item->entry;
    struct held_entry folder = held_is_folder(before) ? *before : held_nothing(item->key);

    if (!held_is_folder(before)) {
        folder.node.id = held_invent_id(&folder);
        folder.node.mode = S_IFDIR | 0755;
        folder.node.atime = folder.node.mtime = folder.node.ctime = clock_now(CLOCK_REALTIME);
        folder.node.uid = getuid();
        folder.node.gid = getgid();
        folder.kind = HELD_UNCHANGED;
        if (held_has_base(was) && !S_ISDIR(was->base.mode))
            held_take_base(&folder, was);
    } else if (held_has_base(before) && S_ISDIR(before->base.mode) && was->kind == HELD_NOTHING) {
        folder.kind = HELD_UNCHANGED;
    }
    set_entry(item, &folder);
}

static void complete_item(const struct held_draft *draft, struct draft_item *item)
{
    struct held_entry *entry = &item->entry, before = held_view_find(draft->view, item->key);
    struct draft_item *parent = find_parent(draft, item);
    bool only_leads = entry->kind == HELD_UNCHANGED || (!parent && held_is_folder(entry));

    if (only_leads || (!held_is_present(entry) && before.kind != HELD_NOTHING))
        look_beneath(draft, item);
    if (!held_is_folder(entry) && (item->holds_present || (item->holds_any && entry->kind == HELD_NOTHING))) {
        make_folder(item, &before);
    } else if (only_leads && !item->holds_any) {
        const struct held_entry nothing = held_nothing(item->key);
        set_entry(item, &nothing);
    }
    entry->subfolders = entry->kind == HELD_NOTHING ? 0 : before.subfolders + item->added_subfolders;
    item->is_idle &= entry->subfolders == before.subfolders;
    item->is_idle |= entry->kind == HELD_NOTHING && before.kind == HELD_NOTHING;
    if (!parent)
        return;
    parent->added_subfolders += held_added_folders(entry) - held_added_folders(&before);
    parent->holds_any |= entry->kind != HELD_NOTHING;
    parent->holds_present |= held_is_present(entry);
}

int draft_complete(struct held_draft *draft)
{
    clear_replaced_folders(draft);
    draft_count_links(draft);
    if (draft_sort(draft) < 0)
        return -ENOMEM;
    for (size_t index = 0; index < draft->count; index++) {
        draft->items[index]->holds_any = draft->items[index]->holds_present = false;
        draft->items[index]->added_subfolders = 0;
    }
    for (size_t index = draft->count; index-- > 0;)
        complete_item(draft, draft->items[index]);
    return 0;
}

long draft_write(const struct held_draft *draft, int fd)
{
    struct table_writer writer = { .fd = fd };

    for (size_t index = 0; index < draft->count; index++) {
        const struct draft_item *item = draft->items[index];

        if (item->is_idle)
            continue;
        const struct held_entry before = held_view_find(draft->view, item->key);
        table_write(&writer, &item->entry, &before);
    }
    return table_finish(&writer);
}
