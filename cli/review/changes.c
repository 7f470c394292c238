/* agentsentry diff, log, undo, apply, discard and prune. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/life/reach.h"
#include "review/review.h"
#include "support/json.h"
#include "support/say.h"
#include "support/units.h"

static int settle(const char *name, struct strings *busy, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    AUTO_CALL struct control_call call = { 0 };
    int socket = reach_connect(&state, name, error);

    if (socket < 0)
        return state.running ? -1 : 0;
    /* One that is ending seals what it has by itself. */
    if (control_ask(&call, socket, "settle", json_object(), 0) < 0)
        return call.code == -ECONNRESET ? 0 : error_set(error, "sandbox %s: %s", name, call.error.message);
    if (json_is_false(json_object_get(call.result, "sealed")))
        return error_set(error,
                         "sandbox %s cannot seal its changes, as on a full disk; make room, or `agentsentry stop %s`",
                         name, name);
    const json_t *keys = json_object_get(call.result, "writing");
    for (size_t index = 0; index < json_array_size(keys); index++)
        strings_adopt(busy, control_read_text(json_array_get(keys, index)));
    return 0;
}

static int read_request(struct review_request *request, const struct invocation *call, struct error *error)
{
    uint64_t step = 0;

    if (call->rest && !*call->rest)
        return error_set(error, "no path follows `--`; leave it out to mean every change");
    if (call->step && parse_count(call->step, UINT32_MAX, &step, error) < 0)
        return error_set(error, "a step is a number, as `agentsentry log` lists them");
    if (call->undo && (call->rest || call->step || call->patch || call->branch || call->all))
        return error_set(error, "%s --undo takes back the last %s whole, so it takes only a NAME", call->command->name,
                         call->command->name);
    *request = (struct review_request){
        .paths = (char **)call->rest,
        .is_for_all = call->all,
        .is_forced = call->force,
        .chooses_hunks = call->patch,
        .branch = call->branch,
        .form = call->json   ? DIFF_JSON
                : call->stat ? DIFF_STAT
                             : DIFF_PATCH,
        .has_step = call->step,
        .step = step,
        .settle = settle,
    };
    return 0;
}

/* As review_find_sandbox(), and it reads the command's flags too. */
static int begin(struct sandbox_state *state, struct review_request *request, const struct invocation *call,
                 enum sandbox_need need, struct error *error)
{
    if (read_request(request, call, error) < 0)
        return -1;
    int found = review_find_sandbox(state, call->id, need, error);
    if (found == -1 && call->id && need != NEED_HISTORY && (strpbrk(call->id, "./") || access(call->id, F_OK) == 0))
        return error_set(error, "no sandbox is named %s; a path goes after `--`, as in `agentsentry %s -- %s`",
                         call->id, call->command->name, call->id);

    return found;
}

int command_diff(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_request request;

    if (call->stat && call->json)
        return error_set(error, "diff takes --stat or --json, not both");
    if (call->no_pager)
        setenv("AGENTSENTRY_PAGER", "", 1);
    int found = begin(&state, &request, call, call->step ? NEED_HISTORY : NEED_CHANGES, error);
    if (found == 0 && !call->step)
        found = review_find_sandbox(&state, NULL, NEED_CHANGES_OR_HOME, error);
    if (found == 0 && !call->step && !call->json && isatty(STDERR_FILENO))
        review_say_nothing_is_held();
    return found < 0 ? -1 : review_diff(&state, &request);
}

int command_log(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_request request;

    if (call->no_pager)
        setenv("AGENTSENTRY_PAGER", "", 1);
    return begin(&state, &request, call, NEED_HISTORY, error) < 0 ? -1 : review_log(&state, &request);
}

int command_undo(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_request request;

    if (begin(&state, &request, call, NEED_HISTORY, error) < 0)
        return -1;
    return call->undo ? review_undo_undo(&state, &request) : review_undo(&state, &request);
}

int command_apply(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_request request;
    int found = begin(&state, &request, call, call->undo ? NEED_APPLIED : NEED_TO_APPLY, error);

    if (found == -2) {
        say("%s", error->message);
        return 1;
    }
    if (found == 0 && !call->rest && !call->undo) {
        review_say_nothing_is_held();
        return 0;
    }
    if (call->branch && (call->rest || call->patch))
        return error_set(error, "apply --branch lands all the work on that branch, so it takes neither paths nor -p");
    return found < 0 ? -1 : call->undo ? review_undo_apply(&state, &request) : review_apply(&state, &request);
}

int command_discard(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_request request;

    if (call->undo)
        return read_request(&request, call, error) < 0 ? -1 : review_undo_discard(call->id, &request);
    int found = begin(&state, &request, call, call->rest ? NEED_CHANGES_OR_HOME : NEED_TO_DISCARD, error);
    if (found == 0 && !call->rest) {
        review_say_nothing_is_held();
        return 0;
    }
    return found < 0 ? -1 : review_discard(&state, &request);
}

int command_prune(const struct invocation *call, struct error *error)
{
    return review_prune(call->all);
}
