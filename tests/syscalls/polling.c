/* poll, select and epoll. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"
#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/streams.h"

#define CLOSED_FD 50

static int control(int epoll, int operation, int fd, uint32_t events)
{
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){ .events = events, .data.fd = fd });
}

/* The events of the one descriptor that is ready, or 0. */
static uint32_t collect_one(int epoll)
{
    struct epoll_event events[2];

    long count = OK(epoll_wait(epoll, events, 2, 0));
    assert_true(count <= 1);
    return count ? events[0].events : 0;
}

static void poll_answers_for_each_entry(void **state)
{
    int ends[2];

    OK(pipe(ends));
    struct pollfd entries[] = { { ends[0], POLLIN, POLLIN },
                                { ends[1], POLLIN | POLLOUT },
                                { -1, POLLIN, POLLIN },
                                { CLOSED_FD, 0 },
                                { open_with_text("file", ""), POLLIN | POLLOUT | POLLPRI } };
    const short expected[] = { 0, POLLOUT, 0, POLLNVAL, POLLIN | POLLOUT };

    assert_int_equal(poll(entries, 5, -1), 3);
    for (int index = 0; index < 5; index++)
        assert_int_equal(entries[index].revents, expected[index]);
    entries[0].revents = POLLIN;
    assert_int_equal(poll(entries, 1, 0), 0);
    assert_int_equal(entries[0].revents, 0);
    FAILS(EFAULT, syscall(SYS_poll, 8, 1, 0));
    FAILS(EINVAL, syscall(SYS_poll, entries, 1U << 31, 0));
}

static void write_once_parent_sleeps(void *fd)
{
    await_sleep(getppid());
    write_text(*(int *)fd, "x");
}

static void each_kind_of_wait_is_woken_by_a_write(void **state)
{
    int ends[2], epoll = (int)OK(epoll_create(1));
    struct epoll_event event;
    fd_set set;

    OK(pipe(ends));
    OK(control(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN));
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    for (int kind = 0; kind < 4; kind++) {
        pid_t writer = start_child(write_once_parent_sleeps, &ends[1]);
        if (kind < 2)
            assert_int_equal(poll(&(struct pollfd){ kind ? epoll : ends[0], POLLIN }, 1, -1), 1);
        else
            assert_int_equal(kind == 2 ? select(ends[0] + 1, &set, NULL, NULL, NULL) : epoll_wait(epoll, &event, 1, -1),
                             1);
        expect_read(ends[0], "x");
        assert_int_equal(wait_for(writer), 0);
    }
}

static void time_outs_run_their_length_and_count_down(void **state)
{
    const long five_ms = 5000000;
    struct timespec for_poll = { 0, five_ms }, for_select = for_poll, for_epoll = for_poll;
    struct timeval coarse = { 0, five_ms / 1000 };
    int epoll = (int)OK(epoll_create1(0));
    struct epoll_event event;
    int64_t start = now_on(CLOCK_MONOTONIC);

    assert_int_equal(poll(NULL, 0, 5) | epoll_wait(epoll, &event, 1, 5), 0);
    assert_int_equal(syscall(SYS_ppoll, NULL, 0, &for_poll, NULL, 0), 0);
    assert_int_equal(syscall(SYS_select, 0, NULL, NULL, NULL, &coarse), 0);
    assert_int_equal(syscall(SYS_pselect6, 0, NULL, NULL, NULL, &for_select, NULL), 0);
    assert_int_equal(syscall(SYS_epoll_pwait2, epoll, &event, 1, &for_epoll, NULL, 0), 0);
    assert_true(now_on(CLOCK_MONOTONIC) - start >= 6 * five_ms);
    assert_int_equal(for_poll.tv_nsec | for_select.tv_nsec | coarse.tv_usec, 0);
    FAILS(EINVAL, ppoll(NULL, 0, &(struct timespec){ 0, -1 }, NULL));
    FAILS(EINVAL, syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){ -1, 0 }));
}

static void masked_waits_take_a_pending_signal_and_restore_the_mask(void *unused)
{
    sigset_t none = set_of(0, 0);
    struct epoll_event event;

    handle(SIGUSR1, do_nothing, SA_RESTART);
    block(SIGUSR1, 0);
    raise(SIGUSR1);
    REQUIRE_ERROR(EINTR, ppoll(NULL, 0, NULL, &none));
    raise(SIGUSR1);
    REQUIRE_ERROR(EINTR, pselect(0, NULL, NULL, NULL, NULL, &none));
    raise(SIGUSR1);
    REQUIRE_ERROR(EINTR, epoll_pwait(epoll_create1(0), &event, 1, -1, &none));
    REQUIRE(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
    REQUIRE_ERROR(EINVAL, syscall(SYS_ppoll, NULL, 0, NULL, &none, 4));
}

static void select_counts_bits_and_clears_the_rest(void **state)
{
    int quiet[2], ended[2], file = open_with_text("file", "");
    fd_set reading, writing, exceptional;

    OK(pipe(quiet) | pipe(ended));
    close(ended[1]);
    FD_ZERO(&reading);
    FD_SET(quiet[0], &reading);
    FD_SET(ended[0], &reading);
    FD_SET(file, &reading);
    writing = exceptional = reading;
    assert_int_equal(select(FD_SETSIZE, &reading, &writing, &exceptional, NULL), 3);
    assert_true(FD_ISSET(ended[0], &reading) && FD_ISSET(file, &reading) && FD_ISSET(file, &writing));
    assert_false(FD_ISSET(quiet[0], &reading) || FD_ISSET(ended[0], &writing) || FD_ISSET(file, &exceptional));
    FD_SET(ended[1], &reading);
    FAILS(EBADF, select(FD_SETSIZE, &reading, NULL, NULL, NULL));
    FAILS(EINVAL, select(-1, NULL, NULL, NULL, NULL));
}

static void level_edge_and_one_shot_fire_as_often_as_they_should(void **state)
{
    int epoll = (int)OK(epoll_create1(0)), ends[2];

    OK(pipe(ends));
    OK(control(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN));
    assert_int_equal(collect_one(epoll), 0);
    write_text(ends[1], "x");
    assert_int_equal(collect_one(epoll) & collect_one(epoll), EPOLLIN);

    OK(control(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLET));
    for (int round = 0; round < 2; round++) {
        assert_int_equal(collect_one(epoll), EPOLLIN);
        assert_int_equal(collect_one(epoll), 0);
        write_text(ends[1], "x");
    }
    OK(control(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLONESHOT));
    assert_int_equal(collect_one(epoll), EPOLLIN);
    close(ends[1]);
    assert_int_equal(collect_one(epoll), 0);
    OK(control(epoll, EPOLL_CTL_MOD, ends[0], 0));
    assert_int_equal(collect_one(epoll), EPOLLHUP);
}

static void interest_lasts_until_the_last_close(void **state)
{
    int epoll = (int)OK(epoll_create1(0)), counter = (int)OK(eventfd(1, 0)), twin = dup(counter);

    OK(control(epoll, EPOLL_CTL_ADD, counter, EPOLLIN));
    close(counter);
    assert_int_equal(collect_one(epoll), EPOLLIN);
    FAILS(ENOENT, control(epoll, EPOLL_CTL_DEL, twin, 0));
    close(twin);
    assert_int_equal(collect_one(epoll), 0);
}

static void ready_descriptors_take_turns(void **state)
{
    enum {
        COUNT = 300
    };
    int epoll = (int)OK(epoll_create1(0)), counters[COUNT];
    struct epoll_event events[COUNT + 1];

    for (int index = 0; index < COUNT; index++)
        OK(control(epoll, EPOLL_CTL_ADD, counters[index] = (int)OK(eventfd(1, 0)), EPOLLIN));
    for (int index = 0; index < COUNT + 2; index++) {
        OK(epoll_wait(epoll, events, 1, 0));
        assert_int_equal(events[0].data.fd, counters[index % COUNT]);
    }
    assert_int_equal(epoll_wait(epoll, events, COUNT + 1, 0), COUNT);
    for (int index = 0; index < COUNT; index++)
        close(counters[index]);
}

static void bad_buffer_loses_no_edge(void **state)
{
    int epoll = (int)OK(epoll_create1(0));

    OK(control(epoll, EPOLL_CTL_ADD, (int)OK(eventfd(1, 0)), EPOLLIN | EPOLLET));
    FAILS(EFAULT, syscall(SYS_epoll_wait, epoll, 8, 1, 0));
    assert_int_equal(collect_one(epoll), EPOLLIN);
}

static void nesting_passes_events_up_but_has_no_loops_and_a_limit(void **state)
{
    int chain[6], counter = (int)OK(eventfd(0, 0));

    for (int level = 0; level < 6; level++)
        chain[level] = (int)OK(epoll_create1(0));
    OK(control(chain[0], EPOLL_CTL_ADD, counter, EPOLLIN));
    for (int level = 1; level < 4; level++)
        OK(control(chain[level], EPOLL_CTL_ADD, chain[level - 1], EPOLLIN));
    assert_int_equal(collect_one(chain[3]), 0);
    OK(eventfd_write(counter, 1));
    assert_int_equal(collect_one(chain[3]), EPOLLIN);
    FAILS(ELOOP, control(chain[0], EPOLL_CTL_ADD, chain[2], EPOLLIN));
    OK(control(chain[4], EPOLL_CTL_ADD, chain[3], EPOLLIN));
    FAILS(ELOOP, control(chain[5], EPOLL_CTL_ADD, chain[4], EPOLLIN));
}

static void epoll_refuses_what_linux_refuses(void **state)
{
    int epoll = (int)OK(epoll_create1(EPOLL_CLOEXEC)), counter = (int)OK(eventfd(0, 0));
    struct epoll_event event;

    FAILS(EINVAL, epoll_create(0));
    FAILS(EINVAL, epoll_create1(1));
    FAILS(EPERM, control(epoll, EPOLL_CTL_ADD, open_with_text("file", ""), EPOLLIN));
    FAILS(EBADF, control(epoll, EPOLL_CTL_ADD, -1, EPOLLIN));
    FAILS(EINVAL, control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN));
    FAILS(EINVAL, control(counter, EPOLL_CTL_ADD, epoll, EPOLLIN));
    FAILS(ENOENT, control(epoll, EPOLL_CTL_MOD, counter, EPOLLIN));
    FAILS(EINVAL, control(epoll, EPOLL_CTL_ADD, counter, EPOLLEXCLUSIVE | EPOLLONESHOT));
    OK(control(epoll, EPOLL_CTL_ADD, counter, EPOLLIN | EPOLLEXCLUSIVE));
    FAILS(EEXIST, control(epoll, EPOLL_CTL_ADD, counter, EPOLLIN));
    FAILS(EINVAL, control(epoll, EPOLL_CTL_MOD, counter, EPOLLIN));
    FAILS(EINVAL, epoll_wait(epoll, &event, 0, 0));
    FAILS(EINVAL, epoll_wait(counter, &event, 1, 0));
    OK(epoll_ctl(epoll, EPOLL_CTL_DEL, counter, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(poll_answers_for_each_entry),
        TEST(each_kind_of_wait_is_woken_by_a_write),
        TEST(time_outs_run_their_length_and_count_down),
        CHILD_TEST(masked_waits_take_a_pending_signal_and_restore_the_mask),
        TEST(select_counts_bits_and_clears_the_rest),
        TEST(level_edge_and_one_shot_fire_as_often_as_they_should),
        TEST(interest_lasts_until_the_last_close),
        TEST(ready_descriptors_take_turns),
        TEST(bad_buffer_loses_no_edge),
        TEST(nesting_passes_events_up_but_has_no_loops_and_a_limit),
        TEST(epoll_refuses_what_linux_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
