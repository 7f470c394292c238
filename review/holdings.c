#include "review/holdings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/history/seal.h"
#include "review/history/steps.h"
#include "support/say.h"

#define SHOWN_NAME "was-shown"

int holdings_fail(const struct holdings *holdings, const char *doing, int result, struct error *error)
{
    bool is_full = result == -ENOSPC || result == -EDQUOT;

    return error_set(error, "cannot %s the changes of sandbox %s: %s%s", doing, holdings->state.name,
                     held_strerror(result), is_full ? "; make room, as with `agentsentry prune --all`" : "");
}

struct recovery {
    struct holdings *holdings;
    bool is_stuck;
};

/* What cannot be sealed, as on a full disk, stays open. It still shows in `diff`. */
static int recover_run(void *context, struct held_run *run)
{
    struct recovery *recovery = context;
    AUTO_STRINGS struct strings notes = { 0 };

    if (run->is_alive || recovery->is_stuck)
        return 0;
    int result = run->about.flags & HELD_RUN_KEEPS
                     ? seal_layer(recovery->holdings, run, &(struct seal_request){ .notes = &notes })
                     : 0;
    for (size_t index = 0; index < notes.count; index++)
        say("%s", notes.items[index]);
    recovery->is_stuck = result < 0;
    if (result >= 0)
        held_run_end(run);
    return result == -ENOSPC || result == -EDQUOT || result == -EROFS || result == -EAGAIN ? 0 : MIN(result, 0);
}

int holdings_lock(struct holdings *holdings, struct error *error)
{
    struct recovery recovery = { holdings };
    int result = held_store_lock(&holdings->store, LOCK_EX);

    if (result == 0 && holdings->state.is_of_format_1)
        result = migrate_store(holdings);
    if (result == 0)
        result = held_for_each_run(&holdings->store, recover_run, &recovery);
    holdings->has_unsealed = recovery.is_stuck;
    return result < 0 ? holdings_fail(holdings, "read", result, error) : 0;
}

int holdings_open(struct holdings *holdings, const struct sandbox_state *state, bool creates, struct error *error)
{
    *holdings = HOLDINGS_CLOSED;
    if (!state->name)
        return 0;
    if (state_open_holder(&holdings->state, state, error) < 0)
        return -1;
    if (holdings->state.is_of_format_1 && holdings->state.running && state->lock < 0)
        return error_set(error, "an older agentsentry is running sandbox %s; let it end first", holdings->state.name);
    int result = held_store_open(&holdings->store, holdings->state.folder, creates || holdings->state.is_of_format_1);
    return result < 0 ? holdings_fail(holdings, "open", result, error) : holdings_lock(holdings, error);
}

void holdings_pause(const struct holdings *holdings)
{
    held_store_unlock(&holdings->store);
}

int holdings_resume(const struct holdings *holdings, struct error *error)
{
    struct held_store now = { holdings->store.folder, holdings->store.layers };
    int result = (int)host_result(flock(now.layers, LOCK_EX)) ?: history_load(&now);

    mem_free(now.events);
    if (result < 0)
        return holdings_fail(holdings, "read", result, error);
    return now.count == holdings->store.count
               ? 0
               : error_set(error, "nothing was applied: sandbox %s has changed meanwhile", holdings->state.name);
}

void holdings_close(struct holdings *holdings)
{
    held_run_end(&holdings->own);
    held_store_close(&holdings->store);
    state_close(&holdings->state);
}

static bool has_made_room(const struct held_store *store, int result)
{
    return (result == -ENOSPC || result == -EDQUOT) && held_release_spare(store);
}

int holdings_begin(struct holdings *holdings, struct held_about about, const struct buffer *words, struct error *error)
{
    int result = holdings->own.folder >= 0 ? 0 : held_run_begin(&holdings->own, &holdings->store, about, words);

    if (has_made_room(&holdings->store, result)) {
        held_run_end(&holdings->own);
        result = held_run_begin(&holdings->own, &holdings->store, about, words);
    }
    return result < 0 ? holdings_fail(holdings, "add to", result, error) : 0;
}

int holdings_seal(struct held_run *run, struct held_draft *draft, struct held_event event, const struct buffer *words,
                  bool is_durable)
{
    const struct buffer none = { 0 };
    int result = draft_complete(draft) ?: held_run_seal(run, draft, event, words ?: &none, is_durable);

    if (result != -ENOSPC && result != -EDQUOT)
        return result;
    held_release_spare(run->store);
    held_run_trim_journal(run);
    return held_run_seal(run, draft, event, words ?: &none, is_durable);
}

/* That is over once the step has been undone, or all that is left of it applied. */
static bool has_step_with_losses(const struct held_store *store)
{
    AUTO_TIMELINE struct timeline timeline;
    bool has_one = false;

    for (size_t index = timeline_read(&timeline, store) < 0 ? 0 : timeline.count; index-- > 0;)
        has_one |= timeline.steps[index]->lost_records > 0;
    return has_one;
}

bool holdings_say_damage(const struct holdings *holdings)
{
    bool is_damaged = holdings->store.first_damaged || has_step_with_losses(&holdings->store);

    if (is_damaged)
        say("sandbox %s is damaged: its record of some changes is lost, and the rest are whole; their content is "
            "still in %s/" HELD_LAYERS,
            holdings->state.name, holdings->state.folder);
    return is_damaged;
}

struct census {
    const struct held_run *own;
    struct strings *names;
    size_t count;
    bool has_journal;
};

static int count_run(void *context, struct held_run *run)
{
    struct census *census = context;
    bool keeps = run->about.flags & HELD_RUN_KEEPS;
    AUTO_CLOSE int journal = keeps ? held_run_open_journal(run) : -1;

    census->has_journal |= journal >= 0;
    if (census->own->folder >= 0 && held_layer_run(run->layer) == held_layer_run(census->own->layer))
        return 0;
    census->count++;
    if (census->names && run->is_alive && keeps)
        strings_add(census->names, buffer_text(&run->words));
    return 0;
}

size_t holdings_count_runs(struct holdings *holdings, struct strings *names)
{
    struct census census = { &holdings->own, names };

    return held_for_each_run(&holdings->store, count_run, &census) < 0 ? census.count + 1 : census.count;
}

bool holdings_have_anything(struct holdings *holdings, bool counts_home)
{
    struct census census = { &holdings->own };
    struct held_cursor cursor;
    struct held_entry area;

    for (held_cursor_begin(&cursor, &holdings->store.view, "", HELD_CHILDREN); held_cursor_next(&cursor, &area);)
        if (counts_home || area.key[0] != HELD_AREA_HOME)
            return true;
    return held_for_each_run(&holdings->store, count_run, &census) < 0 || census.has_journal ||
           holdings->store.first_damaged || has_step_with_losses(&holdings->store);
}

const char *holdings_root(const struct holdings *holdings, char area)
{
    const struct sandbox_state *state = &holdings->state;
    size_t volume = (size_t)(area - HELD_AREA_FIRST_VOLUME);

    if (area == HELD_AREA_WORKSPACE || area == HELD_AREA_GIT)
        return area == HELD_AREA_GIT ? state->git_directory : state->workspace;
    return volume < MIN(state->volumes.count, HELD_MOST_VOLUMES) ? state->volumes.items[volume] : NULL;
}

bool holdings_were_shown(const struct holdings *holdings)
{
    return holdings->store.folder >= 0 && faccessat(holdings->store.folder, SHOWN_NAME, F_OK, 0) == 0;
}

int holdings_note_shown(const struct holdings *holdings)
{
    return mknodat(holdings->store.folder, SHOWN_NAME, S_IFREG | 0600, 0) < 0 && errno != EEXIST ? -errno : 0;
}
