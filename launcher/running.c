/* A sandbox while it runs: watching its processes, pausing it, and bringing it to an end. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "launcher/control/server.h"
#include "launcher/notices.h"
#include "launcher/services.h"
#include "support/say.h"

int sandbox_send(struct sandbox *sandbox, const uint32_t *words, size_t size, const int *fds, size_t fd_count)
{
    return channel_send(sandbox->processes.command_socket, words, size, fds, fd_count, MSG_DONTWAIT);
}

int sandbox_enter_phase(struct sandbox *sandbox, enum sandbox_phase phase)
{
    const uint32_t message[] = { LAUNCHER_PAUSE, phase != PHASE_RUNNING };
    int result = sandbox_send(sandbox, message, sizeof(message), NULL, 0);

    if (result == 0)
        sandbox->phase = phase;
    return result;
}

void sandbox_set_outcome(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error)
{
    if (sandbox->phase == PHASE_STOPPED)
        return;
    sandbox->phase = PHASE_STOPPED;
    sandbox->outcome.reason = reason;
    sandbox->outcome.exit_code = exit_code;
    sandbox->outcome.error = error ? sandbox->error.message : NULL;
    if (error)
        sandbox->error = *error;
}

void sandbox_stop(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error)
{
    const uint32_t message[] = { LAUNCHER_SHUTDOWN };

    sandbox_set_outcome(sandbox, reason, exit_code, error);
    if (!sandbox->notice_watch.active || sandbox->kill_timer.armed)
        return;
    loop_timer_cancel(sandbox->loop, &sandbox->timeout);

    bool is_sent = sandbox_send(sandbox, message, sizeof(message), NULL, 0) >= 0;
    loop_timer_set(sandbox->loop, &sandbox->kill_timer, deadline_after(is_sent ? SENTRY_GRACE : 0));
}

void sandbox_overrule(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error)
{
    sandbox->phase = PHASE_RUNNING;
    sandbox_stop(sandbox, reason, exit_code, error);
}

void sandbox_end(struct sandbox *sandbox, int signo)
{
    sandbox_stop(sandbox, signo ? END_SIGNALED : END_EXITED, signo ? EXIT_SIGNAL_BASE + signo : 0, NULL);
}

void sandbox_fail(struct sandbox *sandbox, const struct error *error)
{
    sandbox_stop(sandbox, END_ERROR, EXIT_OUR_FAILURE, error);
}

static void on_stop_timer(struct loop_timer *timer)
{
    struct sandbox *sandbox = container_of(timer, struct sandbox, stop_timer);

    sandbox_end(sandbox, list_is_empty(&sandbox->commands) ? 0 : SIGKILL);
}

void sandbox_wind_down(struct sandbox *sandbox, uint64_t grace_ns)
{
    int64_t deadline = deadline_after(list_is_empty(&sandbox->commands) ? 0 : (int64_t)grace_ns);

    if (grace_ns && !sandbox->stop_timer.armed)
        commands_send_signal(sandbox, SIGTERM);
    if (grace_ns && sandbox->phase == PHASE_PAUSED)
        sandbox_enter_phase(sandbox, PHASE_RUNNING);
    if (!sandbox->stop_timer.armed || deadline < sandbox->stop_timer.deadline)
        loop_timer_set(sandbox->loop, &sandbox->stop_timer, deadline);
}

static void on_kill_timer(struct loop_timer *timer)
{
    loop_stop(container_of(timer, struct sandbox, kill_timer)->loop);
}

static void on_explain_timer(struct loop_timer *timer)
{
    recorder_explain(&container_of(timer, struct sandbox, explain_timer)->recorder, ACCOUNT_SO_FAR);
}

static void record_limit(struct sandbox *sandbox, enum limit_kind limit)
{
    notices_record(sandbox, &(struct reported_event){ .event = { .kind = EVENT_LIMIT, .number = limit },
                                                      .process = "agentsentry",
                                                      .command = sandbox->main_id });
}

static void on_timeout(struct loop_timer *timer)
{
    record_limit(container_of(timer, struct sandbox, timeout), LIMIT_TIME);
}

static void on_notice(struct loop_watch *watch, uint32_t events)
{
    struct sandbox *sandbox = container_of(watch, struct sandbox, notice_watch);

    if (notices_take_one(sandbox) >= 0)
        return;
    loop_unwatch(sandbox->loop, watch);
    if (!sandbox->kill_timer.armed)
        loop_timer_set(sandbox->loop, &sandbox->kill_timer, deadline_after(SENTRY_GRACE));
}

static void on_service(struct loop_watch *watch, uint32_t events)
{
    struct sandbox *sandbox = container_of(watch, struct sandbox, service_watch);

    if (services_answer(sandbox))
        return;
    loop_unwatch(sandbox->loop, watch);
    shutdown(watch->fd, SHUT_RDWR);
}

static void fail_for_death(struct sandbox *sandbox, enum process_role role, int status)
{
    /* A sentry that fails on its way out may not have written out the held changes. */
    bool overrules = role == ROLE_SENTRY && status != 0 && !sandbox->outcome.error;
    struct error error;

    if (sandbox->phase == PHASE_STOPPED && !overrules)
        return;
    if (WIFSIGNALED(status))
        error_set(&error, "the %s was killed by signal %d, so the sandbox was ended", process_role_name(role),
                  WTERMSIG(status));
    else
        error_set(&error, "the %s failed, so the sandbox was ended", process_role_name(role));
    /* One that exits with our own status has said why. */
    sandbox->error_is_said |= WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OUR_FAILURE;
    sandbox_overrule(sandbox, END_ERROR, EXIT_OUR_FAILURE, &error);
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
    fail_for_death(sandbox, ended->role, status);
    if (ended->role == ROLE_SENTRY)
        loop_stop(sandbox->loop);
}

int sandbox_watch(struct sandbox *sandbox)
{
    const struct processes *processes = &sandbox->processes;
    uint64_t timeout_ns = sandbox->settings->policy.limits.timeout_ns;

    sandbox->notice_watch.ready = on_notice;
    sandbox->service_watch.ready = on_service;
    sandbox->timeout.expired = on_timeout;
    sandbox->stop_timer.expired = on_stop_timer;
    sandbox->kill_timer.expired = on_kill_timer;
    sandbox->explain_timer.expired = on_explain_timer;
    sandbox->loop = loop_new();
    sandbox->notice = mem_alloc_raw(CHANNEL_MAX_MESSAGE);
    if (!sandbox->loop || !sandbox->notice)
        return -ENOMEM;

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
    return result;
}

/* Whichever process the host chose, the sentry included, the limit is the reason for how a lone command ended. */
static void take_cgroups_verdict(struct sandbox *sandbox)
{
    bool is_explained = sandbox->last_command_id > sandbox->main_id && !sandbox->outcome.error;

    limit_cgroup_lift_cpu(&sandbox->cgroup);
    if (is_explained || sandbox->outcome.reason == END_MEMORY || cgroup_memory_kills(sandbox->cgroup.own) <= 0)
        return;
    sandbox_overrule(sandbox, END_MEMORY, EXIT_SIGNAL_BASE + SIGKILL, NULL);
    record_limit(sandbox, LIMIT_MEMORY);
}

void sandbox_wait(struct sandbox *sandbox)
{
    struct error error = { "the sentry stopped answering, so the sandbox was ended; please report this" };

    loop_run(sandbox->loop);
    sandbox_fail(sandbox, &error);
    take_cgroups_verdict(sandbox);
    commands_end(sandbox);
    if (!control_await_own_clients(sandbox))
        return;
    loop_timer_set(sandbox->loop, &sandbox->kill_timer, deadline_after(SENTRY_GRACE));
    loop_run(sandbox->loop);
}
