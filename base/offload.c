#include "base/offload.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/fiber.h"
#include "base/host.h"
#include "base/memory.h"

#define MOST_THREADS 32
#define THREAD_STACK_BYTES (256 * KIB)

struct offload {
    struct loop *loop;
    struct loop_watch finished_signal; /* an eventfd */

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t more_work;
    struct list queued, finished;
    size_t threads, unfinished;
};

struct call {
    struct offload_job job;
    long (*work)(void *argument);
    void *argument;
    struct fiber *caller; /* NULL once the result is in */
};

static void *helper_main(void *argument)
{
    struct offload *offload = argument;

    pthread_mutex_lock(&offload->lock);
    for (;;) {
        struct offload_job *job = list_first(&offload->queued, struct offload_job, link);
        if (!job) {
            pthread_cond_wait(&offload->more_work, &offload->lock);
            continue;
        }
        list_remove(&job->link);
        pthread_mutex_unlock(&offload->lock);
        job->result = job->work(job);
        pthread_mutex_lock(&offload->lock);
        list_append(&offload->finished, &job->link);
        offload->unfinished--;
        eventfd_write(offload->finished_signal.fd, 1);
    }
    return NULL;
}

static void report_finished(struct loop_watch *watch, uint32_t events)
{
    struct offload *offload = container_of(watch, struct offload, finished_signal);
    struct list finished = { 0 };

    pthread_mutex_lock(&offload->lock);
    list_splice(&finished, &offload->finished);
    pthread_mutex_unlock(&offload->lock);
    list_for_each_safe(job, &finished, struct offload_job, link) {
        list_remove(&job->link);
        job->finished(job);
    }
}

struct offload *offload_new(struct loop *loop)
{
    AUTO_FREE struct offload *offload = NEW(struct offload);
    AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (!offload || fd < 0)
        return NULL;
    *offload = (struct offload){
        .loop = loop,
        .finished_signal.ready = report_finished,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .more_work = PTHREAD_COND_INITIALIZER,
    };
    if (loop_watch(loop, &offload->finished_signal, fd, EPOLLIN | EPOLLET) < 0)
        return NULL;
    take_fd(&fd);
    return TAKE(offload);
}

bool offload_has_threads(const struct offload *offload)
{
    return offload->threads > 0;
}

void offload_free(struct offload *offload)
{
    if (!offload)
        return;
    loop_unwatch(offload->loop, &offload->finished_signal);
    if (offload->threads) {
        /* The helpers go on using it. Holding the lock keeps them from finishing a job whose owner has gone. */
        pthread_mutex_lock(&offload->lock);
        return;
    }
    close_variable(&offload->finished_signal.fd);
    mem_free(offload);
}

static void add_thread(struct offload *offload)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    offload->threads += pthread_create(&thread, &attributes, helper_main, offload) == 0;
    pthread_attr_destroy(&attributes);
}

bool offload_start(struct offload *offload, struct offload_job *job)
{
    pthread_mutex_lock(&offload->lock);
    if (offload->unfinished >= offload->threads && offload->threads < MOST_THREADS)
        add_thread(offload);
    bool can_run = offload->threads > 0;
    if (can_run) {
        list_append(&offload->queued, &job->link);
        offload->unfinished++;
        pthread_cond_signal(&offload->more_work);
    }
    pthread_mutex_unlock(&offload->lock);
    return can_run;
}

static long make_call(struct offload_job *job)
{
    const struct call *call = container_of(job, struct call, job);

    return call->work(call->argument);
}

static void wake_caller(struct offload_job *job)
{
    fiber_wake(TAKE(container_of(job, struct call, job)->caller));
}

long offload_call(struct offload *offload, long (*work)(void *argument), void *argument)
{
    struct call call = { { make_call, wake_caller }, work, argument, fiber_current(offload->loop) };

    if (!call.caller || !offload_start(offload, &call.job))
        return work(argument);
    while (call.caller)
        fiber_park(offload->loop);
    return call.job.result;
}
