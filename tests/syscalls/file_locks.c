/* POSIX locks, open-file locks and flock. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static int lock(int fd, int command, short type, off_t start, off_t length)
{
    return fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = start, .l_len = length });
}

/* Asks as an open file, since to one of those even the caller's own POSIX locks are foreign. */
static struct flock holder_of(int fd, off_t offset)
{
    struct flock query = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };

    OK(fcntl(fd, F_OFD_GETLK, &query));
    return query;
}

static void assert_held(int fd, off_t offset, short type, off_t start, off_t length)
{
    struct flock held = holder_of(fd, offset);

    assert_int_equal(held.l_type, type);
    assert_int_equal(held.l_start, start);
    assert_int_equal(held.l_len, length);
}

static void one_owners_ranges_split_and_merge(void **state)
{
    int fd = open_with_text("file", "");

    OK(lock(fd, F_SETLK, F_WRLCK, 0, 100));
    OK(lock(fd, F_SETLK, F_UNLCK, 40, 20));
    OK(lock(fd, F_SETLK, F_RDLCK, 10, 10));
    assert_held(fd, 5, F_WRLCK, 0, 10);
    assert_held(fd, 15, F_RDLCK, 10, 10);
    assert_int_equal(holder_of(fd, 50).l_type, F_UNLCK);
    OK(lock(fd, F_SETLK, F_WRLCK, 60, -20));
    OK(lock(fd, F_SETLK, F_WRLCK, 100, 0));
    assert_held(fd, 50, F_WRLCK, 20, 0);
    assert_int_equal(holder_of(fd, 50).l_pid, getpid());
}

static void any_close_drops_posix_locks_but_only_the_last_drops_the_others(void **state)
{
    int fd = open_with_text("file", ""), observer = OK(open("file", O_RDWR)), copy = OK(dup(fd));

    OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
    OK(lock(fd, F_OFD_SETLK, F_WRLCK, 1, 1));
    OK(flock(fd, LOCK_EX));
    OK(close(fd));
    assert_int_equal(holder_of(observer, 0).l_type, F_UNLCK);
    assert_int_equal(holder_of(observer, 1).l_pid, -1);
    FAILS(EWOULDBLOCK, flock(observer, LOCK_SH | LOCK_NB));
    OK(close(copy));
    assert_int_equal(holder_of(observer, 1).l_type, F_UNLCK);
    OK(flock(observer, LOCK_EX | LOCK_NB));
}

static void readers_share_and_flock_ignores_ranges(void **state)
{
    int first = open_with_text("file", ""), second = OK(open("file", O_RDWR));

    OK(lock(first, F_OFD_SETLK, F_RDLCK, 0, 0));
    OK(lock(second, F_OFD_SETLK, F_RDLCK, 0, 0));
    FAILS(EAGAIN, lock(second, F_OFD_SETLK, F_WRLCK, 5, 1));
    OK(flock(first, LOCK_SH));
    OK(flock(second, LOCK_SH));
    FAILS(EWOULDBLOCK, flock(second, LOCK_EX | LOCK_NB));
    OK(flock(first, LOCK_UN));
    OK(flock(second, LOCK_EX | LOCK_NB));
}

static void bad_requests_are_refused(void **state)
{
    int fd = open_with_text("file", "");

    FAILS(EBADF, lock(OK(open("file", O_RDONLY)), F_SETLK, F_WRLCK, 0, 0));
    FAILS(EINVAL, lock(fd, F_SETLK, 9, 0, 0));
    FAILS(EINVAL, lock(fd, F_SETLK, F_WRLCK, 1, -2));
    FAILS(EOVERFLOW, lock(fd, F_SETLK, F_WRLCK, INT64_MAX, 2));
    FAILS(EINVAL, lock(fd, F_GETLK, F_UNLCK, 0, 0));
    FAILS(EINVAL, fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_pid = 1 }));
    FAILS(EINVAL, flock(fd, LOCK_SH | LOCK_EX));
}

/* Takes byte 1, says so, and waits for byte 0. Exits with 1 if that would deadlock. */
static void lock_crosswise(void *argument)
{
    const int *fds = argument;

    REQUIRE(lock(fds[0], F_SETLK, F_WRLCK, 0, 1) == -1 && errno == EAGAIN);
    REQUIRE(lock(fds[0], F_SETLK, F_WRLCK, 1, 1) == 0 && write(fds[1], "x", 1) == 1);
    if (lock(fds[0], F_SETLKW, F_WRLCK, 0, 1) < 0)
        _exit(errno == EDEADLK ? 1 : 2);
}

static void exactly_one_side_of_a_deadlock_is_told(void **state)
{
    int fd = open_with_text("file", ""), ends[2];
    char byte;

    OK(pipe(ends));
    OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
    pid_t child = start_child(lock_crosswise, (int[]){ fd, ends[1] });
    assert_int_equal(read(ends[0], &byte, 1), 1);
    bool told = lock(fd, F_SETLKW, F_WRLCK, 1, 1) < 0 && errno == EDEADLK;
    OK(close(fd));
    assert_int_equal(wait_for(child), W_EXITCODE(!told, 0));
}

static void ignore(int signo)
{
}

static void wait_until_interrupted(void *argument)
{
    struct itimerval often = { .it_interval.tv_usec = 5000, .it_value.tv_usec = 5000 };
    int fd = open("file", O_RDWR);

    REQUIRE(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &often, NULL) == 0);
    REQUIRE(flock(fd, LOCK_EX) == -1 && errno == EINTR);
    REQUIRE(lock(fd, F_OFD_SETLKW, F_WRLCK, 0, 0) == -1 && errno == EINTR);
}

static void a_signal_ends_the_wait_for_a_lock(void **state)
{
    int fd = open_with_text("file", "");

    OK(flock(fd, LOCK_SH));
    OK(lock(fd, F_SETLK, F_RDLCK, 0, 0));
    in_child(wait_until_interrupted, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_owners_ranges_split_and_merge),
        TEST(any_close_drops_posix_locks_but_only_the_last_drops_the_others),
        TEST(readers_share_and_flock_ignores_ranges),
        TEST(bad_requests_are_refused),
        TEST(exactly_one_side_of_a_deadlock_is_told),
        TEST(a_signal_ends_the_wait_for_a_lock),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
