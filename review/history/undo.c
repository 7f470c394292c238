/* log, undo, undo --undo and apply --undo. */
#include <time.h>

#include "base/clock.h"
#include "base/host.h"
#include "review/apply/replaced.h"
#include "review/git/git.h"
#include "review/history/revert.h"
#include "support/json.h"
#include "support/pager.h"
#include "support/say.h"

#define JSON_VERSION 1
#define COMMAND_COLUMNS 200

static json_t *step_as_json(const struct held_store *store, const struct held_event *step, size_t number)
{
    AUTO_BUFFER struct buffer words = { 0 };
    json_t *command = json_array();

    int result = held_read_command(store, step, &words);
    if (result < 0)
        buffer_truncate(&words, 0);
    if (result == -ENOMEM)
        json_decref(TAKE(command));
    for (const char *word = words.data; word && word < words.data + words.size; word += strlen(word) + 1)
        if (json_array_append_new(command, json_from_text(word)) < 0)
            json_decref(TAKE(command));
    return json_pack("{sI so so sI}", "step", (json_int_t)number, "time", json_from_time(step->time, 6), "command",
                     command, "changes", (json_int_t)step->changes);
}

static int print_json(const struct holdings *holdings, const struct timeline *timeline)
{
    json_t *steps = json_array();

    for (size_t index = 0; index < timeline->count; index++)
        if (json_array_append_new(steps, step_as_json(&holdings->store, timeline->steps[index], index + 1)) < 0)
            json_decref(TAKE(steps));
    return json_print(
        json_pack("{si so so}", "version", JSON_VERSION, "name", json_from_text(holdings->state.name), "steps", steps));
}

static const char *describe_briefly(const struct held_store *store, const struct held_event *step, struct buffer *text)
{
    steps_describe(store, step, text);
    if (text->size > COMMAND_COLUMNS) {
        buffer_truncate(text, COMMAND_COLUMNS);
        buffer_append_text(text, "...");
    }
    return buffer_text(text);
}

static int print_table(const struct held_store *store, const struct timeline *timeline)
{
    pager_start();
    if (timeline->count)
        printf("%4s  %-19s  %7s  %s\n", "STEP", "TIME", "CHANGES", "COMMAND");
    else
        say("there are no steps here; `agentsentry ls` lists every sandbox");
    for (size_t index = 0; index < timeline->count; index++) {
        const struct held_event *step = timeline->steps[index];
        AUTO_BUFFER struct buffer command = { 0 };
        time_t seconds = step->time / NS_PER_SECOND;
        char time[32];

        strftime(time, sizeof time, "%F %T", localtime_r(&seconds, &(struct tm){ 0 }));
        print_line("%4zu  %s  %7u  %s", index + 1, time, step->changes, describe_briefly(store, step, &command));
    }
    return pager_finish(0);
}

int review_log(const struct sandbox_state *state, const struct review_request *request)
{
    AUTO_HOLDINGS struct holdings holdings = HOLDINGS_CLOSED;
    AUTO_TIMELINE struct timeline timeline = { 0 };
    struct error error = { "out of memory" };

    if (holdings_open(&holdings, state, false, &error) < 0 || timeline_read(&timeline, &holdings.store) < 0)
        return say_failure(&error);
    held_store_unlock(&holdings.store);
    holdings_say_damage(&holdings);
    return request->form == DIFF_JSON ? print_json(&holdings, &timeline) : print_table(&holdings.store, &timeline);
}

static int say_nothing_to_undo(const struct holdings *holdings, const struct timeline *timeline)
{
    if (timeline_last(timeline, &holdings->store, HELD_EVENT_APPLY))
        say("there is no step to undo; `agentsentry apply --undo` takes back the last apply");
    else
        say("there is no step to undo; `agentsentry ls` lists every sandbox");
    return EXIT_INCOMPLETE;
}

static int undo(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    const struct review_request *request = alteration->request;
    AUTO_TIMELINE struct timeline timeline;
    AUTO_BUFFER struct buffer command = { 0 };

    if (timeline_read(&timeline, &holdings->store) < 0)
        return error_set(error, "out of memory");
    if (holdings->has_unsealed)
        return holdings_fail(holdings, "undo", -ENOSPC, error);
    if (request->has_step && request->step > timeline.count)
        return error_set(error, "there is no step %zu; `agentsentry log` lists the %zu that there are", request->step,
                         timeline.count);
    if (request->has_step && request->step == timeline.count) {
        say("there is no step after step %zu", request->step);
        return 0;
    }
    if (!timeline.count)
        return say_nothing_to_undo(holdings, &timeline);

    /* The last step is the last that `log` would have shown. */
    size_t end = timeline.count;
    while (!request->has_step && end > 1 && timeline.steps[end - 1]->number > alteration->known_events)
        end--;
    size_t first = request->has_step ? request->step : end - 1;
    describe_briefly(&holdings->store, timeline.steps[first], &command);
    if (revert_steps(holdings, alteration, &timeline, first, end, error) < 0)
        return -1;
    if (end - first == 1)
        say("undid step %zu of sandbox %s: %s", end, holdings->state.name, buffer_text(&command));
    else
        say("undid steps %zu to %zu of sandbox %s", first + 1, end, holdings->state.name);
    say("`agentsentry undo --undo` brings %s back", end - first == 1 ? "it" : "them");
    return 0;
}

int review_undo(const struct sandbox_state *state, const struct review_request *request)
{
    return running_alter(state, request, undo);
}

static int undo_undo(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    AUTO_TIMELINE struct timeline timeline;

    if (timeline_read(&timeline, &holdings->store) < 0)
        return error_set(error, "out of memory");
    const struct held_event *event = timeline_last(&timeline, &holdings->store, HELD_EVENT_UNDO);
    if (!event) {
        say("there is no undone step to bring back");
        return EXIT_INCOMPLETE;
    }
    int count = repeat_steps(holdings, alteration, event->number, error);
    if (count >= 0)
        say("brought back %d step%s of sandbox %s", count, plural((size_t)count), holdings->state.name);
    return MIN(count, 0);
}

int review_undo_undo(const struct sandbox_state *state, const struct review_request *request)
{
    return running_alter(state, request, undo_undo);
}

/* Returns 0, 1 if a later step has changed one of its paths and it has sealed nothing, or -1. */
static int hold_again(struct holdings *holdings, uint32_t number, bool may_pass, struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { &holdings->store.view };
    const struct held_event event = { .kind = HELD_EVENT_TAKE_BACK, .target = number };
    size_t passed = 0;

    if (revert_layer(holdings, &holdings->store.events[number - 1], &draft, &passed, error) < 0)
        return -1;
    if (passed && !may_pass)
        return 1;
    int result = holdings_seal(&holdings->own, &draft, event, NULL, true);
    return result < 0 ? holdings_fail(holdings, "add to", result, error) : 0;
}

/* Later steps rest on what had landed, so they are taken off, and laid over the changes once those are held again. */
static int hold_beneath_later_steps(struct holdings *holdings, const struct timeline *timeline, uint32_t number,
                                    struct error *error)
{
    const struct alteration heedless = { .apply = number };
    size_t first = timeline->count;

    while (first && timeline->steps[first - 1]->number > number)
        first--;
    if (first < timeline->count && revert_steps(holdings, &heedless, timeline, first, timeline->count, error) < 0)
        return -1;
    return hold_again(holdings, number, true, error);
}

static int repeat_later_steps(struct holdings *holdings, uint32_t apply, struct error *error)
{
    for (size_t index = apply, count = holdings->store.count; index < count; index++) {
        const struct held_event *event = &holdings->store.events[index];

        if (event->kind == HELD_EVENT_UNDO && event->changes == apply &&
            repeat_steps(holdings, &(struct alteration){ 0 }, event->number, error) < 0)
            return -1;
    }
    return 0;
}

/* Its folder goes last, so an apply that is taken back and still has one was cut short in that. */
static const struct held_event *find_apply(const struct timeline *timeline, const struct held_store *store)
{
    const struct held_event *standing = timeline_last(timeline, store, HELD_EVENT_APPLY);

    for (size_t index = store->count; index-- > 0 && &store->events[index] != standing;) {
        const struct held_event *event = &store->events[index];
        AUTO_CLOSE int folder = event->kind == HELD_EVENT_APPLY && timeline->fates[event->number].is_restored
                                    ? replaced_open(store, replaced_number(store, event), false)
                                    : -1;
        if (folder >= 0)
            return event;
    }
    return standing;
}

static int put_host_back(struct holdings *holdings, int folder, bool force)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    change_set_begin(&set, holdings, SET_FOR_REVIEW);
    bool is_clear = git_may_take_back(set.state, folder, &error) == 0;
    if (!is_clear)
        say("cannot put back git's refs and index: %s; %s", error.message,
            force ? "they stay as they are" : "--force puts back only the files");
    if ((!is_clear && !force) || !replaced_check(&set, folder, force)) {
        say("nothing was put back");
        return EXIT_INCOMPLETE;
    }
    if (is_clear && git_take_back(set.state, folder, &error) < 0) {
        say("cannot put back git's refs and index: %s", error.message);
        return EXIT_INCOMPLETE;
    }
    return replaced_restore(&set, folder) ? 0 : EXIT_INCOMPLETE;
}

static int undo_apply(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    const struct held_store *store = &holdings->store;
    AUTO_TIMELINE struct timeline timeline;

    if (timeline_read(&timeline, store) < 0)
        return error_set(error, "out of memory");
    /* One that was cut short has no event, and its changes are all still held. */
    AUTO_CLOSE int folder = replaced_open(store, replaced_number(store, NULL), false);
    const struct held_event *apply = folder >= 0 ? NULL : find_apply(&timeline, store);
    uint32_t number = replaced_number(store, apply), event = apply ? apply->number : 0;
    if (apply)
        folder = replaced_open(store, number, false);
    if (folder < 0) {
        say("there is no apply to undo here; what one replaced is kept for seven days, unless it is pruned");
        return EXIT_INCOMPLETE;
    }
    bool is_held = !event || timeline.fates[event].is_restored;
    int status = (event ? is_held : replaced_is_empty(folder))
                     ? 0
                     : put_host_back(holdings, folder, alteration->request->is_forced);
    if (status == 0 && !is_held && (status = hold_again(holdings, event, false, error)) > 0)
        status = hold_beneath_later_steps(holdings, &timeline, event, error);
    if (status == 0 && event)
        status = repeat_later_steps(holdings, event, error);
    if (status != 0)
        return status;
    replaced_remove(store, number);
    say("the host is as it was before that apply, and its changes are held in sandbox %s", holdings->state.name);
    return 0;
}

int review_undo_apply(const struct sandbox_state *state, const struct review_request *request)
{
    return running_alter(state, request, undo_apply);
}
