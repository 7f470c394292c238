/* Finding, making and removing a cgroup's folders. */
#include "launcher/limits/cgroup.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "support/files.h"

#define REMOVE_TIMEOUT (60 * NS_PER_SECOND)
#define REMOVE_POLL_MICROSECONDS 1000

static void add_hierarchy(json_t *cgroup, const struct mntent *mount, const char *path)
{
    static const char *const controllers[] = {
        "cpuset",  "cpu",     "cpuacct", "memory",  "pids",       "blkio",
        "freezer", "devices", "hugetlb", "net_cls", "perf_event", "name=systemd"
    };
    AUTO_JSON json_t *folder = json_sprintf("%s%s", mount->mnt_dir, path);

    if (strcmp(mount->mnt_type, "cgroup2") == 0)
        json_object_set(cgroup, CGROUP_UNIFIED, folder);
    for (size_t i = 0; strcmp(mount->mnt_type, "cgroup") == 0 && i < ARRAY_SIZE(controllers); i++) {
        if (hasmntopt(mount, controllers[i]))
            json_object_set(cgroup, controllers[i], folder);
    }
}

static json_t *find_hierarchies(const char *path, bool by_systemd)
{
    AUTO_JSON json_t *cgroup = json_object();
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const char *controller;
    json_t *folder;
    void *next;

    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if (path_text_beneath(mount->mnt_dir, CGROUP_TOP))
            add_hierarchy(cgroup, mount, path);
    }
    if (mounts)
        endmntent(mounts);
    json_object_foreach_safe(cgroup, next, controller, folder)
    {
        if (!by_systemd && !can_make_folders(json_string_value(folder)))
            json_object_del(cgroup, controller);
    }
    return json_object_size(cgroup) > 0 ? TAKE(cgroup) : NULL;
}

static bool has_processes(json_t *cgroup)
{
    AUTO_BUFFER struct buffer pids = { 0 };
    const char *controller;
    json_t *folder;

    json_object_foreach(cgroup, controller, folder)
    {
        if (read_control_file(json_string_value(folder), "cgroup.procs", &pids) == 0 && pids.size > 0)
            return true;
    }
    return false;
}

int cgroup_plan(const char *path, bool by_systemd, json_t **cgroup, struct error *error)
{
    char normal[PATH_MAX];

    *cgroup = NULL;
    if (!*path)
        return 0;
    AUTO_FREE char *scope = by_systemd ? systemd_scope_path(path, error) : NULL;
    if (by_systemd && !scope)
        return -1;
    if (!path_text_join(normal, "/agentsentry", scope ? scope : path) || strcmp(normal, "/") == 0)
        return error_set(error, "linux.cgroupsPath '%s' names no cgroup of the container's own", path);
    AUTO_JSON json_t *found = find_hierarchies(normal, by_systemd);
    if (has_processes(found))
        return error_set(error, "linux.cgroupsPath '%s' has processes already; give each container its own", path);
    *cgroup = TAKE(found);
    return 0;
}

/* A v1 cpuset takes no process until it has CPUs and memory. */
static int inherit_cpuset(const char *folder)
{
    static const char *const files[] = { "cpuset.cpus", "cpuset.mems" };
    AUTO_FREE char *parent = mem_format("%s/..", folder);
    int result = parent ? 0 : -ENOMEM;

    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(files); i++) {
        AUTO_BUFFER struct buffer value = { 0 };
        if (read_control_file(folder, files[i], &value) < 0 || value.size > 1)
            continue;
        buffer_truncate(&value, 0);
        result = read_control_file(parent, files[i], &value);
        if (result == 0)
            result = write_control_file(folder, files[i], "%s", buffer_text(&value));
    }
    return result;
}

/* A controller that stays off is reported if a limit needs it. */
static void enable_controllers(const char *folder)
{
    static const char *const wanted[] = { "cpu", "cpuset", "memory", "pids", "io", "hugetlb" };

    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        write_control_file(folder, "cgroup.subtree_control", "+%s", wanted[i]);
}

static int make_folder(const char *controller, const char *folder)
{
    AUTO_FREE char *path = mem_strdup(folder);
    int result = path ? 0 : -ENOMEM;

    for (size_t end = strlen(CGROUP_TOP); result == 0; end += 1 + strcspn(folder + end + 1, "/")) {
        path[end] = '\0';
        if (mkdir(path, 0755) < 0 && errno != EEXIST)
            return -errno;
        if (strcmp(controller, "cpuset") == 0)
            result = inherit_cpuset(path);
        if (!folder[end])
            break;
        if (strcmp(controller, CGROUP_UNIFIED) == 0)
            enable_controllers(path);
        path[end] = '/';
    }
    return result;
}

int cgroup_enter(const json_t *cgroup, pid_t pid, struct error *error)
{
    const char *controller;
    json_t *value;

    json_object_foreach((json_t *)cgroup, controller, value)
    {
        const char *folder = json_string_value(value);
        int result = make_folder(controller, folder);
        if (result == 0)
            result = write_control_file(folder, "cgroup.procs", "%d", pid);
        if (result < 0)
            return error_set_errno(error, result, "cannot enter the cgroup %s", folder);
    }
    return 0;
}

int cgroup_remove(const json_t *cgroup, struct error *error)
{
    int64_t deadline = deadline_after(REMOVE_TIMEOUT);
    const char *controller;
    json_t *value;

    json_object_foreach((json_t *)cgroup, controller, value)
    {
        while (json_is_string(value) && rmdir(json_string_value(value)) < 0 && errno != ENOENT) {
            if (errno != EBUSY || monotonic_now() > deadline)
                return error_set_errno(error, errno, "cannot remove the cgroup %s", json_string_value(value));
            usleep(REMOVE_POLL_MICROSECONDS);
        }
    }
    return 0;
}
