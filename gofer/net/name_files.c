#include "gofer/net/name_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/channel.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/memory.h"

struct name_files {
    int socket;
    struct loop *loop;
    struct loop_watch watch;
    uint64_t hosts_hash; /* of the text that the gofer has */
};

/* A file that is missing or unreadable counts as empty. */
static void read_file(const char *path, struct buffer *text)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        buffer_read(text, fd, SIZE_MAX);
}

static int copy_to_memfd(const struct buffer *text)
{
    AUTO_CLOSE int fd = memfd_create("hosts", MFD_CLOEXEC);

    return fd >= 0 && host_write_all(fd, buffer_text(text), text->size) == 0 ? take_fd(&fd) : -1;
}

static int send_answer(struct name_files *files)
{
    AUTO_BUFFER struct buffer settings = { 0 };
    AUTO_BUFFER struct buffer hosts = { 0 };
    struct name_files_answer answer;

    read_file(RESOLV_CONF_PATH, &settings);
    read_file("/etc/hosts", &hosts);
    resolv_conf_parse(&answer.conf, buffer_text(&settings), getenv("LOCALDOMAIN"), getenv("RES_OPTIONS"));
    answer.hosts_size = hosts.size;

    uint64_t hash = hash_bytes(buffer_text(&hosts), hosts.size, 0);
    AUTO_CLOSE int copy = hash != files->hosts_hash && !hosts.failed ? copy_to_memfd(&hosts) : -1;
    int result = channel_send(files->socket, &answer, sizeof(answer), &copy, copy >= 0, MSG_DONTWAIT);
    if (result == 0 && copy >= 0)
        files->hosts_hash = hash;
    return result;
}

static void gofer_has_asked(struct loop_watch *watch, uint32_t events)
{
    struct name_files *files = container_of(watch, struct name_files, watch);
    long size = channel_receive(files->socket, &(char){ 0 }, 1, NULL, MSG_DONTWAIT);

    if (size == -EAGAIN || (size > 0 && send_answer(files) == 0))
        return;
    loop_unwatch(files->loop, watch);
    close_variable(&files->socket);
}

struct name_files *name_files_new(int *gofer_end)
{
    AUTO_FREE struct name_files *files = NEW(struct name_files);
    int ends[2];

    if (!files || channel_pair(ends) < 0)
        return NULL;
    *files = (struct name_files){ .socket = ends[0], .watch.ready = gofer_has_asked };
    if (send_answer(files) < 0) {
        close(ends[0]);
        close(ends[1]);
        return NULL;
    }
    *gofer_end = ends[1];
    return TAKE(files);
}

int name_files_serve(struct name_files *files, struct loop *loop)
{
    if (!files)
        return 0;
    files->loop = loop;
    return loop_watch(loop, &files->watch, files->socket, EPOLLIN);
}

void name_files_free(struct name_files *files)
{
    if (files)
        close_variable(&files->socket);
    mem_free(files);
}
