#include "review/history/combine.h"

#include "review/changes.h"
#include "review/merge.h"

static bool borrows_own_path(const struct held_entry *entry)
{
    return held_borrows(entry) && strcmp(entry->source, entry->key) == 0;
}

static bool was_applied(const struct held_store *store, const struct held_entry *seen)
{
    for (size_t index = store->count; index-- > 0 && store->events[index].layer != seen->stamp;) {
        AUTO_TABLE struct table table = TABLE_CLOSED;
        struct held_entry after, before;
        struct table_row row;

        if (store->events[index].kind == HELD_EVENT_STEP || held_open_table(store, &store->events[index], &table) < 0 ||
            !table_find(&table, seen->key, &row))
            continue;
        table_decode(&table, row, &after, &before);
        return store->events[index].kind == HELD_EVENT_APPLY && before.stamp == seen->stamp;
    }
    return false;
}

/* What the guest went on from has landed meanwhile, so that is what the host has. */
static void rest_on_landed(struct held_entry *mine, const struct held_entry *seen)
{
    struct held_entry host = { .kind = HELD_DELETED, .base.mode = seen->node.mode, .original = seen->content };

    if (seen->link_text)
        host.original = (struct held_blob){ .size = strlen(seen->link_text),
                                            .hash = blob_hash(seen->link_text, strlen(seen->link_text)) };
    if (held_borrows(mine))
        mine->source = mine->key;
    held_take_base(mine, &host);
}

static void combine_folders(struct draft_item *item, const struct held_entry *seen, const struct held_entry *now)
{
    struct held_entry *mine = &item->entry;
    bool only_passes = mine->kind == HELD_UNCHANGED || (held_is_folder(seen) && seen->node.mode == mine->node.mode);
    int64_t time = mine->node.mtime;

    if (!only_passes) {
        if (now->kind != HELD_NOTHING && now->kind != HELD_UNCHANGED)
            held_take_base(mine, now);
    } else if (now->kind != HELD_NOTHING || mine->kind != HELD_UNCHANGED) {
        *mine = *now;
        mine->key = item->key;
        mine->path = held_nothing(item->key).path;
        mine->node.mtime = mine->node.ctime = MAX(time, now->node.mtime);
    }
}

static int merge_content(struct held_run *run, struct held_entry *mine, const struct held_blob *ancestor,
                         const struct held_blob *other)
{
    AUTO_BUFFER struct buffer base = { 0 }, ours = { 0 }, theirs = { 0 }, merged = { 0 };
    int result = read_blob(run->store, ancestor, &base) ?: read_blob(run->store, &mine->content, &ours) ?: read_blob(run->store, other, &theirs);

    if (result < 0 || !is_mergeable_text(buffer_slice(&ours)) || !is_mergeable_text(buffer_slice(&theirs)) ||
        (result = merge_texts(buffer_slice(&base), buffer_slice(&ours), buffer_slice(&theirs), &merged)) != 0)
        return result == -ENOMEM ? result : COMBINED_BY_REPLACING;
    mine->node.size = merged.size;
    return held_run_add_bytes(run, merged.data, merged.size, &mine->content) ?: COMBINED_BY_MERGING;
}

static int combine_files(struct held_run *run, struct draft_item *item, const struct held_entry *seen,
                         const struct held_entry *now, bool may_merge)
{
    struct held_entry *mine = &item->entry;
    bool has_same_base = memcmp(&mine->base, &now->base, sizeof mine->base) == 0;
    const struct held_blob *original = !mine->original.number && has_same_base ? &now->original : &mine->original;
    const struct held_blob *ancestor = held_is_file(seen) && !borrows_own_path(seen) ? &seen->content : original;
    uint32_t first_mode = held_is_file(seen) ? seen->node.mode : mine->base.mode;
    int outcome = COMBINED_PLAINLY;

    if (borrows_own_path(now)) {
        mine->node.mode = mine->node.mode == first_mode ? now->node.mode : mine->node.mode;
        return outcome;
    }
    if (borrows_own_path(mine) || (mine->content.hash && mine->content.hash == ancestor->hash)) {
        mine->content = now->content;
        mine->source = now->source;
        mine->node.size = now->node.size;
    } else if (!now->content.hash || (now->content.hash != ancestor->hash && now->content.hash != mine->content.hash)) {
        outcome =
            may_merge && !item->is_busy ? merge_content(run, mine, ancestor, &now->content) : COMBINED_BY_REPLACING;
    }
    if (outcome == COMBINED_BY_REPLACING)
        return outcome;
    mine->node.mode = mine->node.mode == first_mode ? now->node.mode : mine->node.mode;
    held_take_base(mine, now);
    item->has_new_base = false;
    return outcome;
}

int combine_item(struct held_run *run, const struct held_draft *draft, struct draft_item *item, bool may_merge)
{
    const struct held_entry now = held_view_find(draft->view, item->key), nothing = held_nothing(item->key);
    const struct held_entry *seen = item->seen ?: &nothing;
    struct held_entry *mine = &item->entry;

    /* A journal does not note that it has seen a deletion. */
    if (now.kind == HELD_DELETED && !item->seen && !item->has_new_base && mine->kind != HELD_UNCHANGED) {
        held_take_base(mine, &now);
        return COMBINED_PLAINLY;
    }
    if (now.kind == HELD_NOTHING ? seen->kind == HELD_NOTHING : now.stamp == seen->stamp)
        return COMBINED_PLAINLY;
    item->contested_id = held_is_present(seen) && !held_is_folder(seen) ? seen->node.id : 0;
    if (held_is_folder(mine) && (held_is_folder(&now) || !held_is_present(&now))) {
        combine_folders(item, seen, &now);
        return COMBINED_PLAINLY;
    }
    if (now.kind == HELD_NOTHING) {
        if (held_is_present(seen) && !item->has_new_base && was_applied(run->store, seen))
            rest_on_landed(mine, seen);
        return COMBINED_PLAINLY;
    }
    if (held_is_file(mine) && held_is_file(&now))
        return combine_files(run, item, seen, &now, may_merge);

    bool agree = held_is_present(mine) ? mine->link_text && now.link_text && strcmp(mine->link_text, now.link_text) == 0
                                       : !held_is_present(&now) || held_is_folder(&now) || borrows_own_path(&now);
    if (now.kind == HELD_NOTE)
        return COMBINED_PLAINLY;
    if (!held_has_base(mine) || held_has_base(&now)) {
        held_take_base(mine, &now);
        item->has_new_base = false;
    }
    return agree ? COMBINED_PLAINLY : COMBINED_BY_REPLACING;
}
