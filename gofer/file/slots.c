/* The table of slots: the only way in which the sentry can name a host object. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "gofer/file/server.h"
#include "policy/path_text.h"

struct slot *read_slot(struct server *server, struct wire_reader *request)
{
    uint32_t index = read_u32(request);
    if (index >= FILE_SLOT_COUNT) {
        request->failed = true;
        index = 0;
    }
    return &server->slots[index];
}

struct target read_target(struct server *server, struct wire_reader *request)
{
    struct slot *slot = read_slot(server, request);
    const char *name = read_string(request, NAME_MAX);

    if (strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
        request->failed = true;
    return (struct target){ slot, name };
}

void slot_clear(struct slot *slot, int error)
{
    if (!slot->holders || --*slot->holders == 0) {
        if (slot->fd >= 0)
            close(slot->fd);
        mem_free(slot->place);
        mem_free(slot->holders);
    }
    *slot = (struct slot){ .fd = error };
}

int slots_share(struct server *server)
{
    for (struct slot *slot = server->slots; slot < server->slots + FILE_SLOT_COUNT; slot++) {
        if (slot->fd < 0 || slot->holders)
            continue;
        if (!(slot->holders = NEW(unsigned)))
            return -ENOMEM;
        *slot->holders = 1;
    }
    for (struct slot *slot = server->slots; slot < server->slots + FILE_SLOT_COUNT; slot++) {
        if (slot->holders)
            ++*slot->holders;
    }
    return 0;
}

static unsigned folder_kind_at(const struct slot *slot, const struct stat *status)
{
    char folder[PATH_MAX];

    if (S_ISDIR(status->st_mode) || !path_text_join(folder, slot->place, ".."))
        return folder_kind_of(slot->mount, slot->place);
    return folder_kind_of(slot->mount, folder);
}

/* Replaces a slot by `filled`, which owns its descriptor and place. */
static int install(const struct server *server, struct slot *slot, struct slot filled, const struct stat *status)
{
    if (!filled.place) {
        slot_clear(&filled, -ENOMEM);
        slot_clear(slot, -FILE_ERROR_UNREACHABLE);
        return -ENOMEM;
    }
    filled.device = status->st_dev;
    filled.may_hide = S_ISDIR(status->st_mode) && policy_may_hide_in(server->policy, filled.place);
    filled.folder_kind = folder_kind_at(&filled, status);
    slot_clear(slot, -ESTALE);
    *slot = filled;
    return 0;
}

int slot_fill(struct server *server, struct slot *slot, struct target from, int fd, const struct stat *status)
{
    bool is_remote = status->st_dev == from.slot->device ? from.slot->is_remote : is_remote_filesystem(fd);
    struct slot filled = {
        .fd = fd,
        .is_remote = is_remote,
        .mount = from.slot->mount,
        .place = first_place(server, from, status),
        .writable = check_writable(server, from) == 0,
    };
    return install(server, slot, filled, status);
}

int serve_bind_root(struct server *server, struct exchange *exchange)
{
    struct slot *slot = read_slot(server, &exchange->request);
    uint32_t index = read_u32(&exchange->request);

    if (exchange->request.failed || index >= server->policy->mount_count || server->roots[index] < 0)
        return -BREACH;

    struct stat status;
    AUTO_CLOSE int fd = open_again(server->roots[index], O_PATH);
    int result = fd < 0 ? fd : MAY_STALL(host_fstat(fd, &status));
    if (result < 0) {
        slot_clear(slot, -FILE_ERROR_UNREACHABLE);
        return result;
    }
    const struct policy_mount *mount = &server->policy->mounts[index];
    bool is_remote = is_remote_filesystem(fd);
    struct slot filled = {
        .fd = take_fd(&fd),
        .is_remote = is_remote,
        .mount = mount,
        .place = mem_strdup(mount->host_path),
        .writable = mount->writes == POLICY_WRITES_THROUGH,
    };
    return install(server, slot, filled, &status);
}

int serve_bind(struct server *server, struct exchange *exchange)
{
    struct slot *slot = read_slot(server, &exchange->request);
    struct target from = read_target(server, &exchange->request);
    uint64_t inode = read_u64(&exchange->request);

    if (exchange->request.failed || !from.name[0])
        return -BREACH;

    struct stat status;
    int fd = target_open(server, from, O_PATH, &status);
    if (fd >= 0 && status.st_ino != inode) {
        close(fd);
        fd = -ESTALE;
    }
    if (fd >= 0)
        return slot_fill(server, slot, from, fd, &status);
    bool is_gone = fd == -ENOENT || fd == -ESTALE || file_error_hides(fd);
    slot_clear(slot, is_gone ? -ESTALE : -FILE_ERROR_UNREACHABLE);
    return fd;
}
