/* The disk behind overlays: the files of layers, and unnamed files for what is too large for memory. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"
#include "store/blob.h"
#include "store/journal.h"

struct layer_file {
    uint64_t layer;
    struct held_name name;
    int own_folder; /* the run's, if the layer is one of its own; otherwise -1 */
};

static struct layer_file read_file(const struct server *server, struct wire_reader *request)
{
    uint64_t layer = read_u64(request), number = read_u64(request);
    bool is_own = held_layer_run(layer) == held_layer_run(server->policy->holding.layer);

    return (struct layer_file){ layer, held_blob_name(layer, number), is_own ? server->config->store.run : -1 };
}

/* A layer that has been sealed is no longer in the run's folder, so it cannot be written. */
static bool is_writable(const struct server *server, const struct layer_file *file)
{
    return file->own_folder >= 0 && server->policy->holding.record && file->layer >= server->policy->holding.layer;
}

static int create_file(const struct layer_file *file)
{
    int fd = open_beneath(file->own_folder, file->name.text, O_RDWR | O_CREAT | O_TRUNC, 0600);

    if (fd != -ENOENT)
        return fd;
    if (mkdirat(file->own_folder, held_layer_name(file->layer).text, 0700) < 0)
        return -errno;
    return open_beneath(file->own_folder, file->name.text, O_RDWR | O_CREAT | O_TRUNC, 0600);
}

int serve_layer_open(struct server *server, struct exchange *exchange)
{
    const struct layer_file file = read_file(server, &exchange->request);
    uint32_t flags = read_u32(&exchange->request);

    if (!read_finished(&exchange->request) || (flags != O_RDONLY && (flags & ~(uint32_t)O_CREAT) != O_RDWR))
        return -BREACH;
    if (flags != O_RDONLY && !is_writable(server, &file))
        return -EROFS;
    if (flags & O_CREAT)
        return reply_with_fd(exchange, create_file(&file));
    int fd = file.own_folder < 0 ? -ENOENT : open_beneath(file.own_folder, file.name.text, (int)flags, 0);
    if (fd == -ENOENT && flags == O_RDONLY && server->config->store.layers >= 0)
        fd = open_beneath(server->config->store.layers, file.name.text, O_RDONLY, 0);
    return reply_with_fd(exchange, fd);
}

int serve_layer_remove(struct server *server, struct exchange *exchange)
{
    const struct layer_file file = read_file(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    return is_writable(server, &file) ? (int)host_result(unlinkat(file.own_folder, file.name.text, 0)) : -EROFS;
}

int serve_layer_promote(struct server *server, struct exchange *exchange)
{
    const struct layer_file file = read_file(server, &exchange->request);
    const struct held_name journal = held_blob_name(file.layer, JOURNAL_NUMBER);

    if (!read_finished(&exchange->request))
        return -BREACH;
    if (!is_writable(server, &file))
        return -EROFS;
    return (int)host_result(syscall(SYS_renameat2, file.own_folder, file.name.text, file.own_folder, journal.text, 0));
}

int serve_spill(struct server *server, struct exchange *exchange)
{
    if (!read_finished(&exchange->request))
        return -BREACH;
    if (server->spill < 0)
        return -EOPNOTSUPP;
    int fd = open_beneath(server->spill, ".", O_RDWR | O_TMPFILE | O_EXCL, 0600);
    int result = reply_with_fd(exchange, fd);
    return result < 0 ? result : reply_with_fd(exchange, open_again(fd, O_RDONLY));
}
