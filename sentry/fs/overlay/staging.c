/*
 * Copies a large file on a helper thread, while the task that is about to change it waits. The copy is nobody's until
 * the call is made again and takes it. If the file has changed by then, or the copy has failed, that call copies at
 * once.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/task/wait.h"
#include "store/blob.h"

/* Between parts, the disk's reserve is checked, and a task that was killed stops. */
#define PART_BYTES ((int64_t)(8 * MIB))

struct staging {
    struct attempt_gain gain;
    struct attempt_job job;
    struct overlay_node *node; /* a reference, until the call ends */
    bool is_complete;
    uint64_t layer; /* that has the copy under the node's number; 0 if none does */

    struct stat version;
    struct held_blob blob; /* of a sealed file */
    int from, to, to_read_only;
    int64_t size, start, end; /* the part that is next */
    char buffer[DISK_BUFFER_BYTES];
};

/* Of a task that needs the copy which another is making. */
struct staging_wait {
    struct attempt_gain gain;
    struct overlay_node *node; /* a reference */
};

static struct staging *staging_of(struct offload_job *job)
{
    return container_of(job, struct staging, job.job);
}

static long check_blob(struct offload_job *job)
{
    return blob_check(staging_of(job)->from, &staging_of(job)->blob, true);
}

/* Holes are passed over. */
static long find_part(struct offload_job *job)
{
    struct staging *staging = staging_of(job);
    int64_t start = host_result(lseek(staging->from, staging->end, SEEK_DATA));
    int64_t end = start < 0 ? start : host_result(lseek(staging->from, start, SEEK_HOLE));

    if (start == -ENXIO)
        start = end = staging->size;
    staging->start = MIN(start, staging->size);
    staging->end = MIN(MIN(MAX(end, start + 1), staging->size), staging->start + PART_BYTES);
    return MIN(end, 0);
}

static long copy_part(struct offload_job *job)
{
    struct staging *staging = staging_of(job);

    for (int64_t at = staging->start; at < staging->end;) {
        size_t wanted = MIN((size_t)(staging->end - at), sizeof staging->buffer);
        long count = host_result(pread(staging->from, staging->buffer, wanted, at));
        if (count > 0)
            count = host_result(pwrite(staging->to, staging->buffer, (size_t)count, at));
        if (count <= 0)
            return count ?: -EIO;
        at += count;
    }
    return find_part(job);
}

static bool is_current(const struct staging *staging)
{
    return staging->node->content->staging == staging &&
           (!staging->layer || staging->layer == holder_of(staging->node)->may.layer);
}

/* False if it failed, or the task was killed. */
static bool run(struct task *task, struct staging *staging, long (*work)(struct offload_job *job))
{
    staging->job.job.work = work;
    return attempt_job_run(task, &staging->job) == 0 && staging->job.job.result == 0 && is_current(staging);
}

static int make_copy(struct task *task, void *subject)
{
    struct staging *staging = subject;
    struct reserve *reserve = &disk_of(staging->node)->reserve;
    bool goes_on = (!staging->blob.number || run(task, staging, check_blob)) && run(task, staging, find_part);

    while (goes_on && staging->start < staging->size)
        goes_on = reserve_take(reserve, ALIGN_UP((uint64_t)(staging->end - staging->start), PAGE_BYTES), 0) == 0 &&
                  run(task, staging, copy_part);
    staging->is_complete = goes_on && ftruncate(staging->to, staging->size) == 0;
    return staging->job.is_running ? -EINTR : 0;
}

static int wait_for_other(struct task *task, void *subject)
{
    struct overlay_node *node = ((struct staging_wait *)subject)->node;

    while (node->content->staging) {
        if (task_wait_as(task, WAIT_KILLABLE, &node->content->staged, POLLIN, NO_DEADLINE) < 0)
            return -EINTR;
    }
    return 0;
}

static void detach(struct staging *staging)
{
    struct overlay_node *node = staging->node;

    if (node->content->staging != staging)
        return;
    /* The name may be needed again, and the helper thread may still write to this file. */
    if (staging->layer && is_current(staging))
        layer_remove_file(holder_of(node), node->id);
    node->content->staging = NULL;
    wait_queue_wake(&node->content->staged, POLLIN);
}

static void destroy(struct attempt_job *job)
{
    struct staging *staging = container_of(job, struct staging, job);

    /* A layer that was sealed meanwhile keeps the name. */
    if (staging->to >= 0)
        (void)!ftruncate(staging->to, 0);
    close_variable(&staging->from);
    close_variable(&staging->to);
    close_variable(&staging->to_read_only);
    mem_free(staging);
}

static void release(struct attempt_gain *gain)
{
    struct staging *staging = container_of(gain, struct staging, gain);

    detach(staging);
    inode_put(&TAKE(staging->node)->inode);
    attempt_job_release(&staging->job);
}

static void release_wait(struct attempt_gain *gain)
{
    struct staging_wait *wait = container_of(gain, struct staging_wait, gain);

    inode_put(&wait->node->inode);
    mem_free(wait);
}

static int defer_to_other(struct attempt *attempt, struct overlay_node *node)
{
    struct staging_wait *wait = NEW(struct staging_wait);

    if (!wait)
        return -ENOMEM;
    *wait = (struct staging_wait){ { .release = release_wait }, node_of(inode_get(&node->inode)) };
    return attempt_defer(attempt, &wait->gain, wait_for_other, wait);
}

static int open_files(struct staging *staging, struct overlay_node *node)
{
    int from = content_readable_fd(node, false);

    if (from < 0 || host_fstat(from, &staging->version) < 0 || (staging->from = fcntl(from, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    if (!keeps_content(node))
        return staging->to = content_create_spill(node, &staging->to_read_only);
    staging->layer = holder_of(node)->may.layer;
    return staging->to = layer_create_file(holder_of(node), node->id);
}

static bool has_tried(const struct attempt *attempt)
{
    list_for_each(gain, &attempt->gains, struct attempt_gain, in_attempt) {
        if (gain->release == release)
            return true;
    }
    return false;
}

int staging_prepare(struct overlay_node *node, int64_t size)
{
    struct attempt *attempt = attempt_allowing(node->inode.superblock->kernel, ATTEMPT_COPIES);
    struct content *content = node->content;

    if (attempt && has_tried(attempt)) {
        const struct staging *own = content->staging;
        content->is_checked |= own && own->is_complete && own->blob.number == content->blob.number &&
                               own->blob.layer == content->blob.layer;
        return 0;
    }
    if (!attempt || (uint64_t)size - MIN(content->charged, (uint64_t)size) > disk_room(disk_of(node)))
        return 0;
    if (content->staging)
        return defer_to_other(attempt, node);

    struct staging *staging = NEW(struct staging);
    if (!staging)
        return 0;
    staging->from = staging->to = staging->to_read_only = -1;
    if (open_files(staging, node) < 0) {
        destroy(&staging->job);
        return 0;
    }
    staging->gain.release = release;
    staging->job.destroy = destroy;
    staging->node = node_of(inode_get(&node->inode));
    staging->size = size;
    if (content->place == CONTENT_IN_STORE)
        staging->blob = content->blob;
    content->staging = staging;
    return attempt_defer(attempt, &staging->gain, make_copy, staging);
}

static bool is_same_version(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino && left->st_size == right->st_size &&
           timespec_to_ns(left->st_mtim) == timespec_to_ns(right->st_mtim) &&
           timespec_to_ns(left->st_ctim) == timespec_to_ns(right->st_ctim);
}

int staging_take(struct overlay_node *node, int64_t size, int *read_only_fd)
{
    struct staging *staging = node->content->staging;
    enum content_place place = node->content->place;
    struct stat now;
    int fd = -1;

    if (!staging)
        return -1;
    if (staging->is_complete && staging->size == size && is_current(staging) &&
        (place == CONTENT_ON_HOST || place == CONTENT_IN_STORE) &&
        host_fstat(content_readable_fd(node, false), &now) == 0 && is_same_version(&staging->version, &now)) {
        fd = take_fd(&staging->to);
        *read_only_fd = take_fd(&staging->to_read_only);
        staging->layer = 0;
    }
    detach(staging);
    return fd;
}
