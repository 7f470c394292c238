#include "review/history/steps.h"

#include "base/clock.h"
#include "base/memory.h"
#include "review/git/git.h"
#include "review/ignored.h"
#include "review/risk/risk.h"
#include "support/say.h"

#define MOST_RISKS_NAMED 5

static bool is_step(const struct held_event *event)
{
    return event->kind == HELD_EVENT_STEP || event->kind == HELD_EVENT_YIELD;
}

static bool stands(const struct timeline *timeline, const struct held_event *event)
{
    return !timeline->fates[event->number].undone_by && !timeline->fates[event->number].is_restored;
}

static void follow_event(struct timeline *timeline, const struct held_store *store, const struct held_event *event)
{
    if (!event->target || event->target >= event->number || event->kind == HELD_EVENT_UPKEEP)
        return;
    if (event->kind != HELD_EVENT_UNDO) {
        timeline->fates[event->target].is_restored = true;
        return;
    }
    for (uint32_t number = event->target; number <= MIN(event->last_target, event->number - 1); number++)
        if (is_step(&store->events[number - 1]) && stands(timeline, &store->events[number - 1]))
            timeline->fates[number].undone_by = event->number;
}

int timeline_read(struct timeline *timeline, const struct held_store *store)
{
    *timeline = (struct timeline){ mem_alloc_array(store->count + 1, sizeof *timeline->fates),
                                   mem_alloc_array(store->count + 1, sizeof(const struct held_event *)) };
    if (!timeline->fates || !timeline->steps)
        return -ENOMEM;
    for (size_t index = 0; index < store->count; index++)
        follow_event(timeline, store, &store->events[index]);
    for (size_t index = 0; index < store->count; index++) {
        const struct held_event *event = &store->events[index];

        if (stands(timeline, event) && is_step(event))
            timeline->steps[timeline->count++] = event;
        else if (stands(timeline, event) && event->kind == HELD_EVENT_APPLY && !event->changes)
            timeline->count = 0;
    }
    return 0;
}

void timeline_free(struct timeline *timeline)
{
    mem_free(timeline->fates);
    mem_free((void *)timeline->steps);
}

static bool has_steps_to_repeat(const struct timeline *timeline, const struct held_event *undo)
{
    for (uint32_t number = undo->target; number <= MIN(undo->last_target, undo->number - 1); number++)
        if (timeline->fates[number].undone_by == undo->number && !timeline->fates[number].is_restored)
            return true;
    return false;
}

const struct held_event *timeline_last(const struct timeline *timeline, const struct held_store *store,
                                       enum held_event_kind kind)
{
    for (size_t index = store->count; index-- > 0;) {
        const struct held_event *event = &store->events[index];

        if (event->kind != kind && (kind != HELD_EVENT_DISCARD || event->kind != HELD_EVENT_YIELD))
            continue;
        if (kind == HELD_EVENT_UNDO ? has_steps_to_repeat(timeline, event) : stands(timeline, event))
            return kind == HELD_EVENT_UNDO || clock_now(CLOCK_REALTIME) - event->time < UNDO_LIFETIME ? event : NULL;
    }
    return NULL;
}

/* What became of a path, where `before` is the entry that `after` replaced. */
static enum change_kind kind_of_step(const struct held_entry *before, const struct held_entry *after)
{
    bool is_own = before->kind != HELD_NOTHING && before->kind != HELD_UNCHANGED;
    bool was_there = is_own ? held_is_present(before) : held_has_base(after);

    if (after->kind == HELD_UNCHANGED || after->kind == HELD_NOTE || before->kind == HELD_NOTE || !*after->path)
        return CHANGE_NONE;
    if (after->kind == HELD_NOTHING && held_has_base(before))
        return before->kind == HELD_DELETED ? CHANGE_ADDED : CHANGE_MODIFIED;
    if (was_there != held_is_present(after))
        return was_there ? CHANGE_DELETED : CHANGE_ADDED;
    if (!was_there)
        return CHANGE_NONE;
    if (after->node.mode != (is_own ? before->node.mode : after->base.mode))
        return CHANGE_MODIFIED;
    if (after->link_text)
        return is_own && before->link_text && strcmp(before->link_text, after->link_text) == 0 ? CHANGE_NONE
                                                                                               : CHANGE_MODIFIED;
    if (!S_ISREG(after->node.mode))
        return CHANGE_NONE;
    if (held_borrows(after))
        return strcmp(after->source, is_own ? before->source ?: "" : after->key) == 0 && !before->content.number
                   ? CHANGE_TOUCHED
                   : CHANGE_MODIFIED;
    return after->content.hash == (is_own ? before->content.hash : after->original.hash) ? CHANGE_TOUCHED
                                                                                         : CHANGE_MODIFIED;
}

/* A folder that comes or goes with its content is not counted. */
static enum change_kind counted_kind(const struct held_draft *draft, size_t index)
{
    const struct draft_item *item = draft->items[index];
    const struct held_entry before = held_view_find(draft->view, item->key);
    enum change_kind kind = item->is_idle ? CHANGE_NONE : kind_of_step(&before, &item->entry);
    bool has_content = index + 1 < draft->count && held_key_beneath(draft->items[index + 1]->key, item->key);

    return kind == CHANGE_TOUCHED || (kind != CHANGE_MODIFIED && has_content) ? CHANGE_NONE : kind;
}

uint32_t steps_count_changes(const struct held_draft *draft)
{
    uint32_t count = 0;

    for (size_t index = 0; index < draft->count; index++)
        count += counted_kind(draft, index) != CHANGE_NONE;
    return count;
}

static void append_count(struct buffer *text, size_t count, const char *what)
{
    if (count)
        buffer_format(text, "%s%zu %s", text->size ? ", " : "", count, what);
}

/* A file that is gone is no change of the set's, so it counts as its folder does. */
static const struct change *find_nearest(const struct change_set *set, const struct held_entry *entry,
                                         struct buffer *path)
{
    const struct area *area = change_set_area(set, entry->key[0]);
    const struct change *change = area_find_change(area, entry->path);

    buffer_truncate(path, 0);
    buffer_append_text(path, entry->path);
    for (char *slash; !change && !path->failed && (slash = strrchr(path->data, '/'));) {
        *slash = '\0';
        change = area_find_change(area, path->data);
    }
    return change;
}

uint32_t steps_count_unlisted(const struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 };
    uint32_t count = 0;

    for (size_t index = 0; set->git_dirs && index < set->draft.count; index++) {
        const struct held_entry *entry = &set->draft.items[index]->entry;
        const struct change *change = entry->key[0] == HELD_AREA_HOME ? NULL : find_nearest(set, entry, &path);
        count += change && change->is_unlisted && counted_kind(&set->draft, index) != CHANGE_NONE;
    }
    return count;
}

static struct change_counts count_step(const struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 };
    struct change_counts counts = { 0 };

    for (size_t index = 0; index < set->draft.count; index++) {
        const struct held_entry *entry = &set->draft.items[index]->entry;
        enum change_kind kind = entry->key[0] == HELD_AREA_HOME ? CHANGE_NONE : counted_kind(&set->draft, index);
        const struct change *change = kind == CHANGE_NONE ? NULL : find_nearest(set, entry, &path);

        if (kind == CHANGE_NONE || (change && change->is_unlisted))
            continue;
        counts.total++;
        counts.conflicts += change && change->held == entry && change->conflict;
        if (change && change->is_folded)
            counts.ignored++;
        else if (change && change->git_path)
            counts.in_git++;
        else
            ++*(kind == CHANGE_ADDED ? &counts.added : kind == CHANGE_DELETED ? &counts.deleted : &counts.modified);
    }
    return counts;
}

void steps_advise(const char *name, struct strings *lines)
{
    strings_adopt(
        lines, mem_format("review with `agentsentry diff %s`, then `agentsentry apply %s` or `agentsentry discard %s`",
                          name, name, name));
}

void steps_summarise(const struct change_set *set, struct strings *lines)
{
    AUTO_BUFFER struct buffer parts = { 0 }, path = { 0 }, step = { 0 };
    AUTO_TIMELINE struct timeline timeline;
    struct change_counts counts = count_step(set);
    const char *name = set->state->name;
    size_t risks = 0;

    if (timeline_read(&timeline, &set->holdings->store) < 0 || counts.total == 0)
        return;
    append_count(&parts, counts.added, "added");
    append_count(&parts, counts.modified, "modified");
    append_count(&parts, counts.deleted, "deleted");
    append_count(&parts, counts.in_git, "in .git");
    append_count(&parts, counts.ignored, "ignored");
    if (timeline.count)
        buffer_format(&step, " as step %zu", timeline.count + 1);
    strings_adopt(lines, mem_format("%zu change%s held (%s)%s; the host is unchanged", counts.total,
                                    plural(counts.total), buffer_text(&parts), buffer_text(&step)));
    for_each_change(change, set)
        if (change->risk && !change->is_folded && held_is_present(change->held) && ++risks <= MOST_RISKS_NAMED)
            strings_adopt(
                lines, mem_format("would %s: %s (%s)", risk_effect(change), change_path(change, &path), change->risk));
    if (risks > MOST_RISKS_NAMED)
        strings_adopt(lines, mem_format("would run on the host: %zu more", risks - MOST_RISKS_NAMED));
    if (counts.conflicts)
        strings_adopt(lines, mem_format("%zu of them conflict%s with what the host has now", counts.conflicts,
                                        counts.conflicts == 1 ? "s" : ""));
    steps_advise(name, lines);
}

void steps_describe(const struct held_store *store, const struct held_event *event, struct buffer *text)
{
    AUTO_BUFFER struct buffer words = { 0 };

    if (held_read_command(store, event, &words) < 0)
        buffer_append_text(text, "(the record of its command is damaged)");
    else if (!words.size)
        buffer_append_text(text, "(in the background)");
    for (const char *word = words.data; word && word < words.data + words.size; word += strlen(word) + 1) {
        buffer_append_text(text, word > words.data ? " " : "");
        append_shell_word(text, word);
    }
}

/* Each item's `seen` is the entry that the step replaced. */
static int read_step(struct change_set *set, const struct held_event *event)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;
    struct held_entry after, before;
    struct table_row row;
    int result = held_open_table(&set->holdings->store, event, &table);

    for (uint32_t position = 0; result == 0 && table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &after, &before);
        enum change_kind kind = kind_of_step(&before, &after);
        if (after.kind == HELD_NOTHING && held_has_base(&before) && S_ISREG(before.base.mode)) {
            /* It is the host's file again. */
            after.node = (struct held_node){ .id = 1, .size = before.original.size, .mode = before.base.mode };
            after.kind = HELD_ADDED;
            after.content = before.original;
            after.source = after.key;
        } else if (after.kind == HELD_NOTHING && kind != CHANGE_NONE) {
            after.kind = HELD_DELETED;
            after.base.mode = before.node.mode;
        }
        struct draft_item *item = draft_put_copy(&set->draft, &after);
        before.key = before.path = "";
        before.link_text = draft_keep_text(&set->draft, before.link_text);
        before.source = draft_keep_text(&set->draft, before.source);
        before.xattrs_size = 0;
        if (item)
            item->seen = draft_keep(&set->draft, &before, sizeof before);
    }
    return result ?: table.has_lost_rows ? -EBADMSG : 0;
}

static void examine_past(struct change *change)
{
    const struct draft_item *item = container_of(change->held, struct draft_item, entry);
    const struct held_entry *was = item->seen;

    if (!was)
        return;
    change->was = was;
    change->kind = kind_of_step(was, change->held);
    if (change->kind != CHANGE_ADDED && change->kind != CHANGE_NONE) {
        bool is_own = held_is_present(was) && was->kind != HELD_UNCHANGED;
        change->host.st_mode = is_own ? was->node.mode : change->held->base.mode;
        change->host.st_size = (off_t)(is_own ? was->node.size : change->held->base.size);
    }
    for (struct change *above = change->parent; above && change_is_real(change); above = above->parent)
        above->holds_changes = true;
}

int change_set_load_step(struct change_set *set, const struct sandbox_state *state, size_t step, struct error *error)
{
    struct holdings *holdings = change_set_open_store(set, state, error);
    AUTO_TIMELINE struct timeline timeline = { 0 };

    if (!holdings)
        return -1;
    change_set_begin(set, holdings, SET_FOR_HISTORY);
    int result = timeline_read(&timeline, &holdings->store);
    if (result == 0 && (step < 1 || step > timeline.count))
        return error_set(error, "there is no step %zu; `agentsentry log` lists the %zu that there are", step,
                         timeline.count);
    if (result < 0 || (result = read_step(set, timeline.steps[step - 1])) < 0)
        return holdings_fail(holdings, "read", result, error);
    held_store_unlock(&holdings->store);
    if (change_set_list(set, error) < 0)
        return -1;
    for_each_change(change, set)
        examine_past(change);
    if (ignored_mark(set) < 0 || git_examine(set) < 0)
        return error_set(error, "out of memory");
    for_each_change(change, set)
        change->is_folded = change->is_ignored;
    return 0;
}
