/* agentsentry stats, port and watch. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/life/reach.h"
#include "support/say.h"

static const char *size_at(const json_t *object, const char *key, char text[static 32])
{
    double size = (double)json_integer_at(object, key);
    const char *unit = " KMGTPE";

    for (; size >= KIB; unit++)
        size /= KIB;
    snprintf(text, 32, *unit == ' ' ? "%.0f%cB" : "%.1f %ciB", size, *unit);
    return text;
}

int command_stats(const struct invocation *call, struct error *error)
{
    AUTO_JSON json_t *stats = reach_ask(call->id, "stats", error);
    char sizes[4][32];

    if (!stats)
        return -1;
    if (call->json)
        return json_print(TAKE(stats));
    printf("%11s  %10s  %5s  %10s  %10s  %10s\n", "CPU SECONDS", "MEMORY", "TASKS", "DISK", "NET IN", "NET OUT");
    printf("%11.2f  %10s  %5lld  %10s  %10s  %10s\n", json_number_value(json_object_get(stats, "cpu_seconds")),
           size_at(stats, "memory_bytes", sizes[0]), json_integer_at(stats, "tasks"),
           size_at(stats, "disk_bytes", sizes[1]), size_at(stats, "net_bytes_in", sizes[2]),
           size_at(stats, "net_bytes_out", sizes[3]));
    return finish_output(0);
}

int command_port(const struct invocation *call, struct error *error)
{
    AUTO_JSON json_t *status = reach_ask(call->id, "status", error);
    const char *wanted = strings_list(&call->operands)[1];
    const json_t *ports = json_object_get(status, "ports");
    bool is_found = !wanted;

    for (size_t index = 0; index < json_array_size(ports); index++) {
        const json_t *port = json_array_get(ports, index);
        const char *host = json_text_at(port, "host", "");
        char name[32];

        snprintf(name, sizeof(name), "%lld/%s", json_integer_at(port, "port"), json_text_at(port, "protocol", ""));

        const char *rest = wanted ? after_prefix(name, wanted) : NULL;
        if (!wanted) {
            print_line("%s -> %s", name, host);
        } else if (rest && (!*rest || strcmp(rest, "/tcp") == 0)) {
            print_line("%s", host);
            is_found = true;
        }
    }
    if (status && !is_found)
        return error_set(error, "sandbox %s does not publish port %s; `agentsentry port %s` lists those that it does",
                         call->id, wanted, call->id);
    return status ? finish_output(0) : -1;
}

struct watcher {
    struct control_call call;
    const struct invocation *invocation;
    int result;
};

static void on_event(struct control_call *call, const char *method, json_t *params)
{
    struct watcher *watcher = container_of(call, struct watcher, call);
    const json_t *entry = json_object_get(params, "entry");
    const char *text = json_text_at(params, "text", NULL);

    if (strcmp(method, "started") == 0)
        say("watching %s, until it ends or you press Ctrl-C", watcher->invocation->id);
    if (json_integer_at(params, "missed"))
        say("%lld events are left out here: they came faster than they were shown", json_integer_at(params, "missed"));
    if (entry && watcher->invocation->json)
        watcher->result |= json_write_line(STDOUT_FILENO, entry, JSON_COMPACT | JSON_ENSURE_ASCII);
    else if (text)
        print_line("%.19sZ %s", json_text_at(entry, "time", ""), text);
    if (fflush(stdout) != 0 || watcher->result < 0)
        loop_stop(call->own_loop);
}

int command_watch(const struct invocation *call, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct watcher watcher = { .call.notified = on_event, .invocation = call };
    int socket = reach_connect(&state, call->id, error);

    if (socket < 0)
        return -1;

    int result = control_ask(&watcher.call, socket, "watch", json_object(), 0);
    control_call_end(&watcher.call);
    if (watcher.result < 0 || ferror(stdout))
        return error_set(error, "cannot write to standard output");
    return result < 0 ? error_set(error, "%s: %s", call->id, watcher.call.error.message) : 0;
}
