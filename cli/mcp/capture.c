#include "cli/mcp/capture.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/host.h"

static size_t head_bound(const struct capture *capture)
{
    return capture->head_only ? capture->bound : capture->bound / 2;
}

static void keep(struct capture *capture, const char *bytes, size_t size)
{
    size_t for_head = MIN(size, head_bound(capture) - capture->head.size);
    size_t tail_bound = capture->bound - head_bound(capture);

    capture->total += size;
    buffer_append(&capture->head, bytes, for_head);
    buffer_append(&capture->tail, bytes + for_head, size - for_head);
    if (capture->tail.size > 2 * tail_bound)
        buffer_drop_front(&capture->tail, capture->tail.size - tail_bound);
}

static void stop_reading(struct capture *capture)
{
    int fd = capture->watch.fd;

    if (!capture_is_open(capture))
        return;
    loop_unwatch(capture->loop, &capture->watch);
    close(fd);
}

static long read_some(struct capture *capture)
{
    char chunk[64 * KIB];
    long size = host_result(read(capture->watch.fd, chunk, sizeof(chunk)));

    if (size > 0)
        keep(capture, chunk, size);
    else if (size != -EAGAIN)
        stop_reading(capture);
    return size;
}

static void on_readable(struct loop_watch *watch, uint32_t events)
{
    struct capture *capture = container_of(watch, struct capture, watch);

    read_some(capture);
    capture->progressed(capture->owner);
}

int capture_open(struct capture *capture, struct loop *loop)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    capture->loop = loop;
    capture->watch.ready = on_readable;

    int result = fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ? -errno : loop_watch(loop, &capture->watch, ends[0], EPOLLIN);
    if (result == 0)
        return ends[1];
    close(ends[0]);
    close(ends[1]);
    return result;
}

void capture_finish(struct capture *capture, struct buffer *text)
{
    int waiting = 0;

    /* No more than is there now, since a process in the background may write for ever. */
    if (capture_is_open(capture))
        ioctl(capture->watch.fd, FIONREAD, &waiting);
    for (long size = 1; waiting > 0 && size > 0; waiting -= (int)size)
        size = read_some(capture);

    size_t tail_size = MIN(capture->tail.size, capture->bound - head_bound(capture));
    buffer_append(text, buffer_text(&capture->head), capture->head.size);
    if (capture_overflowed(capture) && !capture->head_only)
        buffer_format(text, "\n[truncated: %" PRIu64 " bytes left out]\n", capture->total - capture->bound);
    buffer_append(text, buffer_text(&capture->tail) + capture->tail.size - tail_size, tail_size);
    buffer_free(&capture->head);
    buffer_free(&capture->tail);
    capture->bound = 0;
}

void capture_close(struct capture *capture)
{
    stop_reading(capture);
    buffer_free(&capture->head);
    buffer_free(&capture->tail);
}
