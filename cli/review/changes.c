/* agentsentry diff, apply and discard. */
#include "cli/commands.h"
#include "cli/review/arguments.h"
#include "review/review.h"
#include "support/say.h"

enum {
    SWITCH_STAT,
    SWITCH_JSON
};

static const struct review_syntax diff_syntax = {
    .switches = { [SWITCH_STAT] = "--stat", [SWITCH_JSON] = "--json" },
    .takes_name = true,
    .takes_paths = true,
};
static const struct review_syntax apply_syntax = { .switches = { "--force" }, .takes_name = true, .takes_paths = true };
static const struct review_syntax discard_syntax = { .takes_name = true };

int command_diff(int argc, char **argv)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_arguments arguments;
    struct error error;
    int status;

    if (!review_parse(&diff_syntax, argc, argv, &arguments, &status))
        return status;
    if (arguments.switches[SWITCH_STAT] && arguments.switches[SWITCH_JSON]) {
        say("diff takes --stat or --json, not both");
        return EXIT_OUR_FAILURE;
    }
    if (review_find_sandbox(&state, arguments.name, &error) < 0)
        return say_failure(&error);

    enum diff_form form = arguments.switches[SWITCH_STAT] ? DIFF_STAT : DIFF_PATCH;
    return review_diff(&state, arguments.switches[SWITCH_JSON] ? DIFF_JSON : form, arguments.paths);
}

int command_apply(int argc, char **argv)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_arguments arguments;
    struct error error;
    int status;

    if (!review_parse(&apply_syntax, argc, argv, &arguments, &status))
        return status;
    int found = review_find_sandbox(&state, arguments.name, &error);
    if (found == 0 && !arguments.paths) {
        review_say_nothing_is_held();
        return 0;
    }
    return found < 0 ? say_failure(&error) : review_apply(&state, arguments.paths, arguments.switches[0]);
}

int command_discard(int argc, char **argv)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_arguments arguments;
    struct error error;
    int status;

    if (!review_parse(&discard_syntax, argc, argv, &arguments, &status))
        return status;
    int found = review_find_sandbox(&state, arguments.name, &error);
    if (found < 0 || (found && (state_lock(&state, &error) < 0 || state_remove(&state, &error) < 0)))
        return say_failure(&error);
    if (found)
        say("discarded sandbox %s", state.name);
    else
        review_say_nothing_is_held();
    return 0;
}
