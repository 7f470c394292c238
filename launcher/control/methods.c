/* What each method of the control protocol does. docs/internals/control.md gives their parameters and results. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "launcher/control/server.h"

#define DEFAULT_GRACE_SECONDS 10
#define IN(phase) (1U << PHASE_##phase)
#define ALIVE (IN(CREATED) | IN(RUNNING) | IN(PAUSED))
#define ALWAYS (~0U)

static const char *const phase_names[] = { "creating", "created", "running", "paused", "stopped" };

/* As json_unpack(), strictly. False once it has refused the request. */
static bool read_params(const struct request *request, const char *format, ...)
{
    json_error_t fault;
    va_list arguments;

    va_start(arguments, format);
    int result = json_vunpack_ex(request->params, &fault, JSON_STRICT, format, arguments);
    va_end(arguments);
    if (result < 0)
        request_refuse(request, CONTROL_BAD_PARAMS, "%s", fault.text);
    return result == 0;
}

/* False once it has refused the request. */
static bool has_reached_sentry(const struct request *request, int result)
{
    if (result < 0)
        request_refuse(request, CONTROL_FAILED, "the sandbox is too busy, or is ending; try again");
    return result == 0;
}

static json_t *describe_ports(const struct net_policy *net)
{
    json_t *ports = json_array();

    for (size_t index = 0; index < net->publication_count; index++) {
        const struct net_publication *port = &net->publications[index];
        char host[NET_TARGET_TEXT_SIZE];

        net_target_format(NULL, &port->host, host);
        json_array_append_new(ports, json_pack("{si ss ss}", "port", port->guest_port, "protocol",
                                               port->is_udp ? "udp" : "tcp", "host", host));
    }
    return ports;
}

static void status(const struct request *request)
{
    const struct sandbox *sandbox = request->sandbox;

    request_answer(request, json_pack("{si so ss si sb so}", "version", CONTROL_VERSION, "name",
                                      json_from_text(sandbox->outcome.name), "state", phase_names[sandbox->phase],
                                      "pid", getpid(), "detached", sandbox->settings->is_detached, "ports",
                                      describe_ports(&sandbox->settings->policy.net)));
}

static void on_started(struct caller *caller)
{
    struct client *client = container_of(caller, struct client, caller);

    client_notify(client, "started", json_object());
    if (!client->detaches)
        return;
    command_leave(caller, true);
    client_answer(client, AWAITS_COMMAND, json_object());
}

static void on_told(struct caller *caller, const char *note)
{
    client_notify(container_of(caller, struct client, caller), "note", json_pack("{so}", "text", json_from_text(note)));
}

static void on_ended(struct caller *caller, json_t *result)
{
    client_answer(container_of(caller, struct client, caller), AWAITS_COMMAND, result);
}

static int check_spawn(const struct request *request, const struct spawn *spawn, struct error *error)
{
    const struct client *client = request->client;

    if (client->connection.fds.count != CONTROL_MOST_FDS)
        return error_set(error, "send three descriptors with it: standard input, output and error");
    if (client->caller.ended)
        return error_set(error, "a connection spawns one command; make another");
    if (spawn->is_main && (!client->is_own || request->sandbox->main_id || spawn->is_detached))
        return error_set(error, "the main command is the launcher's own to start");
    return 0;
}

static void spawn(const struct request *request)
{
    struct client *client = request->client;
    struct sandbox *sandbox = request->sandbox;
    CLEANUP(spawn_free) struct spawn given;
    struct error error;

    if (spawn_from_json(&given, request->params, &error) < 0 || check_spawn(request, &given, &error) < 0) {
        request_refuse(request, CONTROL_BAD_PARAMS, "%s", error.message);
    } else if (sandbox->phase != PHASE_RUNNING && !(given.is_main && sandbox->phase != PHASE_STOPPED) &&
               !(given.command.builtin && sandbox->phase == PHASE_PAUSED)) {
        bool can_resume = sandbox->phase == PHASE_PAUSED && !sandbox->settings->policy.command_is_init;
        request_refuse(request, CONTROL_WRONG_STATE, "the sandbox is %s%s", phase_names[sandbox->phase],
                       can_resume ? "; let it go on with `agentsentry resume`" : "");
    } else {
        client->caller = (struct caller){ .started = on_started, .told = on_told, .ended = on_ended };
        client->has_main = given.is_main;
        client->detaches = given.is_detached;
        if (command_spawn(sandbox, &given, client->connection.fds.fds, &client->caller, &error) == 0)
            request_await(request, AWAITS_COMMAND);
        else
            request_refuse(request, CONTROL_FAILED, "%s", error.message);
    }
    channel_fds_close(&client->connection.fds);
}

static void send_signal(const struct request *request)
{
    const struct caller *caller = &request->client->caller;
    const char *name = control_scopes[SIGNAL_SCOPE_PROCESS];
    int signo, scope = 0;

    if (!read_params(request, "{si s?s}", "signal", &signo, "scope", &name))
        return;
    while (control_scopes[scope] && strcmp(control_scopes[scope], name) != 0)
        scope++;
    if (signo < 0 || signo >= NSIG || !control_scopes[scope])
        request_refuse(request, CONTROL_BAD_PARAMS, "there is no such signal or scope");
    else if ((caller->ended && !caller->command) || !command_send_signal(request->sandbox, caller, signo, scope))
        request_refuse(request, CONTROL_WRONG_STATE, "the sandbox has no such command");
    else
        request_answer(request, json_object());
}

static void await_sentry(const struct request *request, enum awaited kind)
{
    const uint32_t message[] = { LAUNCHER_STATS, ++request->sandbox->last_stats_id };

    if (has_reached_sentry(request, sandbox_send(request->sandbox, message, sizeof(message), NULL, 0)) &&
        request_await(request, kind))
        request->client->stats_id = message[1];
}

static void stats(const struct request *request)
{
    await_sentry(request, AWAITS_STATS);
}

/* The sentry answers in order, so its next figures show that it has paused. */
static void pause_guests(const struct request *request)
{
    if (has_reached_sentry(request, sandbox_enter_phase(request->sandbox, PHASE_PAUSED)))
        await_sentry(request, AWAITS_PAUSE);
}

/* The same figures show that it has had its turn. */
static void settle(const struct request *request)
{
    const uint32_t message[] = { LAUNCHER_VIEW, 0 };
    struct sandbox *sandbox = request->sandbox;

    if (sandbox->phase == PHASE_STOPPED) {
        request_await(request, AWAITS_END);
    } else if (commands_are_in_flight(sandbox, 0)) {
        request_refuse(request, CONTROL_WRONG_STATE,
                       "an `exec` or an agent's call is in flight; try again when it has ended");
    } else if (has_reached_sentry(request, sandbox_send(sandbox, message, sizeof(message), NULL, 0))) {
        sandbox->turns_left++;
        await_sentry(request, AWAITS_SETTLING);
    }
}

static void resume(const struct request *request)
{
    if (has_reached_sentry(request, sandbox_enter_phase(request->sandbox, PHASE_RUNNING)))
        request_answer(request, json_object());
}

static void set_limits(const struct request *request)
{
    struct policy_limits *limits = &request->sandbox->settings->policy.limits;
    json_int_t values[] = { (json_int_t)limits->memory_bytes, (json_int_t)limits->millicpus,
                            (json_int_t)limits->tasks };
    uint32_t message[2 + 2 * ARRAY_SIZE(values)] = { LAUNCHER_LIMITS };

    if (!read_params(request, "{s?I s?I s?I}", "memory_bytes", &values[0], "millicpus", &values[1], "tasks",
                     &values[2]))
        return;
    if (!limits->by_cgroup || (values[0] | values[1] | values[2]) < 0) {
        request_refuse(request, CONTROL_BAD_PARAMS, "only a container in a cgroup takes new limits, and none negative");
        return;
    }
    memcpy(message + 2, values, sizeof(values));
    if (!has_reached_sentry(request, sandbox_send(request->sandbox, message, sizeof(message), NULL, 0)))
        return;
    limits->memory_bytes = (uint64_t)values[0];
    limits->millicpus = (uint64_t)values[1];
    limits->tasks = (uint64_t)values[2];
    request_answer(request, json_object());
}

static void input(const struct request *request)
{
    int fd = request->sandbox->input;
    AUTO_JSON json_t *answer = json_pack("{ss sO s{}}", "jsonrpc", "2.0", "id", request->id, "result");

    if (!request->sandbox->settings->is_detached)
        request_refuse(request, CONTROL_WRONG_STATE, "only a run with -d can be attached to; use `agentsentry exec`");
    else if (!json_is_false(request->id))
        connection_send(&request->client->connection, json_incref(answer), &fd, fd >= 0);
}

static void await_end(const struct request *request)
{
    request_await(request, AWAITS_END);
}

static void stop(const struct request *request)
{
    double seconds = DEFAULT_GRACE_SECONDS;
    uint64_t grace_ns;

    if (!read_params(request, "{s?F}", "grace_seconds", &seconds))
        return;
    if (!control_read_seconds(seconds, &grace_ns))
        request_refuse(request, CONTROL_BAD_PARAMS, "`grace_seconds` is out of range");
    else if (request_await(request, AWAITS_END))
        sandbox_wind_down(request->sandbox, grace_ns);
}

static void watch(const struct request *request)
{
    if (!request_await(request, AWAITS_END))
        return;
    request->client->is_watching = true;
    client_notify(request->client, "started", json_object());
}

static const struct {
    const char *name;
    void (*call)(const struct request *request);
    unsigned phases;
    bool has_params;
} methods[] = {
    { "status", status, ALWAYS },     { "spawn", spawn, ALWAYS, true },      { "signal", send_signal, ALIVE, true },
    { "stats", stats, ALIVE },        { "start", resume, IN(CREATED) },      { "pause", pause_guests, IN(RUNNING) },
    { "resume", resume, IN(PAUSED) }, { "limits", set_limits, ALIVE, true }, { "input", input, ALWAYS },
    { "wait", await_end, ALWAYS },    { "stop", stop, ALWAYS, true },        { "watch", watch, ALWAYS },
    { "settle", settle, ALWAYS },
};

void method_call(const struct request *request, const char *name)
{
    enum sandbox_phase phase = request->sandbox->phase;

    for (size_t index = 0; index < ARRAY_SIZE(methods); index++) {
        if (strcmp(methods[index].name, name) != 0)
            continue;
        if (!(methods[index].phases >> phase & 1))
            request_refuse(request, CONTROL_WRONG_STATE, "the sandbox is %s", phase_names[phase]);
        else if (methods[index].has_params || read_params(request, "{}"))
            methods[index].call(request);
        return;
    }
    request_refuse(request, CONTROL_NO_SUCH_METHOD, "there is no method %.100s", name);
}
