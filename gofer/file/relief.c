/*
 * Keeps one slow request from holding up the others.
 *
 * One thread serves, under a lock that it gives up only to wait for a message and inside MAY_STALL. Another watches. If
 * it finds the same request unanswered twice, it tells the sentry so and goes on serving from a copy of the server. The
 * first thread finishes with the slots as they were, sends its reply late, and is then spare.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/spawn.h"
#include "gofer/file/server.h"

/* Others wait for one to two of these. Nearly all requests to a local disk take less, even from a cold cache. */
#define WATCH_PERIOD (10 * NS_PER_MS)
#define THREADS_MAX 32
#define THREAD_STACK_BYTES MIB
/* Its slots, a batch of files, and those that it works with. */
#define DESCRIPTORS_PER_THREAD (FILE_SLOT_COUNT + 2 * FILE_BATCH_MAX + 32)

/* The threads belong to the process. */
static struct {
    pthread_mutex_t lock; /* guards all of the gofer */
    pthread_cond_t needs_watching, needs_watcher;
    unsigned threads, most_threads, spares;
    bool has_watcher, watcher_sleeps;

    struct server *server;     /* the one that takes messages */
    bool is_allowed;           /* what it does now may be set aside */
    struct exchange *exchange; /* that, unless it has been answered */
    uint32_t allowed_count, last_ticket;
} relief = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .needs_watching = PTHREAD_COND_INITIALIZER,
    .needs_watcher = PTHREAD_COND_INITIALIZER,
};

static _Thread_local bool may_pause;

void relief_prepare(void)
{
    struct rlimit files = { 0 };

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    relief.most_threads = (unsigned)MIN(files.rlim_max / DESCRIPTORS_PER_THREAD, THREADS_MAX);
    /* Once threads share the descriptor table, each growth of it waits milliseconds for a grace period. */
    close(fcntl(STDERR_FILENO, F_DUPFD, DESCRIPTORS_PER_THREAD));
    mallopt(M_ARENA_MAX, 1);
}

void relief_allow(struct exchange *exchange)
{
    if (!relief.server || may_pause)
        return;
    may_pause = relief.is_allowed = true;
    relief.exchange = exchange;
    relief.allowed_count++;
    if (relief.watcher_sleeps)
        pthread_cond_signal(&relief.needs_watching);
    relief.watcher_sleeps = false;
}

void relief_pause(void)
{
    if (may_pause)
        pthread_mutex_unlock(&relief.lock);
}

void relief_resume(void)
{
    if (may_pause)
        pthread_mutex_lock(&relief.lock);
}

static _Noreturn void end(int status)
{
    for (;;)
        syscall(SYS_exit_group, status);
}

static void send_reply(const struct server *server, const void *reply, size_t size, const struct channel_fds *fds)
{
    if (channel_send(server->config->socket, reply, size, fds->fds, fds->count, 0) < 0)
        end(0);
}

static void answer(struct server *server, struct exchange *exchange)
{
    if (!server_answer(server, exchange))
        end(spawned_fail("the sentry broke the protocol of the file gofer, so the sandbox was ended; please "
                         "report this"));
    if (!server->is_replaced) {
        send_reply(server, exchange->reply.data, exchange->reply.size, &exchange->fds);
        relief.exchange = NULL;
        return;
    }
    struct wire_writer prefix = wire_writer_on(exchange->reply.data - FILE_LATE_PREFIX_BYTES, FILE_LATE_PREFIX_BYTES);
    write_u32(&prefix, FILE_LATE_REPLY);
    write_u32(&prefix, server->ticket);
    send_reply(server, prefix.data, prefix.size + exchange->reply.size, &exchange->fds);
}

/* Returns once another thread has taken over. */
static void serve(struct server *server)
{
    struct exchange exchange;

    while (!server->is_replaced) {
        relief.is_allowed = false;
        pthread_mutex_unlock(&relief.lock);
        long size = channel_receive(server->config->socket, server->request, FILE_MESSAGE_MAX, NULL, 0);
        if (size <= 0 && size != -EMSGSIZE)
            end(0);
        pthread_mutex_lock(&relief.lock);
        exchange.request = wire_reader_on(server->request, (size_t)MAX(size, 0));
        answer(server, &exchange);
        /* A FUSE program is asked about each close. */
        relief_pause();
        channel_fds_close(&exchange.fds);
        relief_resume();
        may_pause = false;
    }
    server_retire(server);
}

static bool take_over(void)
{
    struct server *slow = relief.server, *copy = server_copy(slow);

    if (!copy)
        return false;
    relief.server = copy;
    if (relief.exchange) {
        slow->ticket = ++relief.last_ticket;
        const uint32_t reply[] = { (uint32_t)-FILE_ERROR_SET_ASIDE, slow->ticket,
                                   server_drop_notices(copy, relief.exchange->unfinished) };
        send_reply(copy, reply, sizeof reply, &(struct channel_fds){ 0 });
    }
    return true;
}

/* Returns once it has taken over. */
static void watch(void)
{
    for (;;) {
        uint32_t seen = relief.allowed_count;
        const struct timespec deadline = ns_to_timespec(deadline_after(WATCH_PERIOD));

        if (pthread_cond_clockwait(&relief.needs_watching, &relief.lock, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT ||
            relief.allowed_count != seen)
            continue;
        if (relief.is_allowed && take_over())
            return;
        for (relief.watcher_sleeps = !relief.is_allowed; relief.watcher_sleeps;)
            pthread_cond_wait(&relief.needs_watching, &relief.lock);
    }
}

static void *thread_main(void *unused);

/* Without one, a slow request holds up the others. */
static void find_watcher(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_cond_signal(&relief.needs_watcher);
    if (relief.spares || relief.threads >= relief.most_threads)
        return;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    relief.threads += pthread_create(&thread, &attributes, thread_main, NULL) == 0;
    pthread_attr_destroy(&attributes);
}

static _Noreturn void stand_by(void)
{
    for (;;) {
        for (relief.spares++; relief.has_watcher;)
            pthread_cond_wait(&relief.needs_watcher, &relief.lock);
        relief.spares--;
        relief.has_watcher = true;
        watch();
        relief.has_watcher = false;
        find_watcher();
        serve(relief.server);
    }
}

static void *thread_main(void *unused)
{
    pthread_mutex_lock(&relief.lock);
    stand_by();
}

void relief_serve(struct server *server)
{
    pthread_mutex_lock(&relief.lock);
    relief.server = server;
    relief.threads = 1;
    find_watcher();
    serve(server);
    stand_by();
}
