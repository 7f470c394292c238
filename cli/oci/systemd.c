/* --systemd-cgroup: systemd owns the hierarchy, so it is asked, through busctl, for a scope that it delegates to us. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/oci/cgroup.h"
#include "cli/oci/hooks.h"
#include "cli/support/files.h"

#define SCOPE_TIMEOUT_SECONDS 30
#define SCOPE_POLL_MICROSECONDS 1000
#define SLICE_SUFFIX ".slice"

struct scope {
    char *slice, *unit;
};

static void scope_free(struct scope *scope)
{
    mem_free(scope->slice);
    mem_free(scope->unit);
}

static int scope_parse(struct scope *scope, const char *name, struct error *error)
{
    const char *prefix = strchr(name, ':');
    const char *id = prefix ? strchr(prefix + 1, ':') : NULL;

    if (!id || strchr(id + 1, ':') || strpbrk(name, "/ "))
        return error_set(error, "with --systemd-cgroup, linux.cgroupsPath must be SLICE:PREFIX:NAME, not '%s'", name);
    scope->slice = prefix == name ? mem_strdup("system.slice") : mem_strndup(name, (size_t)(prefix - name));
    scope->unit = mem_format("%.*s-%s.scope", (int)(id - prefix - 1), prefix + 1, id + 1);
    if (!scope->slice || !scope->unit)
        return error_set(error, "out of memory");
    const char *suffix = strrchr(scope->slice, '.');
    return suffix && strcmp(suffix, SLICE_SUFFIX) == 0 ? 0
                                                       : error_set(error, "'%s' is not a slice's name", scope->slice);
}

/* a-b.slice lies in a.slice, and -.slice is the top. */
char *systemd_scope_path(const char *name, struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    AUTO_BUFFER struct buffer path = { 0 };

    if (scope_parse(&scope, name, error) < 0)
        return NULL;
    int length = strcmp(scope.slice, "-" SLICE_SUFFIX) == 0 ? 0 : (int)(strlen(scope.slice) - strlen(SLICE_SUFFIX));
    for (int end = 1; end <= length; end++) {
        if (end == length || scope.slice[end] == '-')
            buffer_format(&path, "/%.*s" SLICE_SUFFIX, end, scope.slice);
    }
    buffer_format(&path, "/%s", scope.unit);
    if (path.failed)
        error_set(error, "out of memory");
    return buffer_take(&path);
}

/* Properties in busctl's syntax, whose words have no spaces in them. */
struct properties {
    struct buffer text;
    int count;
};

static void properties_free(struct properties *properties)
{
    buffer_free(&properties->text);
}

static void add_property(struct properties *properties, const char *name_and_type, const char *value)
{
    buffer_format(&properties->text, " %s %s", name_and_type, value);
    properties->count++;
}

static void add_limit(struct properties *properties, const char *name, json_int_t value)
{
    char text[32];

    snprintf(text, sizeof text, "t %lu", value < 0 ? UINT64_MAX : (uint64_t)value);
    if (value != 0)
        add_property(properties, name, text);
}

/* systemd writes its own idea of these limits whenever it reloads, so it has to know them. */
static void add_limits(struct properties *properties, const struct resources *resources)
{
    json_int_t total = resources->memory_and_swap;

    add_limit(properties, "MemoryMax", resources->memory);
    add_limit(properties, "MemoryLow", resources->memory_reservation);
    /* 0 would say nothing, and one byte is no page. */
    add_limit(properties, "MemorySwapMax", total > 0 ? MAX(total - MAX(resources->memory, 0), 1) : total);
    add_limit(properties, "TasksMax", resources->tasks > 0 ? resources->tasks + TASK_HEADROOM : resources->tasks);
    add_limit(properties, "CPUWeight", resources_cpu_weight(resources));
    add_limit(properties, "CPUQuotaPerSecUSec",
              resources->cpu_quota < 0 ? -1 : (json_int_t)MIN(resources_millicpus(resources), INT32_MAX) * 1000);
}

/* `method` has its signature with it, and `after` is what follows the properties. */
static int call_manager(const char *method, const char *unit, const char *mode, const struct properties *properties,
                        const char *after, struct error *error)
{
    AUTO_FREE char *call = mem_format("busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
                                      "org.freedesktop.systemd1.Manager %s %s %s %d%s %s",
                                      method, unit, mode, properties->count, buffer_text(&properties->text), after);
    AUTO_STRINGS struct strings words = { 0 };
    char *position;

    for (const char *word = call ? strtok_r(call, " ", &position) : NULL; word; word = strtok_r(NULL, " ", &position))
        strings_add(&words, word);
    if (!call || words.failed || properties->text.failed)
        return error_set(error, "out of memory");
    const struct host_program busctl = { "busctl", strings_list(&words), (const char **)environ, "",
                                         SCOPE_TIMEOUT_SECONDS };
    return host_program_run(&busctl, error) < 0 ? error_prefix(error, "systemd refused %s", unit) : 0;
}

static bool is_in_scope(pid_t pid, const struct scope *scope)
{
    AUTO_FREE char *folder = mem_format("/proc/%d", pid);
    AUTO_BUFFER struct buffer text = { 0 };

    return folder && read_control_file(folder, "cgroup", &text) == 0 && strstr(buffer_text(&text), scope->unit);
}

int systemd_start_scope(const char *name, pid_t pid, const struct resources *resources, struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    CLEANUP(properties_free) struct properties properties = { 0 };
    struct resources first = *resources;
    char member[16];
    int64_t deadline = deadline_after(SCOPE_TIMEOUT_SECONDS * NS_PER_SECOND);

    if (scope_parse(&scope, name, error) < 0)
        return -1;
    snprintf(member, sizeof member, "%d", pid);
    add_property(&properties, "PIDs au 1", member);
    add_property(&properties, "Slice s", scope.slice);
    add_property(&properties, "Delegate b", "true");
    add_property(&properties, "DefaultDependencies b", "false");
    add_property(&properties, "CollectMode s", "inactive-or-failed");
    /* Otherwise systemd's default would apply. */
    first.tasks = first.tasks ? first.tasks : -1;
    add_limits(&properties, &first);
    if (call_manager("StartTransientUnit ssa(sv)a(sa(sv))", scope.unit, "fail", &properties, "0", error) < 0)
        return -1;
    while (!is_in_scope(pid, &scope)) {
        if (monotonic_now() > deadline)
            return error_set(error, "systemd did not start %s; see `systemctl status` for it", scope.unit);
        usleep(SCOPE_POLL_MICROSECONDS);
    }
    return 0;
}

int systemd_update_scope(const char *name, const struct resources *resources, struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    CLEANUP(properties_free) struct properties properties = { 0 };

    add_limits(&properties, resources);
    if (scope_parse(&scope, name, error) < 0)
        return -1;
    return call_manager("SetUnitProperties sba(sv)", scope.unit, "true", &properties, "", error);
}
