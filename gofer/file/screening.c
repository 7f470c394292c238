/* Keeps secrets from the sentry: it gets no descriptor of a masked file, only a copy of the masked text. */
#include <fcntl.h>

#include "base/host.h"
#include "gofer/file/server.h"
#include "policy/path_text.h"

#define COPY_CHUNK_BYTES (64 * KIB)

/* `folder` is room for the name of one. */
static struct screened_file describe(struct target target, const struct stat *status, int readable,
                                     char folder[static PATH_MAX])
{
    const struct slot *slot = target.slot;
    struct screened_file file = {
        slot->mount, slot->place, target.name, slot->folder_kind, status, slot->fd, readable, readable >= 0,
    };

    if (!target.name[0]) {
        file.name = path_text_last_name(slot->place);
        file.folder = path_text_join(folder, slot->place, "..") ? folder : "/";
        file.directory = -1;
        file.fd = readable >= 0 ? readable : slot->fd;
    }
    return file;
}

int screen_target(const struct server *server, struct target target, struct sight *sight, int readable,
                  enum screen_depth depth)
{
    char folder[PATH_MAX];
    const struct screened_file file = describe(target, &sight->status, readable, folder);

    sight->is_remote = target.slot->is_remote;
    sight->verdict = screen_judge(server->screen, &file, depth);
    return sight->verdict.outcome == SCREEN_HIDDEN ? -FILE_ERROR_SECRET : 0;
}

int check_alterable(const struct server *server, struct target target, struct stat *status)
{
    struct sight sight;
    int result = target_stat(server, target, &sight.status);

    if (result < 0)
        return result;
    *status = sight.status;
    if (screen_target(server, target, &sight, -1, SCREEN_CONTENT) < 0 || sight.verdict.outcome == SCREEN_MASKED)
        return -EACCES;
    return 0;
}

void give_to_guest(const struct server *server, struct target target, const struct stat *status)
{
    if (target.slot->mount->masks_secrets && (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)))
        screen_give_to_guest(server->screen, target.name[0] ? target.name : path_text_last_name(target.slot->place),
                             status);
}

bool must_be_copied(struct target target, struct verdict verdict)
{
    const struct policy_mount *mount = target.slot->mount;

    /* Through a descriptor, a guest would read the secrets that the user adds later. */
    return verdict.outcome == SCREEN_MASKED ||
           (verdict.outcome == SCREEN_CLEAN && mount->live && mount->writes != POLICY_WRITES_THROUGH);
}

int serve_read_copy(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    uint64_t offset = read_u64(&exchange->request);
    AUTO_BUFFER struct buffer shown = { 0 };
    char folder[PATH_MAX];
    struct sight sight;

    if (!read_finished(&exchange->request))
        return -BREACH;
    AUTO_CLOSE int fd = target_open_regular(server, target, O_RDONLY, &sight.status);
    if (fd < 0)
        return fd;
    const struct screened_file file = describe(target, &sight.status, fd, folder);
    int result = screen_read(server->screen, &file, &sight.verdict, &shown);
    if (sight.verdict.outcome == SCREEN_HIDDEN || result < 0)
        return sight.verdict.outcome == SCREEN_HIDDEN ? -FILE_ERROR_SECRET : result;

    sight.is_remote = target.slot->is_remote;
    sight.status.st_size = (off_t)shown.size;
    offset = MIN(offset, shown.size);
    reply_with_sight(exchange, &sight);
    write_bytes(&exchange->reply, buffer_text(&shown) + offset, MIN(shown.size - offset, COPY_CHUNK_BYTES));
    return 0;
}
