/* discard, and discard --undo. */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/history/amend.h"
#include "review/history/prune.h"
#include "review/history/revert.h"
#include "review/history/seal.h"
#include "review/sandboxes.h"
#include "review/seen.h"
#include "review/selection.h"
#include "state/discarded.h"
#include "support/say.h"

#define LEAST_ROOM_TO_SEAL (32 * KIB)

static int check_reachable(const struct held_draft *draft, const char *key, const char *named, struct error *error)
{
    AUTO_BUFFER struct buffer folder = { 0 };

    buffer_append_text(&folder, key);
    for (char *slash; !folder.failed && (slash = strrchr(folder.data, '/'));) {
        *slash = '\0';
        const struct held_entry above = draft_look(draft, folder.data);
        if (held_is_present(&above) && !held_is_folder(&above))
            return error_set(error, "%s cannot come back while a file has the place of %s; discard that too", named,
                             above.path);
    }
    return 0;
}

/* A path may count from the top, so `where` tells how the first was taken. */
static int drop_paths(const struct change_set *set, char *const *paths, struct held_draft *draft, struct buffer *where,
                      struct error *error)
{
    AUTO_BUFFER struct buffer key = { 0 };

    for (char *const *path = paths; *path; path++) {
        if (!select_find_key(set, *path, &key))
            return error_set(error, "no change is held at %s; `agentsentry diff --stat` lists them", *path);
        if (path == paths && key.data[1])
            buffer_format(where, ", at %s%s%s", key.data[0] == HELD_AREA_HOME ? "~/" : "", key.data + 2,
                          path[1] ? " and elsewhere" : "");
        draft_reveal(draft, key.data);
    }
    for (char *const *path = paths; *path; path++)
        if (select_find_key(set, *path, &key) && check_reachable(draft, key.data, *path, error) < 0)
            return -1;
    return draft_complete(draft) < 0 ? error_set(error, "out of memory") : 0;
}

static bool has_own_content(const struct held_entry *entry)
{
    return held_is_file(entry) && entry->links <= 1 && entry->content.number;
}

/* On a full disk there is no room even to record the discard, until the content has gone. */
static void free_content(const struct holdings *holdings, const struct held_entry *entry)
{
    AUTO_CLOSE int fd = has_own_content(entry) ? held_open_blob(&holdings->store, &entry->content) : -1;

    if (fd >= 0 && truncate(path_of_fd(fd).text, 0) < 0)
        return;
}

static int add_unsealed(void *draft, struct held_run *run)
{
    return run->is_alive ? 0 : seal_preview(run, draft);
}

static int free_unsealed(struct holdings *holdings, char *const *paths, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    AUTO_BUFFER struct buffer key = { 0 };

    change_set_begin(&set, holdings, SET_FOR_REVIEW);
    held_for_each_run(&holdings->store, add_unsealed, &set.draft);
    for (; *paths; paths++)
        for (size_t index = select_find_key(&set, *paths, &key) ? 0 : set.draft.count; index < set.draft.count; index++)
            if (!strcmp(set.draft.items[index]->key, key.data) ||
                held_key_beneath(set.draft.items[index]->key, key.data))
                free_content(holdings, &set.draft.items[index]->entry);
    change_set_close(&set);
    return holdings_lock(holdings, error)
               ?: holdings->has_unsealed ? holdings_fail(holdings, "seal", -ENOSPC, error)
                                         : 0;
}

static struct held_entry dropped_by(const struct held_draft *draft, size_t index)
{
    const struct draft_item *item = draft->items[index];

    return !item->is_idle && item->entry.kind == HELD_NOTHING ? held_view_find(draft->view, item->key)
                                                              : held_nothing(item->key);
}

/* Content must not be freed for a discard that then fails all the same. */
static bool would_make_room(const struct held_draft *draft)
{
    uint64_t bytes = 0;

    for (size_t index = 0; index < draft->count; index++) {
        const struct held_entry before = dropped_by(draft, index);
        bytes += has_own_content(&before) && before.content.size ? MAX(before.content.size, PAGE_BYTES) : 0;
    }
    return bytes >= LEAST_ROOM_TO_SEAL;
}

static int seal_discard(struct holdings *holdings, struct held_draft *draft, bool *is_undoable)
{
    const struct held_event event = { .kind = HELD_EVENT_DISCARD };

    seen_forget(holdings, draft, false);
    int result = holdings_seal(&holdings->own, draft, event, NULL, true);
    if ((result != -ENOSPC && result != -EDQUOT) || !would_make_room(draft))
        return result;
    *is_undoable = false;
    for (size_t index = 0; index < draft->count; index++) {
        const struct held_entry before = dropped_by(draft, index);
        free_content(holdings, &before);
    }
    return holdings_seal(&holdings->own, draft, event, NULL, true);
}

static int finish_discard(struct holdings *holdings, const struct alteration *alteration, struct held_draft *draft,
                          bool is_undoable, const char *where, struct error *error)
{
    if (running_check_draft(alteration, draft, error) < 0)
        return -1;
    size_t count = steps_count_changes(draft);
    int result = seal_discard(holdings, draft, &is_undoable);
    if (result < 0)
        return holdings_fail(holdings, "drop", result, error);
    is_undoable &= !prune_if_short(holdings);
    say("discarded %zu change%s of sandbox %s%s%s", count, plural(count), holdings->state.name, where,
        is_undoable ? "; `agentsentry discard --undo` takes that back"
                    : ", for good, since the disk is short of space");
    return 0;
}

static int discard_paths(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    AUTO_BUFFER struct buffer where = { 0 };
    bool is_undoable = !holdings->has_unsealed;

    if (holdings->has_unsealed && free_unsealed(holdings, alteration->request->paths, error) < 0)
        return -1;
    change_set_begin(&set, holdings, SET_FOR_REVIEW);
    return drop_paths(&set, alteration->request->paths, &draft, &where, error)
               ?: finish_discard(holdings, alteration, &draft, is_undoable, buffer_text(&where), error);
}

/* A run that was given a name of its own beside another has only its steps. */
static int discard_own_steps(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    AUTO_TIMELINE struct timeline timeline;
    uint32_t run = state_recall_run(alteration->named);
    size_t passed = 0;

    if (timeline_read(&timeline, &holdings->store) < 0)
        return error_set(error, "out of memory");
    for (size_t index = timeline.count; index-- > 0;)
        if (held_layer_run(timeline.steps[index]->layer) == run &&
            revert_layer(holdings, timeline.steps[index], &draft, &passed, error) < 0)
            return -1;
    if (passed)
        say("%zu of its changes stay%s in sandbox %s, since later steps have built on them", passed,
            passed == 1 ? "s" : "", holdings->state.name);
    if (draft_complete(&draft) < 0)
        return error_set(error, "out of memory");
    return draft.count ? finish_discard(holdings, alteration, &draft, true, "", error) : 0;
}

int review_discard(struct sandbox_state *state, const struct review_request *request)
{
    struct error error;

    if (request->paths)
        return running_alter(state, request, discard_paths);
    if (state_lock(state, &error) < 0)
        return say_failure(&error);
    int status = state->holder && sandbox_has_history(state) ? running_alter(state, request, discard_own_steps) : 0;
    if (status != 0)
        return status;
    int kept = state_discard(state, &error);
    if (kept < 0)
        return say_failure(&error);
    prune_expired_daily();
    say("discarded sandbox %s%s", state->name,
        kept && !prune_if_short(NULL) ? "; `agentsentry discard --undo` brings it back" : "");
    return 0;
}

static int undo_discard(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    AUTO_TIMELINE struct timeline timeline;

    if (timeline_read(&timeline, &holdings->store) < 0)
        return error_set(error, "out of memory");
    const struct held_event *discard = timeline_last(&timeline, &holdings->store, HELD_EVENT_DISCARD);
    bool is_yield = discard && discard->kind == HELD_EVENT_YIELD;
    if (!discard || restore_discarded(holdings, alteration, discard, error) < 0)
        return discard ? -1 : error_set(error, "sandbox %s has changed meanwhile; try again", holdings->state.name);
    say("what was discarded is held again in sandbox %s%s", holdings->state.name,
        is_yield ? "; run with --on-conflict held to go on with it" : "");
    return 0;
}

static int64_t last_discard_in(const struct sandbox_state *state)
{
    AUTO_HOLDINGS struct holdings holdings = HOLDINGS_CLOSED;
    AUTO_TIMELINE struct timeline timeline = { 0 };
    struct error ignored;

    if (holdings_open(&holdings, state, false, &ignored) < 0 || timeline_read(&timeline, &holdings.store) < 0)
        return 0;
    const struct held_event *discard = timeline_last(&timeline, &holdings.store, HELD_EVENT_DISCARD);
    return discard ? discard->time : 0;
}

int review_undo_discard(const char *name, const struct review_request *request)
{
    CLEANUP(state_list_free) struct state_list live = { 0 }, gone = { 0 };
    struct sandbox_state *latest = NULL, *whole = NULL;
    int64_t time = 0;
    struct error error;

    if (sandboxes_list_here(&live, &gone, name, &error) < 0)
        return say_failure(&error);
    for (struct sandbox_state *state = live.items; state < live.items + live.count; state++) {
        int64_t own = last_discard_in(state);
        latest = own > time ? state : latest;
        time = MAX(time, own);
    }
    if (gone.count && gone.items->discarded_at > MAX(time, clock_now(CLOCK_REALTIME) - UNDO_LIFETIME))
        whole = gone.items;
    if (!whole && latest)
        return running_alter(latest, request, undo_discard);
    if (!whole) {
        say("there is no discard to undo here; what one dropped is kept for seven days, unless it is pruned");
        return EXIT_INCOMPLETE;
    }
    AUTO_FREE char *old_name = mem_strdup(whole->name);
    if (state_restore(whole, &error) < 0)
        return say_failure(&error);
    if (old_name && strcmp(old_name, whole->name) != 0)
        say("sandbox %s is back as %s, since its name is in use; `agentsentry diff %s` shows it", old_name, whole->name,
            whole->name);
    else
        say("sandbox %s is back", whole->name);
    return 0;
}
