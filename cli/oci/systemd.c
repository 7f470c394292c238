/* --systemd-cgroup: systemd owns the hierarchy, so it is asked, through busctl, for a scope that it delegates to us. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/oci/hooks.h"
#include "cli/oci/systemd_limits.h"
#include "support/files.h"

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

int systemd_start_scope(const char *name, const json_t *cgroup, pid_t pid, const struct resources *resources,
                        struct error *error)
{
    CLEANUP(scope_free) struct scope scope = { 0 };
    CLEANUP(properties_free) struct properties properties = { 0 };
    struct resources first = *resources;
    char member[16];
    int64_t deadline = deadline_after(SCOPE_TIMEOUT_SECONDS * NS_PER_SECOND);

    if (scope_parse(&scope, name, error) < 0)
        return -1;
    snprintf(member, sizeof member, "%d", pid);
    properties_add(&properties, "PIDs au 1", member);
    properties_add(&properties, "Slice s", scope.slice);
    properties_add(&properties, "Delegate b", "true");
    properties_add(&properties, "DefaultDependencies b", "false");
    properties_add(&properties, "CollectMode s", "inactive-or-failed");
    /* Otherwise systemd's default would apply. */
    first.tasks = first.tasks ? first.tasks : -1;
    if (properties_add_limits(&properties, NULL, &first, error) < 0 ||
        call_manager("StartTransientUnit ssa(sv)a(sa(sv))", scope.unit, "fail", &properties, "0", error) < 0)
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
    CLEANUP(properties_free) struct properties properties = { 0 };

    if (scope_parse(&scope, name, error) < 0 || properties_add_limits(&properties, cgroup, resources, error) < 0)
        return -1;
    return call_manager("SetUnitProperties sba(sv)", scope.unit, "true", &properties, "", error);
}
