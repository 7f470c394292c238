#include "cli/oci/container.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/oci/hooks.h"
#include "launcher/control/client.h"
#include "launcher/limits/cgroup.h"
#include "policy/path_text.h"
#include "support/files.h"

#define RECORD_VERSION 1
#define RECORD_NAME "state.json"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+.-"
#define ANSWER_TIMEOUT (60 * NS_PER_SECOND)
#define END_TIMEOUT (60 * NS_PER_SECOND)
#define END_POLL_MICROSECONDS 1000

bool is_host_root(void)
{
    AUTO_BUFFER struct buffer map = { 0 };

    return geteuid() == 0 &&
           (read_control_file("/proc/self", "uid_map", &map) < 0 || strstr(buffer_text(&map), " 4294967295\n"));
}

static const char *runtime_folder(void)
{
    const char *own = getenv("XDG_RUNTIME_DIR");

    return own && own[0] == '/' && !is_host_root() ? own : "/run";
}

int containers_root(const struct invocation *call, char root[static PATH_MAX], struct error *error)
{
    char current[PATH_MAX];
    bool fits = call->root ? path_text_join(root, getcwd(current, sizeof current) ? current : "/", call->root)
                           : path_text_join(root, runtime_folder(), "agentsentry-oci");

    return fits ? 0 : error_set(error, "the path of --root is too long");
}

static int locate(struct container *container, const struct invocation *call, const char *id, struct error *error)
{
    char root[PATH_MAX];

    container->id = id;
    errno = EINVAL;
    if (!*id || *id == '.' || id[strspn(id, ID_CHARACTERS)] || strlen(id) > NAME_MAX)
        return error_set(error, "invalid container id '%s': use letters, digits and _+.-, and no dot first", id);
    if (containers_root(call, root, error) < 0)
        return -1;
    return path_text_join(container->path, root, id) ? 0 : error_set(error, "the path of --root is too long");
}

int container_claim(struct container *container, const struct invocation *call, struct error *error)
{
    char root[PATH_MAX];

    if (locate(container, call, call->id, error) < 0 || containers_root(call, root, error) < 0)
        return -1;
    int result = make_folders(root, 0700);
    if (result == 0)
        result = (int)host_result(mkdir(container->path, 0700));
    if (result == -EEXIST)
        return error_set(error, "container with id %s already exists; delete it, or choose another id", call->id);
    if (result == 0) {
        container->folder = open(container->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        result = container->folder < 0 || flock(container->folder, LOCK_EX) < 0 ? -errno : 0;
    }
    if (result < 0)
        return error_set_errno(error, result, "cannot keep state in %s (choose another --root)", root);
    container->record = json_pack("{si so}", "version", RECORD_VERSION, "created", json_time_now(9));
    return container->record ? 0 : error_set(error, "out of memory");
}

int container_open(struct container *container, const struct invocation *call, const char *id, struct error *error)
{
    if (locate(container, call, id, error) < 0)
        return -1;
    container->folder = open(container->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (container->folder < 0 && errno != ENOENT)
        return error_set_errno(error, errno, "cannot open %s", container->path);
    if (container->folder < 0) {
        error_set(error, "container %s does not exist", id);
        errno = ENOENT;
        return -1;
    }

    AUTO_FREE char *path = mem_format("%s/" RECORD_NAME, container->path);
    container->record = path ? json_load_file(path, 0, NULL) : NULL;
    /* With --force it must go, even if that leaves a cgroup that only the record knew. */
    if (!container->record && (call->force || !folder_has(container->path, RECORD_NAME)))
        container->record = json_object();
    errno = EPROTO;
    if (!container->record)
        return error_set(error, "%s/" RECORD_NAME " is damaged; remove the container with `delete --force`",
                         container->path);
    if (json_integer_at(container->record, "version") > RECORD_VERSION)
        return error_set(error, "container %s was made by a newer agentsentry-oci; use that one", id);
    return 0;
}

/* The folder does not outlive a reboot, so there is nothing to flush. */
int container_save(const struct container *container, struct error *error)
{
    AUTO_CLOSE int fd = openat(container->folder, RECORD_NAME ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : json_write_line(fd, container->record, JSON_COMPACT);

    if (result == 0)
        result = (int)host_result(renameat(container->folder, RECORD_NAME ".new", container->folder, RECORD_NAME));
    return result < 0 ? error_set_errno(error, result, "cannot write the state in %s", container->path) : 0;
}

void container_close(struct container *container)
{
    close_variable(&container->folder);
    json_decref(TAKE(container->record));
}

const json_t *container_config(const struct container *container)
{
    return json_object_get(container->record, "config");
}

const json_t *container_cgroup(const struct container *container)
{
    return json_object_get(container->record, "cgroup");
}

pid_t container_pid(const struct container *container)
{
    return (pid_t)json_integer_at(container->record, "pid");
}

/* Through a description of its own, since the caller's may be the one that holds the lock. */
static bool is_locked(const struct container *container)
{
    AUTO_CLOSE int folder = openat(container->folder, ".", O_RDONLY | O_CLOEXEC);
    return folder >= 0 && flock(folder, LOCK_SH | LOCK_NB) < 0;
}

bool container_ask(const struct container *container, const char *method, json_t *params)
{
    AUTO_CALL struct control_call call = { 0 };

    return control_ask(&call, control_connect(container->folder), method, params, ANSWER_TIMEOUT) == 0;
}

enum container_status container_status(const struct container *container)
{
    AUTO_CALL struct control_call call = { 0 };
    enum container_status status = STATUS_CREATING;

    if (control_ask(&call, control_connect(container->folder), "status", json_object(), ANSWER_TIMEOUT) == 0) {
        while (status < STATUS_STOPPED &&
               strcmp(container_status_name(status), json_text_at(call.result, "state", "")) != 0)
            status++;
        return status;
    }
    if (call.code == -ECONNREFUSED || call.code == -ECONNRESET || !is_locked(container))
        return STATUS_STOPPED;
    return call.code == -ENOENT ? STATUS_CREATING : STATUS_RUNNING;
}

const char *container_status_name(enum container_status status)
{
    static const char *const names[] = { "creating", "created", "running", "paused", "stopped" };
    return names[status];
}

json_t *container_state(const struct container *container, enum container_status status)
{
    const json_t *record = container->record;

    return json_pack("{ss ss si ss ss ss ss sO*}", "ociVersion", OCI_VERSION, "id", container->id, "pid",
                     status == STATUS_STOPPED ? 0 : container_pid(container), "status", container_status_name(status),
                     "bundle", json_text_at(record, "bundle", ""), "rootfs", json_text_at(record, "rootfs", ""),
                     "created", json_text_at(record, "created", ""), "annotations",
                     json_object_get(container_config(container), "annotations"));
}

/* The lock ends with the stand-in, so while it holds, a pidfd from before that check is the right one. */
int container_kill(const struct container *container, struct error *error)
{
    pid_t pid = container_pid(container);
    AUTO_CLOSE int stand_in = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    int64_t deadline = deadline_after(END_TIMEOUT);

    while (is_locked(container)) {
        if (monotonic_now() > deadline)
            return error_set(error, "container %s is still being created, or will not die; try again", container->id);
        syscall(SYS_pidfd_send_signal, stand_in, SIGKILL, NULL, 0);
        usleep(END_POLL_MICROSECONDS);
    }
    return 0;
}

int container_destroy(struct container *container, struct error *error)
{
    if (container_kill(container, error) < 0 || cgroup_remove(container_cgroup(container), error) < 0)
        return -1;
    int result = remove_tree(AT_FDCWD, container->path);
    if (result < 0 && result != -ENOENT)
        return error_set_errno(error, result, "cannot remove %s", container->path);
    hooks_run_or_warn(container, "poststop", STATUS_STOPPED);
    return 0;
}
