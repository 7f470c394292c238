#include "review/history/revert.h"

#include "base/host.h"
#include "review/history/combine.h"
#include "support/say.h"

static int open_whole_table(const struct holdings *holdings, const struct held_event *event, struct table *table,
                            struct error *error)
{
    int result = held_open_table(&holdings->store, event, table);

    if (result < 0)
        return holdings_fail(holdings, "read", result == -ENOENT ? -EBADMSG : result, error);
    table_verify(table);
    if (table->has_lost_rows)
        say("sandbox %s is damaged: some of those changes cannot be read, and are left as they are",
            holdings->state.name);
    return 0;
}

static int check_content(const struct holdings *holdings, const struct held_entry *entry, struct error *error)
{
    AUTO_CLOSE int fd =
        held_is_file(entry) && entry->content.number ? held_open_blob(&holdings->store, &entry->content) : -1;

    if (fd == -ENOENT)
        return error_set(error, "that version of %s is no longer kept: it has expired, or was pruned to free the disk",
                         entry->path);
    return 0;
}

static bool is_same_entry(const struct held_entry *left, const struct held_entry *right)
{
    return (left->kind == HELD_NOTHING) == (right->kind == HELD_NOTHING) &&
           (left->kind == HELD_NOTHING || left->stamp == right->stamp);
}

static bool is_folder_or_nothing(const struct held_entry *entry)
{
    return entry->kind == HELD_NOTHING || entry->kind == HELD_NOTE || held_is_folder(entry);
}

/* A file that is left as it is may be another version of one that the draft brings back. */
static void pass_over(struct held_draft *draft, const struct held_entry *entry)
{
    struct draft_item *item = held_is_present(entry) && !held_is_folder(entry) ? draft_fetch(draft, entry->key) : NULL;

    if (item)
        item->contested_id = entry->node.id;
}

int revert_layer(struct holdings *holdings, const struct held_event *event, struct held_draft *draft, size_t *passed,
                 struct error *error)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;
    struct held_entry after, before;
    struct table_row row;

    if (open_whole_table(holdings, event, &table, error) < 0)
        return -1;
    for (uint32_t position = 0; table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &after, &before);
        const struct held_entry now = draft_look(draft, row.key);
        /* A folder whose change was landed or dropped is still there for what else it holds. */
        bool is_as_left = is_same_entry(&now, &after) && !(now.kind == HELD_UNCHANGED && after.kind != HELD_UNCHANGED);
        /* Some hunks had landed and the rest were discarded. Without this, neither side would have the former. */
        is_as_left |= event->kind == HELD_EVENT_APPLY && now.kind == HELD_NOTHING && held_is_file(&after) &&
                      held_is_file(&before) && after.original.hash != before.original.hash;
        /* A later step that only passed through a folder has not changed it. */
        if (is_as_left || (now.kind <= HELD_UNCHANGED && after.kind <= HELD_UNCHANGED && held_is_folder(&before) &&
                           before.kind != HELD_UNCHANGED)) {
            draft_put_copy(draft, &before);
        } else {
            pass_over(draft, &after);
            *passed += !is_folder_or_nothing(&after) || !is_folder_or_nothing(&before);
        }
    }
    return draft->failed ? error_set(error, "out of memory") : 0;
}

static int seal_draft(struct holdings *holdings, const struct alteration *alteration, struct held_draft *draft,
                      struct held_event event, const struct buffer *words, struct error *error)
{
    int result = draft_complete(draft);

    for (size_t index = 0; result == 0 && index < draft->count; index++)
        if (!draft->items[index]->is_idle && check_content(holdings, &draft->items[index]->entry, error) < 0)
            return -1;
    if (result == 0 && running_check_draft(alteration, draft, error) < 0)
        return -1;
    result = result ?: holdings_seal(&holdings->own, draft, event, words, true);
    return result < 0 ? holdings_fail(holdings, "add to", result, error) : 0;
}

/* A step that stands may lie above them, if a running sandbox has just sealed its background's work. */
static int check_later_step(const struct holdings *holdings, const struct held_event *later,
                            const struct held_event *undone, struct error *error)
{
    AUTO_TABLE struct table upper = TABLE_CLOSED, lower = TABLE_CLOSED;
    struct held_entry after, before;
    struct table_row row, same;

    if (open_whole_table(holdings, later, &upper, error) < 0 || open_whole_table(holdings, undone, &lower, error) < 0)
        return -1;
    for (uint32_t position = 0; table_read(&upper, &position, &row); position++) {
        table_decode(&upper, row, &after, &before);
        if ((!is_folder_or_nothing(&after) || !is_folder_or_nothing(&before)) && table_find(&lower, row.key, &same))
            return error_set(error,
                             "the running sandbox has changed %s since, and may have it open for writing; "
                             "`agentsentry log` now has that as a step",
                             after.path);
    }
    return 0;
}

/* The step that one repeats, or NULL. */
static const struct held_event *find_repeated(const struct held_store *store, const struct held_event *step)
{
    const struct held_event *first =
        step->target && step->target < step->number ? &store->events[step->target - 1] : NULL;

    return first && first->kind == HELD_EVENT_STEP ? first : NULL;
}

/* A repeated step lacks what had been applied or discarded by then, and that may have been taken back since. */
static void revert_left_out(struct holdings *holdings, const struct held_event *step, struct held_draft *draft)
{
    const struct held_store *store = &holdings->store;
    struct held_entry after, before;
    struct table_row row;

    while ((step = find_repeated(store, step))) {
        AUTO_TABLE struct table table = TABLE_CLOSED;

        if (held_open_table(store, step, &table) < 0)
            return;
        for (uint32_t position = 0; table_read(&table, &position, &row); position++) {
            table_decode(&table, row, &after, &before);
            const struct held_entry now = draft_look(draft, row.key);
            if (after.kind > HELD_UNCHANGED && now.kind == after.kind && now.stamp == after.stamp &&
                now.stamp != before.stamp)
                draft_put_copy(draft, &before);
        }
    }
}

int revert_steps(struct holdings *holdings, const struct alteration *alteration, const struct timeline *timeline,
                 size_t first, size_t end, struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    const struct held_event event = { .kind = HELD_EVENT_UNDO,
                                      .target = timeline->steps[first]->number,
                                      .last_target = timeline->steps[end - 1]->number,
                                      .changes = alteration->apply };
    size_t passed = 0;

    for (size_t index = end; index-- > first;) {
        for (size_t later = end; later < timeline->count; later++)
            if (check_later_step(holdings, timeline->steps[later], timeline->steps[index], error) < 0)
                return -1;
        if (revert_layer(holdings, timeline->steps[index], &draft, &passed, error) < 0)
            return -1;
        revert_left_out(holdings, timeline->steps[index], &draft);
    }
    if (seal_draft(holdings, alteration, &draft, event, NULL, error) < 0)
        return -1;
    if (passed)
        say("%zu of those changes had been applied or discarded, and stay%s so; `agentsentry apply --undo` puts the "
            "host back",
            passed, passed == 1 ? "s" : "");
    return 0;
}

/* Lays `entry` over the view, where it was made on `seen`. Returns an enum combination, or a negative errno. */
static int lay_over(struct holdings *holdings, struct held_draft *draft, const struct held_entry *entry,
                    const struct held_entry *seen)
{
    /* A row that only corrects a link count or a base must not bring back a file that has changed since. */
    if (entry->kind > HELD_UNCHANGED && entry->kind == seen->kind && entry->stamp == seen->stamp &&
        !held_is_folder(entry) && held_view_find(draft->view, entry->key).stamp != entry->stamp) {
        pass_over(draft, entry);
        return COMBINED_PLAINLY;
    }
    struct draft_item *item = draft_put_copy(draft, entry);
    if (!item)
        return -ENOMEM;
    /* What it was made on may have been given another base as it was laid over. */
    const struct held_entry now = held_view_find(draft->view, entry->key);
    if (now.kind > HELD_UNCHANGED && seen->kind > HELD_UNCHANGED && now.stamp == seen->stamp &&
        entry->kind != HELD_UNCHANGED && entry->kind != HELD_NOTE &&
        memcmp(&entry->base, &seen->base, sizeof entry->base) == 0 &&
        memcmp(&now.base, &seen->base, sizeof now.base) != 0)
        held_take_base(&item->entry, &now);
    item->seen = seen->kind == HELD_NOTHING ? NULL : seen;
    item->has_new_base = !item->seen && held_has_base(entry);
    int result = combine_item(&holdings->own, draft, item, true);
    item->seen = NULL;
    if (result == COMBINED_BY_REPLACING)
        say("%s had been changed since, in a way that does not merge; `agentsentry undo` brings that version back",
            entry->path);
    return result;
}

/* Whether a discard or an apply took the path from the step before that was undone. */
static bool was_dropped(const struct holdings *holdings, const struct timeline *timeline, const struct held_event *step,
                        uint32_t undo, const char *key)
{
    for (uint32_t number = step->number + 1; number < undo; number++) {
        const struct held_event *event = &holdings->store.events[number - 1];
        AUTO_TABLE struct table table = TABLE_CLOSED;
        struct held_entry after, before;
        struct table_row row;

        if ((event->kind != HELD_EVENT_APPLY && event->kind != HELD_EVENT_DISCARD) ||
            timeline->fates[number].is_restored || held_open_table(&holdings->store, event, &table) < 0 ||
            !table_find(&table, key, &row))
            continue;
        table_decode(&table, row, &after, &before);
        /* It may only have lost another of its names, or something in it. */
        if (before.kind > HELD_UNCHANGED &&
            (after.kind <= HELD_UNCHANGED || after.original.hash != before.original.hash))
            return true;
    }
    return false;
}

/* With `only_missing`, it adds only what the draft has left out: see revert_left_out(). */
static int repeat_rows(struct holdings *holdings, const struct timeline *timeline, const struct held_event *step,
                       uint32_t undo, bool only_missing, struct held_draft *draft, struct error *error)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;
    struct held_entry after, before;
    struct table_row row;
    int result = open_whole_table(holdings, step, &table, error);

    for (uint32_t position = 0; result >= 0 && table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &after, &before);
        if (only_missing && (after.kind <= HELD_UNCHANGED || draft_find(draft, row.key)))
            continue;
        if ((after.kind == HELD_UNCHANGED || !was_dropped(holdings, timeline, step, undo, row.key)) &&
            (result = lay_over(holdings, draft, &after, &before)) < 0)
            holdings_fail(holdings, "merge", result, error);
    }
    return MIN(result, 0);
}

static int repeat_step(struct holdings *holdings, const struct alteration *alteration, const struct timeline *timeline,
                       const struct held_event *step, struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    AUTO_BUFFER struct buffer words = { 0 };
    const struct held_event event = {
        .time = step->time, .kind = step->kind, .target = step->number, .changes = step->changes
    };
    int result = 0;

    for (const struct held_event *rows = step; result == 0 && rows; rows = find_repeated(&holdings->store, rows))
        result =
            repeat_rows(holdings, timeline, rows, timeline->fates[step->number].undone_by, rows != step, &draft, error);
    if (held_read_command(&holdings->store, step, &words) < 0)
        buffer_truncate(&words, 0);
    return result < 0 ? -1 : seal_draft(holdings, alteration, &draft, event, &words, error);
}

int repeat_steps(struct holdings *holdings, const struct alteration *alteration, uint32_t undo, struct error *error)
{
    const struct held_event event = holdings->store.events[undo - 1];
    AUTO_TIMELINE struct timeline timeline;
    int count = 0;

    if (timeline_read(&timeline, &holdings->store) < 0)
        return error_set(error, "out of memory");
    for (uint32_t number = event.target; number <= MIN(event.last_target, undo - 1); number++) {
        if (timeline.fates[number].undone_by != undo || timeline.fates[number].is_restored)
            continue;
        if (holdings->own.folder < 0 ||
            repeat_step(holdings, alteration, &timeline, &holdings->store.events[number - 1], error) < 0)
            return holdings->own.folder < 0 ? holdings_fail(holdings, "read", -ENOMEM, error) : -1;
        count++;
    }
    return count;
}

int restore_discarded(struct holdings *holdings, const struct alteration *alteration, const struct held_event *discard,
                      struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    AUTO_TABLE struct table table = TABLE_CLOSED;
    AUTO_BUFFER struct buffer words = { 0 };
    struct held_event event = { .kind = HELD_EVENT_TAKE_BACK, .target = discard->number };
    struct held_entry after, before;
    struct table_row row;
    int result = open_whole_table(holdings, discard, &table, error);

    for (uint32_t position = 0; result >= 0 && table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &after, &before);
        const struct held_entry now = held_view_find(draft.view, row.key);
        /* What has been done there since must stay within reach of `undo`. */
        if (!is_same_entry(&now, &after) && !is_folder_or_nothing(&now))
            event.kind = HELD_EVENT_STEP;
        if ((result = lay_over(holdings, &draft, &before, &after)) < 0)
            holdings_fail(holdings, "merge", result, error);
    }
    if (result < 0 || draft_sort(&draft) < 0)
        return result < 0 ? -1 : error_set(error, "out of memory");
    event.changes = steps_count_changes(&draft);
    buffer_append(&words, "agentsentry\0discard\0--undo", sizeof "agentsentry\0discard\0--undo");
    return seal_draft(holdings, alteration, &draft, event, &words, error);
}
