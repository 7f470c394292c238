/* --systemd-cgroup: systemd owns the hierarchy, so it is asked, over D-Bus, for a scope that it delegates to us. */
#include <limits.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/limits/systemd_limits.h"
#include "support/files.h"
#include "support/library.h"

#define SCOPE_TIMEOUT_SECONDS 30
#define SCOPE_POLL_MICROSECONDS 1000
#define LIBRARY "libsystemd.so.0"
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

/* One call to systemd's manager. */
struct call {
    void *library;
    sd_bus *bus;
    sd_bus_message *message;
    sd_bus_error refusal;
};

#define SD(call, name) FROM_LIBRARY((call)->library, sd_bus_##name)

static void call_free(struct call *call)
{
    if (!call->library)
        return;
    SD(call, error_free)(&call->refusal);
    SD(call, message_unref)(call->message);
    SD(call, close_unref)(call->bus);
}

static int append_property(struct call *call, const char *name, const json_t *value)
{
    __typeof__(sd_bus_message_append) *append = SD(call, message_append);

    if (json_is_integer(value))
        return append(call->message, "(sv)", name, "t", (uint64_t)json_integer_value(value));
    if (json_is_string(value))
        return append(call->message, "(sv)", name, "s", json_string_value(value));
    if (json_is_boolean(value))
        return append(call->message, "(sv)", name, "b", json_is_true(value));

    uint8_t mask[MOST_CPUS / CHAR_BIT];
    size_t size = MIN(json_array_size(value), sizeof mask);
    for (size_t i = 0; i < size; i++)
        mask[i] = (uint8_t)json_integer_value(json_array_get(value, i));
    int result = SD(call, message_open_container)(call->message, 'r', "sv");
    result = result < 0 ? result : append(call->message, "s", name);
    result = result < 0 ? result : SD(call, message_open_container)(call->message, 'v', "ay");
    result = result < 0 ? result : SD(call, message_append_array)(call->message, 'y', mask, size);
    result = result < 0 ? result : SD(call, message_close_container)(call->message);
    return result < 0 ? result : SD(call, message_close_container)(call->message);
}

/* The arguments of StartTransientUnit if there is a `pid`, or else of SetUnitProperties. */
static int append_arguments(struct call *call, const char *unit, pid_t pid, json_t *properties)
{
    __typeof__(sd_bus_message_append) *append = SD(call, message_append);
    int result = pid ? append(call->message, "ss", unit, "fail") : append(call->message, "sb", unit, true);
    const char *name;
    json_t *value;

    result = result < 0 ? result : SD(call, message_open_container)(call->message, 'a', "(sv)");
    if (result >= 0 && pid)
        result = append(call->message, "(sv)", "PIDs", "au", 1, (uint32_t)pid);
    json_object_foreach(properties, name, value)
    {
        result = result < 0 ? result : append_property(call, name, value);
    }
    result = result < 0 ? result : SD(call, message_close_container)(call->message);
    return result >= 0 && pid ? append(call->message, "a(sa(sv))", 0) : result;
}

/* Starts the unit round `pid`, or if that is 0, changes it. */
static int call_manager(const char *unit, pid_t pid, json_t *properties, struct error *error)
{
    CLEANUP(call_free) struct call call = { .library = dlopen(LIBRARY, RTLD_NOW) };
    if (!call.library)
        return error_set(error, "--systemd-cgroup needs " LIBRARY "; install libsystemd0 (%s)", dlerror());

    int result = SD(&call, open_system)(&call.bus);
    if (result < 0)
        return error_set_errno(error, result, "--systemd-cgroup cannot reach the system's bus (is dbus running?)");
    result = SD(&call, message_new_method_call)(call.bus, &call.message, "org.freedesktop.systemd1",
                                                "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                                                pid ? "StartTransientUnit" : "SetUnitProperties");
    if (result >= 0 && (result = append_arguments(&call, unit, pid, properties)) >= 0)
        result = SD(&call, call)(call.bus, call.message, SCOPE_TIMEOUT_SECONDS * NS_PER_SECOND / NS_PER_US,
                                 &call.refusal, NULL);
    if (call.refusal.message)
        return error_set(error, "systemd refused %s: %s", unit, call.refusal.message);
    return result < 0 ? error_set_errno(error, result, "cannot ask systemd for %s", unit) : 0;
}

static bool is_in_scope(pid_t pid, const struct scope *scope)
{
    AUTO_FREE char *folder = mem_format("/proc/%d", pid);
    AUTO_BUFFER struct buffer text = { 0 };

    return folder && read_control_file(folder, "cgroup", &text) == 0 && strstr(buffer_text(&text), scope->unit);
}

int systemd_start_scope(const char *name, const json_t *cgroup, pid_t pid, const struct resources *resources,
                        struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    struct resources first = *resources;
    int64_t deadline = deadline_after(SCOPE_TIMEOUT_SECONDS * NS_PER_SECOND);

    if (scope_parse(&scope, name, error) < 0)
        return -1;
    AUTO_JSON json_t *properties = json_pack("{ss sb sb ss}", "Slice", scope.slice, "Delegate", true,
                                             "DefaultDependencies", false, "CollectMode", "inactive-or-failed");
    /* Otherwise systemd's default would apply. */
    first.tasks = first.tasks ? first.tasks : -1;
    if (properties_add_limits(properties, NULL, &first, error) < 0 ||
        call_manager(scope.unit, pid, properties, error) < 0)
        return -1;
    while (!is_in_scope(pid, &scope)) {
        if (monotonic_now() > deadline)
            return error_set(error, "systemd did not start %s; see `systemctl status` for it", scope.unit);
        usleep(SCOPE_POLL_MICROSECONDS);
    }
    /* Only the cgroup shows which scale that weight is on. */
    return resources->disk_weight > 0 ? systemd_update_scope(name, cgroup, resources, error) : 0;
}

int systemd_update_scope(const char *name, const json_t *cgroup, const struct resources *resources, struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    AUTO_JSON json_t *properties = json_object();

    if (scope_parse(&scope, name, error) < 0 || properties_add_limits(properties, cgroup, resources, error) < 0)
        return -1;
    return call_manager(scope.unit, 0, properties, error);
}
