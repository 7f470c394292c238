#include "launcher/sandbox.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "launcher/exec_server.h"
#include "launcher/notices.h"
#include "launcher/record/secrets.h"
#include "launcher/services.h"
#include "policy/path_text.h"
#include "support/say.h"

/* How long the sentry has to end its guests and write out held changes, before it is killed. */
#define STOP_GRACE (1500 * NS_PER_MS)

/* Never blocks: a sentry that does not read its commands cannot hold up a time-out. */
static int send_command(struct sandbox *sandbox, const uint32_t *words, size_t size, const int *fds, size_t fd_count)
{
    return channel_send(sandbox->processes.command_socket, words, size, fds, fd_count, MSG_DONTWAIT);
}

void sandbox_stop(struct sandbox *sandbox, enum end_reason reason, int exit_code)
{
    const uint32_t message[] = { LAUNCHER_SHUTDOWN };

    if (sandbox->is_stopping)
        return;
    sandbox->is_stopping = true;
    sandbox->outcome.reason = reason;
    sandbox->outcome.exit_code = exit_code;
    if (!sandbox->notice_watch.active || sandbox->kill_timer.armed)
        return;
    loop_timer_cancel(sandbox->loop, &sandbox->timeout);

    bool is_sent = send_command(sandbox, message, sizeof(message), NULL, 0) >= 0;
    loop_timer_set(sandbox->loop, &sandbox->kill_timer, deadline_after(is_sent ? STOP_GRACE : 0));
}

void sandbox_fail(struct sandbox *sandbox, int exit_code, const struct error *error)
{
    if (sandbox->is_stopping)
        return;
    sandbox->error = *error;
    sandbox->outcome.error = sandbox->error.message;
    sandbox_stop(sandbox, END_ERROR, exit_code);
}

static void on_kill_timer(struct loop_timer *timer)
{
    loop_stop(container_of(timer, struct sandbox, kill_timer)->loop);
}

static void on_explain_timer(struct loop_timer *timer)
{
    recorder_explain_so_far(&container_of(timer, struct sandbox, explain_timer)->recorder);
}

static void on_timeout(struct loop_timer *timer)
{
    const struct reported_event reported = { .event = { .kind = EVENT_LIMIT, .number = LIMIT_TIME },
                                             .process = "agentsentry" };

    notices_record(container_of(timer, struct sandbox, timeout), &reported);
}

static void on_notice(struct loop_watch *watch, uint32_t events)
{
    struct sandbox *sandbox = container_of(watch, struct sandbox, notice_watch);

    if (notices_take_one(sandbox) >= 0)
        return;
    loop_unwatch(sandbox->loop, watch);
    if (!sandbox->kill_timer.armed)
        loop_timer_set(sandbox->loop, &sandbox->kill_timer, deadline_after(STOP_GRACE));
}

static void on_service(struct loop_watch *watch, uint32_t events)
{
    struct sandbox *sandbox = container_of(watch, struct sandbox, service_watch);

    if (services_answer(watch->fd, sandbox->processes.of[ROLE_SENTRY].pid))
        return;
    loop_unwatch(sandbox->loop, watch);
    shutdown(watch->fd, SHUT_RDWR);
}

static void fail_for_death(struct sandbox *sandbox, enum process_role role, int status)
{
    struct error error;

    if (WIFSIGNALED(status))
        error_set(&error, "the %s was killed by signal %d, so the sandbox was ended", process_role_name(role),
                  WTERMSIG(status));
    else
        error_set(&error, "the %s failed, so the sandbox was ended", process_role_name(role));
    /* One that exits with our own status has said why. */
    sandbox->error_is_said |= !sandbox->is_stopping && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OUR_FAILURE;
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
}

/* A gofer ends well only when the sentry has closed its socket, and then the sentry's own end is near. */
static void on_process_end(struct loop_watch *watch, uint32_t events)
{
    const struct process_watch *ended = container_of(watch, struct process_watch, watch);
    struct sandbox *sandbox = ended->sandbox;

    loop_unwatch(sandbox->loop, watch);
    processes_reap(&sandbox->processes, ended->role);

    int status = sandbox->processes.of[ended->role].status;
    if (ended->role != ROLE_SENTRY && status == 0)
        return;
    while (ended->role == ROLE_SENTRY && sandbox->notice_watch.active && notices_take_one(sandbox) > 0)
        continue;
    /* A sentry that fails on its way out may not have written out the held changes. */
    if (ended->role == ROLE_SENTRY && status != 0 && !sandbox->outcome.error)
        sandbox->is_stopping = false;
    fail_for_death(sandbox, ended->role, status);
    if (ended->role == ROLE_SENTRY)
        loop_stop(sandbox->loop);
}

static int watch_processes(struct sandbox *sandbox, struct error *error)
{
    const struct processes *processes = &sandbox->processes;
    uint64_t timeout_ns = sandbox->settings->policy.limits.timeout_ns;

    sandbox->loop = loop_new();
    sandbox->notice = mem_alloc_raw(CHANNEL_MAX_MESSAGE);
    if (!sandbox->loop || !sandbox->notice)
        return error_set(error, "cannot watch the sandbox: out of memory or descriptors");

    int result = loop_watch(sandbox->loop, &sandbox->notice_watch, processes->command_socket, EPOLLIN);
    if (result == 0)
        result = loop_watch(sandbox->loop, &sandbox->service_watch, processes->service_socket, EPOLLIN);
    if (result == 0)
        result = name_files_serve(processes->name_files, sandbox->loop);
    for (int role = 0; result == 0 && role < ROLE_COUNT; role++) {
        struct process_watch *watch = &sandbox->process_watches[role];

        *watch = (struct process_watch){ .watch.ready = on_process_end, .sandbox = sandbox, .role = role };
        if (processes->of[role].pid)
            result = loop_watch(sandbox->loop, &watch->watch, processes->of[role].pidfd, EPOLLIN);
    }
    if (timeout_ns)
        loop_timer_set(sandbox->loop, &sandbox->timeout, deadline_after((int64_t)timeout_ns));
    return result < 0 ? error_set_errno(error, result, "cannot watch the sandbox") : 0;
}

static bool has_volume(const struct policy *policy)
{
    for (size_t index = 0; index < policy->mount_count; index++)
        if (policy->mounts[index].kind == POLICY_MOUNT_HOST && policy->mounts[index].writes == POLICY_WRITES_THROUGH)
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
    if (sandbox->workspace.path[0])
        return 0;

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
    sandbox->outcome.name = name;
    if (recorder_begin(&sandbox->recorder, name, workspace, error) < 0 ||
        processes_start(&sandbox->processes, &sandbox->settings->policy, sandbox->stores.runs, error) < 0 ||
        watch_processes(sandbox, error) < 0)
        return -1;

    /* A log on a closed pipe or past a size limit must be an error that we can report, not our death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (name)
        sandbox->exec_server = exec_server_start(sandbox);
    return 0;
}

static int start(struct sandbox *sandbox, struct error *error)
{
    struct settings *settings = sandbox->settings;
    const struct sandbox_state *state = &sandbox->stores.state;
    const struct workspace *workspace = &sandbox->workspace;

    if (recorder_open(&sandbox->recorder, settings, error) < 0 || find_workspace(sandbox, error) < 0 ||
        stores_claim(&sandbox->stores, settings, workspace, error) < 0 ||
        plan_build(&sandbox->plan, settings, workspace, state->name ? state : NULL, error) < 0)
        return -1;
    sandbox->recorder.home = sandbox->plan.home;
    sandbox->outcome.name = state->name;
    if (stores_begin(&sandbox->stores, settings, error) < 0)
        return -1;
    return launch(sandbox, state->name, workspace->path[0] ? workspace->path : NULL, error);
}

static void initialise(struct sandbox *sandbox, struct settings *settings)
{
    *sandbox = (struct sandbox){
        .settings = settings,
        .stores.state.lock = -1,
        .notice_watch.ready = on_notice,
        .service_watch.ready = on_service,
        .timeout.expired = on_timeout,
        .kill_timer.expired = on_kill_timer,
        .explain_timer.expired = on_explain_timer,
        .start_time = monotonic_now(),
    };
    processes_init(&sandbox->processes);
}

int sandbox_start_container(struct sandbox *sandbox, struct settings *settings, const char *name, int folder)
{
    struct error error = { "out of memory" };

    initialise(sandbox, settings);
    sandbox->stores.state.lock = folder;
    sandbox->plan.directory = mem_strdup("/");
    if (recorder_open(&sandbox->recorder, settings, &error) == 0 && sandbox->plan.directory) {
        sandbox->recorder.home = sandbox->plan.directory;
        if (launch(sandbox, name, NULL, &error) == 0)
            return 0;
    }
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
    return -1;
}

int sandbox_set_paused(struct sandbox *sandbox, bool is_paused)
{
    const uint32_t message[] = { LAUNCHER_PAUSE, is_paused };

    return send_command(sandbox, message, sizeof(message), NULL, 0);
}

int sandbox_send_limits(struct sandbox *sandbox)
{
    const struct policy_limits *limits = &sandbox->settings->policy.limits;
    const uint64_t values[] = { limits->memory_bytes, limits->millicpus, limits->tasks };
    uint32_t message[2 + 2 * ARRAY_SIZE(values)] = { LAUNCHER_LIMITS };

    memcpy(message + 2, values, sizeof(values));
    return send_command(sandbox, message, sizeof(message), NULL, 0);
}

int sandbox_start(struct sandbox *sandbox, struct settings *settings)
{
    struct error error;

    initialise(sandbox, settings);
    if (start(sandbox, &error) == 0)
        return 0;
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
    return -1;
}

int sandbox_spawn(struct sandbox *sandbox, struct guest_command *guest, const struct command *command,
                  const int streams[static 3])
{
    AUTO_STRINGS struct strings environment = { 0 };
    struct command complete = *command;
    char directory[PATH_MAX];

    if (sandbox->is_stopping)
        return -ESHUTDOWN;
    if (!path_text_join(directory, sandbox->plan.directory, command->directory))
        return -ENAMETOOLONG;
    strings_set_variables(&environment, strings_list(&sandbox->plan.environment));
    strings_set_variables(&environment, command->environment);
    secrets_add(&sandbox->recorder.secrets, command->environment);
    if (environment.failed || sandbox->recorder.secrets.failed)
        return -ENOMEM;
    complete.environment = strings_list(&environment);
    complete.directory = directory;

    AUTO_CLOSE int stored = command_store(&complete);
    if (stored < 0)
        return stored;

    const uint32_t message[] = { LAUNCHER_SPAWN, guest->id = ++sandbox->last_command_id };
    const int fds[SPAWN_FD_COUNT] = { stored, streams[0], streams[1], streams[2] };
    int result = send_command(sandbox, message, sizeof(message), fds, SPAWN_FD_COUNT);

    /* If the sentry has just died, the loop will tell how. */
    if (result < 0 && result != -EPIPE && result != -ECONNRESET)
        return result;
    list_append(&sandbox->commands, &guest->link);
    return 0;
}

void sandbox_signal(struct sandbox *sandbox, const struct guest_command *guest, int signo, enum signal_scope scope)
{
    const uint32_t message[] = { LAUNCHER_SIGNAL, guest->id, signo, scope };

    if (list_is_linked(&guest->link))
        send_command(sandbox, message, sizeof(message), NULL, 0);
}

void sandbox_abandon(struct sandbox *sandbox, struct guest_command *guest)
{
    sandbox_signal(sandbox, guest, SIGKILL, SIGNAL_SCOPE_SESSION);
    list_remove(&guest->link);
}

static void end_commands(struct sandbox *sandbox)
{
    for (struct guest_command *guest; (guest = list_first(&sandbox->commands, struct guest_command, link));) {
        list_remove(&guest->link);
        guest->ended(guest, &(struct command_end){ .status = SIGKILL });
    }
}

void sandbox_wait(struct sandbox *sandbox)
{
    struct error error;

    loop_run(sandbox->loop);
    error_set(&error, "the sentry stopped answering, so the sandbox was ended; please report this");
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
    end_commands(sandbox);
}

int sandbox_finish(struct sandbox *sandbox)
{
    const struct settings *settings = sandbox->settings;
    struct outcome *outcome = &sandbox->outcome;
    struct error error;

    exec_server_stop(sandbox->exec_server);
    if (sandbox->loop)
        loop_free(sandbox->loop);
    processes_end(&sandbox->processes);
    outcome->wall_ns = monotonic_now() - sandbox->start_time;

    if (outcome->error && !sandbox->error_is_said)
        say("%s", outcome->error);
    recorder_explain(&sandbox->recorder, outcome->exit_code != 0);
    stores_summarise(&sandbox->stores, settings);

    AUTO_JSON json_t *changes = settings->result_file ? stores_list_changes(&sandbox->stores, &settings->policy) : NULL;
    outcome->changes = changes;
    if (recorder_finish(&sandbox->recorder, outcome, &error) < 0)
        outcome->exit_code = say_failure(&error);

    recorder_close(&sandbox->recorder);
    stores_close(&sandbox->stores, settings);
    plan_free(&sandbox->plan);
    mem_free(sandbox->notice);
    return outcome->exit_code;
}

int command_end_explain(const struct command_end *end, const char *program, const char *directory, struct error *error)
{
    int code = (int)end->error;

    if (!code)
        return exit_code_of((int)end->status);
    if (end->step == SPAWN_STEP_DIRECTORY) {
        error_set_errno(error, code, "cannot start in %s (pick a folder that the sandbox has, with -w)", directory);
        return EXIT_OUR_FAILURE;
    }
    if (end->step != SPAWN_STEP_EXEC) {
        error_set_errno(error, code, "cannot start %s", program);
        return EXIT_OUR_FAILURE;
    }
    if (code != ENOENT) {
        error_set_errno(error, code, "cannot execute %s", program);
        return EXIT_CANNOT_EXECUTE;
    }
    if (strchr(program, ' '))
        error_set(error, "%s: command not found; for a line of shell, use: sh -c '...'", program);
    else if (strchr(program, '/'))
        error_set(error, "%s: not found in the sandbox, or its interpreter is not; grant a host path with -v", program);
    else
        error_set(error, "%s: command not found in the sandbox's PATH; install it, or give its path", program);
    return EXIT_NOT_FOUND;
}
