/* agentsentry diff, apply and discard. */
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "review/review.h"
#include "support/say.h"

/* As review_find_sandbox(), for a command that takes paths. */
static int find_sandbox(struct sandbox_state *state, const struct invocation *call, struct error *error)
{
    if (call->rest && !*call->rest)
        return error_set(error, "no path follows `--`; leave it out to mean every change");

    int found = review_find_sandbox(state, call->id, error);
    if (found < 0 && call->id && (strpbrk(call->id, "./") || access(call->id, F_OK) == 0))
        return error_set(error, "no sandbox is named %s; a path goes after `--`, as in `agentsentry %s -- %s`",
                         call->id, call->command->name, call->id);
    return found;
}

int command_diff(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;

    if (call->stat && call->json)
        return error_set(error, "diff takes --stat or --json, not both");
    if (find_sandbox(&state, call, error) < 0)
        return -1;
    return review_diff(&state, call->json ? DIFF_JSON : call->stat ? DIFF_STAT : DIFF_PATCH, (char **)call->rest);
}

int command_apply(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    int found = find_sandbox(&state, call, error);

    if (found == 0 && !call->rest) {
        review_say_nothing_is_held();
        return 0;
    }
    return found < 0 ? -1 : review_apply(&state, (char **)call->rest, call->force);
}

int command_discard(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;

    if (call->rest)
        return error_set(error, "discard takes no paths: it drops all that a sandbox holds");

    int found = review_find_sandbox(&state, call->id, error);
    if (found < 0 || (found && (state_lock(&state, error) < 0 || state_remove(&state, error) < 0)))
        return -1;
    if (found)
        say("discarded sandbox %s", state.name);
    else
        review_say_nothing_is_held();
    return 0;
}
