/* Descriptor tables, status flags and signal-driven I/O. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static void the_lowest_free_number_is_taken_first(void **state)
{
    int first = open_with_text("file", "");

    for (int i = 1; i <= 200; i++)
        assert_int_equal(dup(first), first + i);
    OK(close(first + 150));
    OK(close(first + 3));
    FAILS(EBADF, close(first + 3));
    assert_int_equal(fcntl(first, F_DUPFD, first + 4), first + 150);
    assert_int_equal(dup(first), first + 3);
    assert_int_equal(dup(first), first + 201);
    OK(close_range(first, ~0U, 0));
}

static void duplicates_share_position_and_flags_but_not_close_on_exec(void **state)
{
    int fd = open_with_text("file", "text"), copy = OK(fcntl(fd, F_DUPFD_CLOEXEC, 0));

    OK(lseek(fd, 2, SEEK_SET));
    OK(fcntl(fd, F_SETFL, O_APPEND | O_RDONLY));
    OK(ioctl(fd, FIONBIO, &(int){ 1 }));
    assert_int_equal(lseek(copy, 0, SEEK_CUR), 2);
    assert_int_equal(fcntl(copy, F_GETFL), O_RDWR | O_APPEND | O_NONBLOCK | 0100000);
    assert_int_equal(fcntl(fd, F_GETFD), 0);
    assert_int_equal(fcntl(copy, F_GETFD), FD_CLOEXEC);
    OK(ioctl(copy, FIONCLEX));
    assert_int_equal(fcntl(copy, F_GETFD), 0);
    FAILS(EINVAL, fcntl(fd, 9999));
    FAILS(EBADF, fcntl(fd, F_GETPIPE_SZ));
}

static void dup2_closes_what_was_there(void **state)
{
    int fd = open_with_text("file", ""), ends[2];
    char byte;

    OK(pipe2(ends, O_CLOEXEC));
    assert_int_equal(dup2(fd, ends[1]), ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    assert_int_equal(fcntl(ends[1], F_GETFD), 0);
    assert_int_equal(dup3(fd, ends[1], O_CLOEXEC), ends[1]);
    assert_int_equal(dup2(ends[1], ends[1]), ends[1]);
    assert_int_equal(fcntl(ends[1], F_GETFD), FD_CLOEXEC);
    FAILS(EINVAL, dup3(fd, fd, 0));
    FAILS(EINVAL, dup3(fd, ends[1], O_NONBLOCK));
    FAILS(EBADF, dup2(999, fd));
    FAILS(EBADF, dup2(fd, -1));
}

static void close_range_closes_or_marks_a_span(void **state)
{
    int fd = open_with_text("file", "");

    for (int copy = 100; copy < 104; copy++)
        OK(dup2(fd, copy));
    OK(close_range(101, 102, CLOSE_RANGE_UNSHARE));
    OK(close_range(102, ~0U, CLOSE_RANGE_CLOEXEC));
    assert_int_equal(fcntl(100, F_GETFD), 0);
    FAILS(EBADF, fcntl(102, F_GETFD));
    assert_int_equal(fcntl(103, F_GETFD), FD_CLOEXEC);
    FAILS(EINVAL, close_range(2, 1, 0));
    OK(close_range(100, ~0U, 0));
}

static void exhaust_descriptors(void *argument)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }) == 0);
    while (dup(0) >= 0)
        continue;
    REQUIRE(errno == EMFILE);
    REQUIRE(open("never", O_CREAT | O_WRONLY, 0600) == -1 && errno == EMFILE);
    REQUIRE(dup2(0, 64) == -1 && errno == EBADF);
    REQUIRE(fcntl(0, F_DUPFD, 64) == -1 && errno == EINVAL);
}

static void an_open_past_the_limit_creates_nothing(void **state)
{
    in_child(exhaust_descriptors, NULL);
    FAILS(ENOENT, access("never", F_OK));
}

static void receive_signal_for_input(void *argument)
{
    int ends[2];
    sigset_t set;
    siginfo_t info;

    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    REQUIRE(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && pipe(ends) == 0);
    REQUIRE(fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_GETOWN) == getpid());
    REQUIRE(fcntl(ends[0], F_SETSIG, SIGRTMIN) == 0 && fcntl(ends[0], F_GETSIG) == SIGRTMIN);
    REQUIRE(fcntl(ends[0], F_SETFL, O_ASYNC) == 0 && write(ends[1], "x", 1) == 1);
    REQUIRE(sigwaitinfo(&set, &info) == SIGRTMIN && info.si_code == POLL_IN && info.si_fd == ends[0]);

    REQUIRE(fcntl(ends[0], F_SETFL, 0) == 0 && write(ends[1], "x", 1) == 1);
    REQUIRE(sigtimedwait(&set, &info, &(struct timespec){ 0 }) == -1 && errno == EAGAIN);
    REQUIRE(fcntl(ends[0], F_SETOWN, 1 << 30) == -1 && errno == ESRCH);
}

static void an_asynchronous_file_signals_its_owner(void **state)
{
    in_child(receive_signal_for_input, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_lowest_free_number_is_taken_first),
        TEST(duplicates_share_position_and_flags_but_not_close_on_exec),
        TEST(dup2_closes_what_was_there),
        TEST(close_range_closes_or_marks_a_span),
        TEST(an_open_past_the_limit_creates_nothing),
        TEST(an_asynchronous_file_signals_its_owner),
    };

    close_range(3, ~0U, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
