/* The commands that only look at containers. */
#include <argz.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/oci/container.h"
#include "launcher/limits/cgroup.h"
#include "support/files.h"
#include "support/say.h"
#include "support/units.h"

#define DEFAULT_INTERVAL "5s"

/* Returns 1 for JSON, 0 for a table, or -1. */
static int wants_json(const struct invocation *call, struct error *error)
{
    const char *format = call->format ? call->format : "table";

    if (strcmp(format, "table") != 0 && strcmp(format, "json") != 0)
        return error_set(error, "--format is table or json, not %s", format);
    return strcmp(format, "json") == 0;
}

int oci_state(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;

    if (container_open(&container, call, call->id, error) < 0)
        return -1;
    return json_print(container_state(&container, container_status(&container)));
}

static json_t *list_states(const struct invocation *call, const char *root)
{
    json_t *states = json_array();
    struct dirent **entries = NULL;
    int count = scandir(root, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
        struct error not_a_container;
        if (container_open(&container, call, entries[i]->d_name, &not_a_container) == 0)
            json_array_append_new(states, container_state(&container, container_status(&container)));
        free(entries[i]);
    }
    free(entries);
    return states;
}

int oci_list(const struct invocation *call, struct error *error)
{
    char root[PATH_MAX];
    int is_json = wants_json(call, error);

    if (is_json < 0 || containers_root(call, root, error) < 0)
        return -1;
    AUTO_JSON json_t *states = list_states(call, root);
    if (is_json && !call->quiet)
        return json_print(TAKE(states));
    if (!call->quiet)
        printf("%-24s %-8s %-9s %-31s BUNDLE\n", "ID", "PID", "STATUS", "CREATED");
    for (size_t i = 0; i < json_array_size(states); i++) {
        const json_t *state = json_array_get(states, i);
        if (call->quiet) {
            puts(json_text_at(state, "id", ""));
            continue;
        }
        print_line("%-24s %-8lld %-9s %-31s %s", json_text_at(state, "id", ""), json_integer_at(state, "pid"),
                   json_text_at(state, "status", ""), json_text_at(state, "created", ""),
                   json_text_at(state, "bundle", ""));
    }
    return 0;
}

static void read_process_file(json_int_t pid, const char *name, struct buffer *text)
{
    char folder[64];

    snprintf(folder, sizeof folder, "/proc/%lld/task/%lld", pid, pid);
    if (read_control_file(folder, name, text) < 0)
        buffer_truncate(text, 0);
}

/* Oldest first. */
static json_t *children_of(json_int_t pid)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_t *children = json_array();

    read_process_file(pid, "children", &text);
    for (char *rest = text.data; rest && *rest >= '0';) {
        json_array_append_new(children, json_integer(strtol(rest, &rest, 10)));
        rest += strspn(rest, " ");
    }
    return children;
}

static json_int_t first_child_of(json_int_t pid)
{
    AUTO_JSON json_t *children = children_of(pid);
    return json_integer_value(json_array_get(children, 0));
}

/* Of the launcher's children only the sentry has any. Its first is the template, and the others are the guests. */
static json_t *guests_of(const struct container *container)
{
    json_int_t launcher = first_child_of(container_status(container) == STATUS_STOPPED ? 0 : container_pid(container));
    AUTO_JSON json_t *ours = children_of(launcher);
    json_t *guests = json_array();

    for (size_t i = 0; i < json_array_size(ours); i++) {
        AUTO_JSON json_t *children = children_of(json_integer_value(json_array_get(ours, i)));
        json_array_extend(guests, children);
    }
    json_array_remove(guests, 0);
    return guests;
}

int oci_ps(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    int is_json = wants_json(call, error);

    if (is_json < 0 || container_open(&container, call, call->id, error) < 0)
        return -1;
    AUTO_JSON json_t *guests = guests_of(&container);
    if (is_json)
        return json_print(TAKE(guests));
    printf("%-8s COMMAND\n", "PID");
    for (size_t i = 0; i < json_array_size(guests); i++) {
        AUTO_BUFFER struct buffer line = { 0 };
        json_int_t pid = json_integer_value(json_array_get(guests, i));
        read_process_file(pid, "cmdline", &line);
        argz_stringify(line.data, line.size, ' ');
        print_line("%-8lld%s%s", pid, line.size ? " " : "", buffer_text(&line));
    }
    return 0;
}

static json_t *read_statistics(const json_t *cgroup)
{
    json_int_t cpu_ns = json_object_get(cgroup, "cpuacct")
                            ? cgroup_figure(cgroup, "cpuacct", "cpuacct.usage", "", "")
                            : cgroup_figure(cgroup, "cpuacct", "", "cpu.stat", "usage_usec ") * NS_PER_US;

    return json_pack("{s{s{sI}} s{s{sI sI}} s{sI sI}}", "cpu", "usage", "total", cpu_ns, "memory", "usage", "usage",
                     cgroup_figure(cgroup, "memory", "memory.usage_in_bytes", "memory.current", ""), "limit",
                     cgroup_figure(cgroup, "memory", "memory.limit_in_bytes", "memory.max", ""), "pids", "current",
                     cgroup_figure(cgroup, "pids", "pids.current", "pids.current", ""), "limit",
                     cgroup_figure(cgroup, "pids", "pids.max", "pids.max", ""));
}

/* Takes over `data`, which may be NULL. */
static int print_event(const char *type, const char *id, json_t *data)
{
    AUTO_JSON json_t *event = json_pack("{ss ss so*}", "type", type, "id", id, "data", data);
    return json_write_line(fileno(stdout), event, JSON_COMPACT);
}

int oci_events(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    json_int_t kills_told = 0;
    uint64_t interval;

    if (parse_duration(call->interval ? call->interval : DEFAULT_INTERVAL, &interval, error) < 0)
        return error_prefix(error, "--interval");
    if (container_open(&container, call, call->id, error) < 0)
        return -1;
    const json_t *cgroup = container_cgroup(&container);
    if (!cgroup || container_status(&container) == STATUS_STOPPED)
        return error_set(error, "container %s is not running in a cgroup, so there is nothing to count", call->id);

    const struct timespec pause = ns_to_timespec((int64_t)MAX(interval, NS_PER_MS));
    do {
        json_int_t kills = cgroup_memory_kills(cgroup);
        int result = kills > kills_told && !call->stats ? print_event("oom", call->id, NULL) : 0;
        kills_told = kills;
        if (result < 0 || (result = print_event("stats", call->id, read_statistics(cgroup))) < 0)
            return error_set_errno(error, result, "cannot write to standard output");
    } while (!call->stats && nanosleep(&pause, NULL) == 0 && container_status(&container) != STATUS_STOPPED);
    return 0;
}
