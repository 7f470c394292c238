#include "launcher/stores.h"

#include <unistd.h>

#include "base/host.h"
#include "state/ending.h"
#include "support/say.h"

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static bool has_held_mount(const struct policy *policy)
{
    for (size_t index = 0; index < policy->mount_count; index++)
        if (policy->mounts[index].writes == POLICY_WRITES_HELD)
            return true;
    return false;
}

int stores_claim(struct stores *stores, const struct settings *settings, const struct workspace *workspace,
                 struct error *error)
{
    struct state_request request = { .name = settings->name, .is_fleeting = settings->drop_changes };
    bool holds_volume = has_held_mount(&settings->policy);

    if (settings->workspace_mode == WORKSPACE_HOLD || holds_volume) {
        request.workspace = or_null(workspace->path);
        request.git_directory = or_null(workspace->git_directory);
        request.repository = or_null(workspace->repository);
    }
    /* `diff` and the next run find the sandbox by where it ran. */
    if (holds_volume && !request.workspace && !settings->name)
        request.workspace = getcwd(stores->directory, sizeof stores->directory);

    int result = state_claim(&stores->state, &request, error);
    const struct sandbox_state *state = &stores->state;
    /* A lasting sandbox is asked for its diff while it runs, so even under --rm it keeps a store if that is its own. */
    bool keeps =
        !settings->drop_changes || ((settings->is_lasting || settings->is_detached) && state->is_new && !state->holder);
    stores->options =
        (struct run_options){ request, settings->on_conflict, keeps, settings->result_file, settings->quiet };
    return settings->name || settings->is_detached || (request.workspace && !settings->drop_changes) ? result : 0;
}

bool stores_hold_home(const struct stores *stores)
{
    return stores->state.named || (stores->state.name && stores->options.paths.workspace);
}

int stores_begin(struct stores *stores, struct settings *settings, struct error *error)
{
    const struct sandbox_state *state = &stores->state;
    struct run_options options = stores->options;

    if (!state->name || !has_held_mount(&settings->policy) ||
        (state->is_new && !state->holder && !options.keeps && !options.lists))
        return 0;
    options.is_quiet |= settings->drop_changes && options.keeps;
    if (!(stores->run = review_begin_run(state, &settings->policy, &options, error)))
        return -1;
    int result = review_open_folders(stores->run, &stores->folders.layers, &stores->folders.run);
    return result < 0 ? error_set_errno(error, result, "cannot open the state of sandbox %s", state->name) : 0;
}

json_t *stores_list_changes(const struct stores *stores)
{
    return stores->run ? review_list_changes(&stores->state, review_run_number(stores->run)) : NULL;
}

void stores_summarise(struct stores *stores)
{
    if (stores->run)
        review_end_run(stores->run);
}

void stores_close(struct stores *stores, const struct settings *settings, int ending)
{
    struct sandbox_state *state = &stores->state;
    struct error error;
    int result = 0;

    close_variable(&stores->folders.layers);
    close_variable(&stores->folders.run);
    review_free_run(TAKE(stores->run));
    if (state->name && state->is_new && settings->drop_changes) {
        if ((result = state_remove(state, &error)) < 0)
            ending_record(state, ending);
    } else if (state->name && (!state->named || (state->is_new && ending == ENDING_UNKNOWN))) {
        result = state_release(state, ending, &error);
    } else {
        ending_record(state, ending);
    }
    if (result < 0)
        say("%s", error.message);
    state_close(state);
}
