#include "launcher/stores.h"

#include "base/memory.h"
#include "review/hidden.h"
#include "review/review.h"
#include "review/shown.h"
#include "support/files.h"
#include "support/say.h"

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

/* A lasting sandbox is asked for its diff while it runs, so even under --rm it keeps a store if that is its own. */
static enum held_run_mode mode_for(const struct settings *settings, const struct sandbox_state *state)
{
    if (!settings->drop_changes || ((settings->is_lasting || settings->is_detached) && state->is_new))
        return HELD_RUN_KEEP;
    return settings->result_file ? HELD_RUN_DROP_BUT_LIST : HELD_RUN_DROP;
}

int stores_claim(struct stores *stores, const struct settings *settings, const struct workspace *workspace,
                 struct error *error)
{
    struct state_request request = { .name = settings->name };

    if (settings->workspace_mode == WORKSPACE_HOLD) {
        request.workspace = or_null(workspace->path);
        request.git_directory = or_null(workspace->git_directory);
        request.repository = or_null(workspace->repository);
    }
    *stores = (struct stores){ 0 };

    int result = state_claim(&stores->state, &request, error);
    bool needs_folder = settings->name || settings->is_detached || (request.workspace && !settings->drop_changes);
    stores->is_spare = stores->state.is_new && (settings->drop_changes || !settings->name);
    stores->mode = mode_for(settings, &stores->state);
    return needs_folder ? result : 0;
}

static bool is_reviewed(const struct policy_mount *mount)
{
    return mount->writes == POLICY_WRITES_HELD && mount->origin != POLICY_ORIGIN_HOME;
}

int stores_begin(struct stores *stores, const struct settings *settings, struct error *error)
{
    const struct policy *policy = &settings->policy;
    size_t earlier = 0;

    stores->runs = mem_alloc_array(policy->mount_count, sizeof(*stores->runs));
    if (!stores->runs)
        return error_set(error, "out of memory");
    if (stores->state.workspace && settings->workspace_mode == WORKSPACE_HOLD &&
        shown_secrets_begin(&stores->state, policy, error) < 0)
        return -1;
    for (; stores->begun < policy->mount_count; stores->begun++) {
        const struct policy_mount *mount = &policy->mounts[stores->begun];
        struct held_run *run = &stores->runs[stores->begun];

        if (mount->writes != POLICY_WRITES_HELD)
            continue;

        int result = stores->mode == HELD_RUN_KEEP ? make_folders(mount->held_directory, 0700) : 0;
        if (result == 0)
            result = held_run_begin(run, mount->held_directory, stores->mode);
        if (result < 0)
            return error_set(error, "cannot hold changes to %s: %s; `agentsentry discard %s` starts afresh",
                             mount->guest_path, held_strerror(result), stores->state.name ? stores->state.name : "");
        earlier += is_reviewed(mount) ? run->earlier_changes : 0;
    }
    stores->is_reviewed =
        !settings->drop_changes && settings->workspace_mode == WORKSPACE_HOLD && stores->state.workspace;

    int noted = stores->is_reviewed ? hidden_remember(&stores->state, policy) : 0;
    if (noted < 0) {
        stores->is_reviewed = false;
        return error_set_errno(error, noted, "cannot write the state of sandbox %s", stores->state.name);
    }
    if (stores->is_reviewed)
        stores->git_index = review_begin_run(&stores->state);
    if (earlier && !settings->quiet)
        say("going on from %zu held change%s in sandbox %s", earlier, plural(earlier), stores->state.name);
    if (stores->is_reviewed && !settings->quiet && stores->state.has_passed_over)
        review_say_running_beside(&stores->state);
    return 0;
}

json_t *stores_list_changes(const struct stores *stores, const struct policy *policy)
{
    const struct held_run *runs[HELD_AREA_COUNT] = { 0 };

    for (size_t index = 0; index < stores->begun; index++) {
        const struct policy_mount *mount = &policy->mounts[index];

        if (is_reviewed(mount))
            runs[mount->origin == POLICY_ORIGIN_WORKSPACE ? HELD_AREA_WORKSPACE : HELD_AREA_GIT] = &stores->runs[index];
    }
    return runs[HELD_AREA_WORKSPACE] && stores->state.name ? review_list_changes(&stores->state, runs) : NULL;
}

void stores_summarise(struct stores *stores, const struct settings *settings)
{
    if (!stores->is_reviewed)
        return;

    bool holds_changes = review_end_run(&stores->state, stores->git_index, settings->quiet);
    stores->is_spare = !holds_changes && !stores->state.named;
}

void stores_close(struct stores *stores, const struct settings *settings)
{
    struct error error;

    for (size_t index = 0; index < stores->begun; index++)
        if (settings->policy.mounts[index].writes == POLICY_WRITES_HELD)
            held_run_end(&stores->runs[index]);
    mem_free(stores->runs);
    if (!stores->is_spare && stores->begun && stores->state.workspace &&
        shown_secrets_end(&stores->state, &settings->policy, &error) < 0)
        say("%s", error.message);
    if (stores->is_spare && (settings->drop_changes ? state_remove : state_retire)(&stores->state, &error) < 0)
        say("%s", error.message);
    state_close(&stores->state);
}
