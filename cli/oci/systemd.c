/* --systemd-cgroup: systemd owns the hierarchy, so it is asked, through busctl, for a scope that it delegates to us. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/oci/cgroup.h"
#include "cli/oci/hooks.h"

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

/* The words of busctl's syntax have no spaces in them. */
static void add_words(struct strings *words, char *text)
{
    char *position;

    for (const char *word = strtok_r(text, " ", &position); word; word = strtok_r(NULL, " ", &position))
        strings_add(words, word);
}

/* systemd writes its own idea of these limits whenever it reloads, so it has to know them. */
static void describe_scope(struct strings *words, const struct scope *scope, pid_t pid,
                           const struct resources *resources)
{
    uint64_t millicpus = resources_millicpus(resources);
    AUTO_FREE char *call =
        mem_format("busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager "
                   "StartTransientUnit ssa(sv)a(sa(sv)) %s fail 8 Slice s %s PIDs au 1 %d Delegate b true "
                   "DefaultDependencies b false CollectMode s inactive-or-failed MemoryMax t %lu TasksMax t %lu "
                   "CPUQuotaPerSecUSec t %lu 0",
                   scope->unit, scope->slice, pid, resources->memory > 0 ? (uint64_t)resources->memory : UINT64_MAX,
                   resources->tasks > 0 ? (uint64_t)resources->tasks + TASK_HEADROOM : UINT64_MAX,
                   millicpus ? millicpus * 1000 : UINT64_MAX);

    words->failed = !call;
    if (call)
        add_words(words, call);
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
    AUTO_STRINGS struct strings words = { 0 };
    int64_t deadline = deadline_after(SCOPE_TIMEOUT_SECONDS * NS_PER_SECOND);

    if (scope_parse(&scope, name, error) < 0)
        return -1;
    describe_scope(&words, &scope, pid, resources);
    if (words.failed)
        return error_set(error, "out of memory");
    const struct host_program busctl = { "busctl", strings_list(&words), (const char **)environ, "",
                                         SCOPE_TIMEOUT_SECONDS };
    if (host_program_run(&busctl, error) < 0)
        return error_prefix(error, "systemd did not make %s", scope.unit);
    while (!is_in_scope(pid, &scope)) {
        if (monotonic_now() > deadline)
            return error_set(error, "systemd did not start %s; see `systemctl status` for it", scope.unit);
        usleep(SCOPE_POLL_MICROSECONDS);
    }
    return 0;
}
