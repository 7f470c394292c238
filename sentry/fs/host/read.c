/* Reads host files. Bytes that are not in the host's memory are fetched by a helper thread, while the task waits. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/fs/host/cache.h"

/* The rest of a larger read blocks. */
#define FETCHED_BYTES_MAX (8 * MIB)

struct fetch {
    struct attempt_gain gain;
    struct attempt_job job;
    const struct host_node *node; /* only to compare */
    uint64_t inode;
    int fd;
    int64_t offset;
    size_t size;
    char bytes[];
};

static long run_fetch(struct offload_job *job)
{
    struct fetch *fetch = container_of(job, struct fetch, job.job);
    long result = host_result(pread(fetch->fd, fetch->bytes, fetch->size, fetch->offset));

    close_variable(&fetch->fd);
    return result;
}

static void destroy_fetch(struct attempt_job *job)
{
    struct fetch *fetch = container_of(job, struct fetch, job);

    close_variable(&fetch->fd);
    mem_free(fetch);
}

static void release_fetch(struct attempt_gain *gain)
{
    attempt_job_release(&container_of(gain, struct fetch, gain)->job);
}

static int wait_for_fetch(struct task *task, void *subject)
{
    return attempt_job_run(task, &((struct fetch *)subject)->job);
}

static long read_blocking(struct host_node *node, struct guest_io *to, int fd, int64_t offset)
{
    return guest_io_pread(to, fd, offset, disk_bounce(&node->tree->cache->disk));
}

static long defer(struct attempt *attempt, struct host_node *node, struct guest_io *to, int fd, int64_t offset)
{
    size_t size = MIN(guest_io_left(to), FETCHED_BYTES_MAX);
    AUTO_FREE struct fetch *fetch = mem_alloc_raw(sizeof *fetch + size);
    int copy = fetch ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

    if (copy < 0)
        return read_blocking(node, to, fd, offset);
    *fetch = (struct fetch){
        { .release = release_fetch },
        { .job.work = run_fetch, .destroy = destroy_fetch },
        node,
        node->attributes.inode,
        copy,
        offset,
        size,
    };
    struct fetch *kept = TAKE(fetch);
    return attempt_defer(attempt, &kept->gain, wait_for_fetch, kept);
}

static const struct fetch *find_fetch(const struct attempt *attempt, const struct host_node *node, int64_t offset,
                                      size_t size)
{
    list_for_each(gain, &attempt->gains, struct attempt_gain, in_attempt) {
        const struct fetch *fetch = gain->release == release_fetch ? container_of(gain, struct fetch, gain) : NULL;
        if (fetch && fetch->fd < 0 && fetch->node == node && fetch->inode == node->attributes.inode &&
            fetch->offset == offset && fetch->size == MIN(size, FETCHED_BYTES_MAX))
            return fetch;
    }
    return NULL;
}

static long give_fetched(const struct fetch *fetch, struct host_node *node, struct guest_io *to, int fd)
{
    long count = fetch->job.job.result;

    if (count > 0)
        count = guest_io_put(to, fetch->bytes, (size_t)count);
    long rest = count == FETCHED_BYTES_MAX ? read_blocking(node, to, fd, fetch->offset + count) : 0;
    return count + MAX(rest, 0);
}

/* Gives all that a blocking read would; or -EAGAIN or -EOPNOTSUPP, and leaves `to` as it was. */
static long read_at_once(struct host_node *node, struct guest_io *to, int fd, int64_t offset)
{
    struct iovec bounce = disk_bounce(&node->tree->cache->disk);
    long done = 0;

    while (guest_io_left(to)) {
        const struct iovec part = { bounce.iov_base, MIN(guest_io_left(to), bounce.iov_len) };
        long count = host_result(preadv2(fd, &part, 1, offset + done, RWF_NOWAIT));
        if (count == -EAGAIN || count == -EOPNOTSUPP) {
            guest_io_rewind(to, (size_t)done);
            return count;
        }
        long given = count > 0 ? guest_io_put(to, part.iov_base, (size_t)count) : count;
        if (given <= 0)
            return done ?: given;
        done += given;
        /* A short count may also mean that the next page is not in memory. */
        if (given < count || ((size_t)count < part.iov_len && (uint64_t)(offset + done) == node->attributes.size))
            break;
    }
    return done;
}

long host_read(struct host_node *node, struct guest_io *to, int fd, int64_t offset)
{
    struct host_tree *tree = node->tree;
    struct attempt *attempt = node->is_copy ? NULL : attempt_allowing(tree->cache->kernel, ATTEMPT_READS);

    if (!attempt || !guest_io_left(to))
        return read_blocking(node, to, fd, offset);
    const struct fetch *fetch = find_fetch(attempt, node, offset, guest_io_left(to));
    if (fetch)
        return give_fetched(fetch, node, to, fd);

    long result =
        node->attributes.device == tree->device_without_nowait ? -EOPNOTSUPP : read_at_once(node, to, fd, offset);
    if (result == -EOPNOTSUPP)
        tree->device_without_nowait = node->attributes.device;
    if (result == -EAGAIN || (result == -EOPNOTSUPP && node->is_remote))
        return defer(attempt, node, to, fd, offset);
    return result == -EOPNOTSUPP ? read_blocking(node, to, fd, offset) : result;
}
