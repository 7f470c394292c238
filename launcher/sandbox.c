/* A sandbox's beginning and its end. running.c has all that lies between. */
#include "launcher/sandbox.h"

#include <signal.h>

#include "base/memory.h"
#include "launcher/control/server.h"
#include "state/ending.h"
#include "support/say.h"

struct sandbox *sandbox_new(struct settings *settings)
{
    struct sandbox *sandbox = NEW(struct sandbox);

    if (!sandbox) {
        say("out of memory");
        return NULL;
    }
    *sandbox = (struct sandbox){
        .settings = settings,
        .stores = STORES_CLOSED,
        .input = -1,
        .phase = PHASE_RUNNING,
        .start_time = monotonic_now(),
    };
    mem_keep_freed();
    processes_init(&sandbox->processes);
    return sandbox;
}

static bool has_volume(const struct policy *policy)
{
    for (size_t index = 0; index < policy->mount_count; index++)
        if (policy->mounts[index].kind == POLICY_MOUNT_HOST && policy->mounts[index].writes >= POLICY_WRITES_HELD)
            return true;
    return false;
}

static int find_workspace(struct sandbox *sandbox, struct error *error)
{
    const struct settings *settings = sandbox->settings;

    if (settings->workspace_mode == WORKSPACE_NONE)
        return 0;
    if (workspace_choose(&sandbox->workspace, settings->workspace, error) < 0)
        return -1;
    if (sandbox->workspace.path[0]) {
        stat(sandbox->workspace.path, &sandbox->workspace_status);
        return 0;
    }

    /* Clients start a server from "/" and show nobody its messages, so an agent would work for hours to no end. */
    bool means_to_keep = settings->workspace_mode != WORKSPACE_READ && !settings->drop_changes;
    if (settings->is_lasting && means_to_keep && !has_volume(&settings->policy))
        return error_set(error, "the current directory cannot be a workspace, so no work would be kept; name the "
                                "project's folder with --workspace DIR, or do without one with --workspace-mode none");
    if (!settings->quiet)
        say("the current directory cannot be a workspace, so there is none, and no change is held; name one with "
            "--workspace");
    return 0;
}

static int launch(struct sandbox *sandbox, const char *name, const char *workspace, struct error *error)
{
    const struct settings *settings = sandbox->settings;

    sandbox->outcome.name = name;
    if (recorder_begin(&sandbox->recorder, name, workspace, error) < 0 ||
        processes_start(&sandbox->processes, &sandbox->settings->policy, sandbox->stores.folders, error) < 0)
        return -1;

    /* A log on a closed pipe or past a size limit must be an error that we can report, not our death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int result = sandbox_watch(sandbox);
    if (result < 0 || (result = control_start(sandbox)) < 0)
        return error_set_errno(error, result, "cannot watch the sandbox");
    /* A run in the foreground needs no socket, where its folder cannot have one. */
    result = name ? control_listen(sandbox) : 0;
    if (result < 0 && (settings->is_detached || settings->policy.command_is_init))
        return error_set_errno(error, result, "cannot make a socket in the state folder of %s", name);
    return 0;
}

static bool takes_free_port(const struct net_policy *net)
{
    for (size_t index = 0; index < net->publication_count; index++)
        if (net->publications[index].host.port == 0)
            return true;
    return false;
}

static void say_ports(const struct net_policy *net)
{
    for (size_t index = 0; index < net->publication_count; index++) {
        const struct net_publication *port = &net->publications[index];
        char host[NET_TARGET_TEXT_SIZE];

        net_target_format(NULL, &port->host, host);
        say("%d/%s -> %s", port->guest_port, port->is_udp ? "udp" : "tcp", host);
    }
}

static int start(struct sandbox *sandbox, struct error *error)
{
    struct settings *settings = sandbox->settings;
    const struct sandbox_state *state = &sandbox->stores.state;
    const struct workspace *workspace = &sandbox->workspace;

    limit_cgroup_enter(&sandbox->cgroup, &settings->policy.limits);
    if (processes_begin(&sandbox->processes, error) < 0 || recorder_open(&sandbox->recorder, settings, error) < 0 ||
        find_workspace(sandbox, error) < 0 || stores_claim(&sandbox->stores, settings, workspace, error) < 0 ||
        plan_build(&sandbox->plan, settings, workspace, state->name ? state : NULL, stores_hold_home(&sandbox->stores),
                   error) < 0)
        return -1;
    sandbox->recorder.home = sandbox->plan.home;
    sandbox->outcome.name = state->name;
    if (stores_begin(&sandbox->stores, settings, error) < 0)
        return -1;
    ending_forget(state);

    /* Whoever runs it in the foreground has no name to give to `port`. */
    bool says_ports = !settings->quiet && !settings->is_detached && takes_free_port(&settings->policy.net);
    if (launch(sandbox, state->name, workspace->path[0] ? workspace->path : NULL, error) < 0)
        return -1;
    if (says_ports)
        say_ports(&settings->policy.net);
    return 0;
}

int sandbox_start(struct sandbox *sandbox)
{
    struct error error;

    if (start(sandbox, &error) == 0)
        return 0;
    sandbox_fail(sandbox, &error);
    return -1;
}

int sandbox_start_container(struct sandbox *sandbox, const char *name, int folder)
{
    struct error error = { "out of memory" };

    sandbox->stores.state.lock = folder;
    sandbox->plan.directory = mem_strdup("/");
    if (processes_begin(&sandbox->processes, &error) == 0 &&
        recorder_open(&sandbox->recorder, sandbox->settings, &error) == 0 && sandbox->plan.directory) {
        sandbox->recorder.home = sandbox->plan.directory;
        /* If the sentry has just died, the loop will tell how. */
        if (launch(sandbox, name, NULL, &error) == 0) {
            sandbox_enter_phase(sandbox, PHASE_CREATING);
            return 0;
        }
    }
    sandbox_fail(sandbox, &error);
    return -1;
}

void sandbox_offer_input(struct sandbox *sandbox, int fd)
{
    sandbox->input = fd;
}

struct loop *sandbox_loop(const struct sandbox *sandbox)
{
    return sandbox->loop;
}

const char *sandbox_home(const struct sandbox *sandbox)
{
    return sandbox->plan.home;
}

const struct sandbox_state *sandbox_state(const struct sandbox *sandbox)
{
    return &sandbox->stores.state;
}

bool sandbox_holds_changes(const struct sandbox *sandbox)
{
    return sandbox->stores.run && sandbox->stores.options.keeps && sandbox->stores.options.paths.workspace;
}

const struct error *sandbox_take_failure(struct sandbox *sandbox)
{
    sandbox->error_is_said = true;
    return sandbox->outcome.error ? &sandbox->error : NULL;
}

/* Those who wait are answered last, so that they find the sandbox free for `apply` or another run. */
int sandbox_finish(struct sandbox *sandbox)
{
    const struct settings *settings = sandbox->settings;
    struct outcome *outcome = &sandbox->outcome;
    struct error error;

    control_stop_listening(sandbox);
    processes_end(&sandbox->processes);
    outcome->wall_ns = monotonic_now() - sandbox->start_time;

    if (outcome->error && !sandbox->error_is_said)
        say("%s", outcome->error);
    recorder_explain(&sandbox->recorder, outcome->exit_code ? ACCOUNT_FAILED : ACCOUNT_SUCCEEDED);
    stores_summarise(&sandbox->stores);

    AUTO_JSON json_t *changes = settings->result_file ? stores_list_changes(&sandbox->stores) : NULL;
    outcome->changes = changes;
    if (recorder_finish(&sandbox->recorder, outcome, &error) < 0)
        outcome->exit_code = say_failure(&error);

    int status = outcome->exit_code;
    json_t *ending = outcome_to_json(outcome);
    recorder_close(&sandbox->recorder);
    stores_close(&sandbox->stores, settings, sandbox->server ? status : ENDING_UNKNOWN);
    control_answer_end(sandbox, ending);
    control_free(sandbox);
    loop_free(sandbox->loop);
    limit_cgroup_leave(&sandbox->cgroup);
    plan_free(&sandbox->plan);
    mem_free(sandbox->notice);
    strings_free(&sandbox->busy_keys);
    mem_free(sandbox);
    return status;
}
