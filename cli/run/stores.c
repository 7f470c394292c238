#include "cli/run/stores.h"

#include <string.h>

#include "base/memory.h"
#include "cli/support/files.h"
#include "cli/support/say.h"
#include "policy/path_text.h"

static const char *const kind_names[] = {
    [HELD_ADDED] = "added", [HELD_MODIFIED] = "modified", [HELD_DELETED] = "deleted"
};

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

/* A lasting sandbox is asked for its diff while it runs, so even under --rm it keeps a store if that is its own. */
static enum held_run_mode mode_for(const struct settings *settings, const struct sandbox_state *state)
{
    if (!settings->drop_changes || (settings->is_lasting && state->is_new))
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
    bool needs_folder = settings->name || (request.workspace && !settings->drop_changes);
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
    if (earlier && !settings->quiet)
        say("going on from %zu held change%s in sandbox %s", earlier, plural(earlier), stores->state.name);
    return 0;
}

/* Adds to `counts`, by enum held_kind. Returns false if the store cannot be read. */
static bool tally(const struct held_run *run, const struct policy_mount *mount, size_t *counts, json_t *listed)
{
    struct held_store store;
    bool is_loaded = held_load_run(&store, run) == 0;

    for (size_t index = 0; is_loaded && index < store.count; index++) {
        const struct held_change *change = &store.changes[index];
        char path[PATH_MAX];

        if (change->kind == HELD_UNCHANGED)
            continue;
        counts[change->kind]++;
        if (!listed)
            continue;

        bool is_outside =
            mount->origin == POLICY_ORIGIN_GIT_DIRECTORY && path_text_join(path, mount->host_path, change->path);
        json_array_append_new(listed, json_pack("{so ss}", "path", json_from_text(is_outside ? path : change->path),
                                                "kind", kind_names[change->kind]));
    }
    held_close(&store);
    return is_loaded;
}

static void say_held(const struct stores *stores, const size_t *counts, size_t total)
{
    AUTO_BUFFER struct buffer kinds = { 0 };
    const char *name = stores->state.name;

    for (int kind = HELD_ADDED; kind <= HELD_DELETED; kind++)
        if (counts[kind])
            buffer_format(&kinds, "%s%zu %s", kinds.size ? ", " : "", counts[kind], kind_names[kind]);
    say("%zu change%s held (%s); review with `agentsentry diff %s`, then `apply` or `discard`", total, plural(total),
        buffer_text(&kinds), name);
}

void stores_summarise(struct stores *stores, const struct settings *settings, json_t *listed)
{
    size_t counts[HELD_DELETED + 1] = { 0 };
    bool is_known = true;

    if (stores->mode == HELD_RUN_DROP)
        return;
    for (size_t index = 0; index < stores->begun; index++)
        if (is_reviewed(&settings->policy.mounts[index]))
            is_known &= tally(&stores->runs[index], &settings->policy.mounts[index], counts, listed);
    if (settings->drop_changes || !stores->state.name)
        return;

    size_t total = counts[HELD_ADDED] + counts[HELD_MODIFIED] + counts[HELD_DELETED];
    bool saw_all = stores->runs && stores->begun == settings->policy.mount_count;
    if (saw_all)
        stores->is_spare = is_known && total == 0 && !stores->state.named;
    if (total && !settings->quiet)
        say_held(stores, counts, total);
}

void stores_close(struct stores *stores, const struct settings *settings)
{
    struct error error;

    for (size_t index = 0; index < stores->begun; index++)
        if (settings->policy.mounts[index].writes == POLICY_WRITES_HELD)
            held_run_end(&stores->runs[index]);
    mem_free(stores->runs);
    if (stores->is_spare && state_remove(&stores->state, &error) < 0)
        say("%s", error.message);
    state_close(&stores->state);
}
