/* The file gofer's life: it opens the granted trees, gives up every other right, and answers until the sentry goes. */
#include "gofer/file/file_gofer.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/error.h"
#include "base/host.h"
#include "base/memory.h"
#include "base/spawn.h"
#include "gofer/file/server.h"
#include "policy/pack.h"

#define HEAP_LIMIT (64 * MIB)

static int complain(const char *action, const char *subject, int code)
{
    struct error error;

    error_set_errno(&error, code, "cannot %s %s", action, subject);
    spawned_fail(error.message);
    return -1;
}

static int open_root(const struct policy_mount *mount)
{
    AUTO_CLOSE int fd = open(mount->host_path, O_PATH | O_NOFOLLOW | O_CLOEXEC | (mount->is_file ? 0 : O_DIRECTORY));
    struct statfs filesystem;

    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return complain("mount", mount->host_path, errno);
    if (filesystem.f_type == PROC_SUPER_MAGIC)
        return complain("mount the host's processes, at", mount->host_path, EPERM);
    return take_fd(&fd);
}

static int open_trees(struct server *server)
{
    const struct policy *policy = server->policy;

    for (size_t i = 0; i < policy->mount_count; i++) {
        if (policy->mounts[i].kind == POLICY_MOUNT_HOST && (server->roots[i] = open_root(&policy->mounts[i])) < 0)
            return -1;
    }
    /* Without it, large files stay in memory. */
    if (policy->spill_directory)
        server->spill = open(policy->spill_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!(server->screen = screen_new(policy)))
        return complain("start", "the file gofer", ENOMEM);
    screen_set_stalling(server->screen, relief_pause, relief_resume);
    if (chdir("/proc/self/fd") < 0)
        return complain("work without", "/proc", errno);
    return 0;
}

static bool make_buffers(struct server *server)
{
    if (!(server->request = mem_alloc_raw(3UL * FILE_MESSAGE_MAX + FILE_LATE_PREFIX_BYTES)))
        return false;
    server->scratch = server->request + FILE_MESSAGE_MAX;
    server->reply = server->scratch + FILE_MESSAGE_MAX + FILE_LATE_PREFIX_BYTES;
    return true;
}

struct server *server_new(const struct file_gofer_config *config)
{
    struct server *server = NEW(struct server);
    int *roots = mem_alloc_array(config->policy->mount_count, sizeof *roots);
    struct hash_table *moved_directories = NEW(struct hash_table);

    if (!server || !roots || !moved_directories || !make_buffers(server)) {
        mem_free(server);
        mem_free(roots);
        mem_free(moved_directories);
        complain("start", "the file gofer", ENOMEM);
        return NULL;
    }
    server->config = config;
    server->policy = config->policy;
    server->roots = roots;
    server->moved_directories = moved_directories;
    server->spill = server->inotify = -1;
    for (size_t i = 0; i < config->policy->mount_count; i++)
        roots[i] = -1;
    for (size_t i = 0; i < FILE_SLOT_COUNT; i++)
        server->slots[i].fd = -ESTALE;
    if (open_trees(server) == 0)
        return server;
    server_free(server);
    return NULL;
}

struct server *server_copy(struct server *server)
{
    struct server *copy = NEW(struct server);

    if (copy && make_buffers(copy) && slots_share(server) == 0) {
        uint8_t *request = copy->request, *reply = copy->reply, *scratch = copy->scratch;
        *copy = *server;
        copy->request = request;
        copy->reply = reply;
        copy->scratch = scratch;
        server->is_replaced = true;
        return copy;
    }
    mem_free(copy ? copy->request : NULL);
    mem_free(copy);
    return NULL;
}

void server_retire(struct server *server)
{
    for (size_t i = 0; i < FILE_SLOT_COUNT; i++)
        slot_clear(&server->slots[i], -ESTALE);
    mem_free(server->request);
    mem_free(server);
}

void server_free(struct server *server)
{
    for (size_t i = 0; i < server->policy->mount_count; i++)
        close_variable(&server->roots[i]);
    close_variable(&server->spill);
    screen_free(server->screen);
    forget_moves(server);
    forget_watches(server);
    mem_free(server->moved_directories);
    mem_free(server->roots);
    server_retire(server);
}

void file_gofer_pack(struct parcel *parcel, const void *config)
{
    struct file_gofer_config *copy = PARCEL_COPY(parcel, (const struct file_gofer_config *)config, 1);

    parcel_add_fd(parcel, copy->socket);
    parcel_add_fd(parcel, copy->store.layers);
    parcel_add_fd(parcel, copy->store.run);
    policy_pack(parcel, &copy->policy, POLICY_FOR_FILE_GOFER);
}

static int confine(const struct server *server, const struct sock_fprog *filter)
{
    /* A caller who is root can use the files that it grants, whoever owns them. */
    uint64_t capabilities = 1UL << CAP_DAC_OVERRIDE | 1UL << CAP_FOWNER;
    if (server->config->sets_owners)
        capabilities |= 1UL << CAP_CHOWN | 1UL << CAP_FSETID;

    umask(0);
    signal(SIGXFSZ, SIG_IGN);
    mem_set_limit(mem_bytes_in_use() + HEAP_LIMIT);
    int result = confine_to_trees(server);
    if (result == 0)
        result = confine_capabilities(capabilities);
    if (result == 0)
        result = confine_syscalls(filter);
    return result < 0 ? complain("confine", "the file gofer", result) : 0;
}

int file_gofer_main(const struct file_gofer_config *config, const struct sock_fprog *filter)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    if (policy_index((struct policy *)config->policy) < 0)
        return spawned_fail("cannot start the file gofer: out of memory");
    struct server *server = server_new(config);
    relief_prepare();
    if (!server || confine(server, filter) < 0)
        return SPAWNED_FAILURE_STATUS;
    relief_serve(server);
}
