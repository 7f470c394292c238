#include "gofer/net/job.h"

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/state.h"

#define JOBS_MAX 8192
#define PAUSE (10 * NS_PER_MS)

struct polled {
    struct loop_watch watch;
    struct pollfd *entry;
    struct fiber *fiber;
};

void send_reply(struct net_gofer *gofer, uint64_t id, int result, const void *payload, size_t size, int fd)
{
    struct wire_writer writer = wire_writer_on(gofer->message, sizeof(gofer->message));

    write_u8(&writer, NET_REPLY);
    write_u64(&writer, id);
    write_u32(&writer, -result);
    write_bytes(&writer, payload, size);
    INVARIANT(!writer.failed);
    int sent = channel_send(gofer->channel, gofer->message, writer.size, &fd, fd >= 0, 0);
    if (sent < 0 && fd >= 0)
        send_reply(gofer, id, -ENOBUFS, "", 0, -1);
    else if (sent < 0)
        loop_stop(gofer->loop);
}

void job_reply(struct job *job, int result, const void *payload, size_t size, int fd)
{
    if (!job->has_replied && !job->is_cancelled && job->request.id != 0)
        send_reply(job->gofer, job->request.id, result, payload ? payload : "", size, fd);
    job->has_replied = true;
}

static void run(void *argument)
{
    struct job *job = argument;

    if (!job->is_cancelled)
        job_reply(job, job->serve(job), NULL, 0, -1);
    hash_remove(&job->gofer->jobs, &job->node);
    if (job->gofer->is_winding_down && job->gofer->jobs.count == 0)
        loop_stop(job->gofer->loop);
    mem_free(job);
}

int job_start(struct net_gofer *gofer, const struct job_request *request, MAY_WAIT int (*serve)(struct job *job))
{
    struct job *job = gofer->jobs.count < JOBS_MAX ? NEW(struct job) : NULL;

    if (!job)
        return -ENOBUFS;
    *job = (struct job){ .gofer = gofer, .request = *request, .serve = serve };
    job->fiber = fiber_start(gofer->loop, run, job);
    if (!job->fiber) {
        mem_free(job);
        return -ENOBUFS;
    }
    hash_insert(&gofer->jobs, &job->node, hash_integer(request->id));
    return 0;
}

struct job *job_find(const struct net_gofer *gofer, uint64_t id)
{
    return id != 0 ? hash_next_match(&gofer->jobs, NULL, hash_integer(id), offsetof(struct job, node)) : NULL;
}

void job_cancel(struct net_gofer *gofer, uint64_t id)
{
    struct job *job = job_find(gofer, id);

    if (job) {
        job->is_cancelled = true;
        fiber_wake(job->fiber);
    }
}

void jobs_wind_down(struct net_gofer *gofer)
{
    gofer->is_winding_down = true;
    hash_for_each(job, &gofer->jobs, struct job, node) {
        job->is_cancelled |= !job->holds_guest_bytes;
        fiber_wake(job->fiber);
    }
    if (gofer->jobs.count == 0)
        loop_stop(gofer->loop);
}

static void descriptor_is_ready(struct loop_watch *watch, uint32_t events)
{
    struct polled *polled = container_of(watch, struct polled, watch);

    polled->entry->revents = events;
    fiber_wake(polled->fiber);
}

static bool any_is_ready(const struct pollfd *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            return true;
    return false;
}

int job_poll(struct job *job, struct pollfd *fds, size_t count, int64_t deadline)
{
    struct loop *loop = job->gofer->loop;
    struct polled polled[JOB_POLL_MAX];
    int result = 0;

    INVARIANT(count <= JOB_POLL_MAX);
    for (size_t i = 0; i < count; i++) {
        polled[i] = (struct polled){ .watch.ready = descriptor_is_ready, .entry = &fds[i], .fiber = job->fiber };
        fds[i].revents = 0;
        if (result == 0 && fds[i].fd >= 0)
            result = loop_watch(loop, &polled[i].watch, fds[i].fd, fds[i].events);
    }
    while (result == 0 && !job->is_cancelled && !any_is_ready(fds, count))
        if (!fiber_park_until(loop, deadline) && !any_is_ready(fds, count))
            result = -ETIMEDOUT;
    for (size_t i = 0; i < count; i++)
        loop_unwatch(loop, &polled[i].watch);
    return job->is_cancelled ? -ECANCELED : result;
}

int job_wait(struct job *job, int fd, short events, int64_t deadline)
{
    return job_poll(job, &(struct pollfd){ .fd = fd, .events = events }, 1, deadline);
}

int job_pause(struct job *job)
{
    int result = job_wait(job, -1, 0, deadline_after(PAUSE));

    return result == -ETIMEDOUT ? 0 : result;
}

int job_send_all(struct job *job, int fd, const void *bytes, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        long result = host_result(send(fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL));
        if (result == -EAGAIN)
            result = job_wait(job, fd, POLLOUT, deadline);
        if (result < 0)
            return result;
        done += result;
    }
    return 0;
}

int job_receive_all(struct job *job, int fd, void *bytes, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        long result = host_result(recv(fd, (char *)bytes + done, size - done, 0));
        if (result == 0)
            return -ECONNRESET;
        if (result == -EAGAIN)
            result = job_wait(job, fd, POLLIN, deadline);
        if (result < 0)
            return result;
        done += result;
    }
    return 0;
}
