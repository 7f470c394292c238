/* Many threads blocked on one pipe, listener or epoll: each thing that comes reaches one of them, and none is missed.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/sockets.h"
#include "tests/syscalls/support/streams.h"

#define CROWD 80

static struct member {
    pthread_t thread;
    atomic_int tid;
    long result;
} crowd[CROWD];
static long (*blocking_call)(void);
static int shared, other_end;

static void *block_once(void *argument)
{
    struct member *member = argument;

    member->tid = gettid();
    member->result = blocking_call();
    return NULL;
}

/* They block in order. */
static void gather(long (*call)(void))
{
    blocking_call = call;
    for (struct member *member = crowd; member < crowd + CROWD; member++) {
        REQUIRE(pthread_create(&member->thread, NULL, block_once, member) == 0);
        while (!member->tid)
            sched_yield();
        await_sleep(member->tid);
    }
}

static void join_with_result(int from, int to, long result)
{
    for (int i = from; i < to; i++)
        REQUIRE(pthread_join(crowd[i].thread, NULL) == 0 && crowd[i].result == result);
}

static long read_a_byte(void)
{
    char byte;

    return read(shared, &byte, 1);
}

static void gather_readers(void)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0);
    shared = ends[0];
    other_end = ends[1];
    gather(read_a_byte);
}

static void write_bytes(int count)
{
    static const char bytes[CROWD];

    REQUIRE(write(other_end, bytes, count) == count);
}

static void one_write_feeds_every_reader(void *unused)
{
    gather_readers();
    write_bytes(CROWD);
    join_with_result(0, CROWD, 1);
}

static void single_bytes_feed_every_reader(void *unused)
{
    gather_readers();
    for (int i = 0; i < CROWD; i++)
        write_bytes(1);
    join_with_result(0, CROWD, 1);
}

static void closing_the_pipe_wakes_every_reader(void *unused)
{
    gather_readers();
    close(other_end);
    join_with_result(0, CROWD, 0);
}

static void interrupted_readers_hold_up_no_other(void *unused)
{
    handle(SIGUSR1, do_nothing, 0);
    gather_readers();
    for (int i = 0; i < CROWD / 2; i++)
        REQUIRE(pthread_kill(crowd[i].thread, SIGUSR1) == 0);
    join_with_result(0, CROWD / 2, -1);
    write_bytes(CROWD / 2);
    join_with_result(CROWD / 2, CROWD, 1);
}

static long accept_one(void)
{
    return accept(shared, NULL, NULL) >= 0;
}

static void gather_acceptors(void)
{
    shared = listening_socket(SOCK_STREAM, loopback(AF_INET, 0));
    REQUIRE(listen(shared, CROWD) == 0);
    gather(accept_one);
}

static void every_connection_finds_an_acceptor(void *unused)
{
    gather_acceptors();
    for (int i = 0; i < CROWD; i++)
        connected_socket(SOCK_STREAM, name_of(shared));
    join_with_result(0, CROWD, true);
}

static void shutdown_wakes_every_acceptor(void *unused)
{
    gather_acceptors();
    REQUIRE(shutdown(shared, SHUT_RD) == 0);
    join_with_result(0, CROWD, false);
}

static long collect_one(void)
{
    return epoll_wait(shared, &(struct epoll_event){ 0 }, 1, -1);
}

static void watch_ready_file(uint32_t events)
{
    REQUIRE(epoll_ctl(shared, EPOLL_CTL_ADD, eventfd(1, 0), &(struct epoll_event){ .events = events }) == 0);
}

static void a_level_wakes_every_waiter(void *unused)
{
    shared = epoll_create1(0);
    gather(collect_one);
    watch_ready_file(EPOLLIN);
    join_with_result(0, CROWD, 1);
}

static void every_edge_finds_a_waiter(void *unused)
{
    shared = epoll_create1(0);
    gather(collect_one);
    for (int i = 0; i < CROWD; i++)
        watch_ready_file(EPOLLIN | EPOLLET);
    join_with_result(0, CROWD, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(one_write_feeds_every_reader),        CHILD_TEST(single_bytes_feed_every_reader),
        CHILD_TEST(closing_the_pipe_wakes_every_reader), CHILD_TEST(interrupted_readers_hold_up_no_other),
        CHILD_TEST(every_connection_finds_an_acceptor),  CHILD_TEST(shutdown_wakes_every_acceptor),
        CHILD_TEST(a_level_wakes_every_waiter),          CHILD_TEST(every_edge_finds_a_waiter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
