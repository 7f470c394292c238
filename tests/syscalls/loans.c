/* A busy process changes its signal state, and reads and closes small files, without a trap. Nobody can tell. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define ROUNDS 200
#define SMALL_FILE "/etc/passwd"

/* Two processes take turns through shared memory, so that neither makes a call that the sentry sees. */
struct turns {
    atomic_int step;
    int fd;
};

static struct turns *new_turns(void)
{
    return mmap(NULL, sizeof(struct turns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void await_step(struct turns *turns, int step)
{
    while (turns->step != step)
        usleep(20);
}

static volatile sig_atomic_t caught;

static void on_signal(int number)
{
    caught++;
}

static void set_blocked(int how, int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    REQUIRE(sigprocmask(how, &set, NULL) == 0);
}

static void catch_only_when_unblocked(void *argument)
{
    struct turns *turns = argument;

    for (int round = 0; round < ROUNDS; round++) {
        signal(SIGUSR1, SIG_IGN);
        signal(SIGUSR1, on_signal);
        set_blocked(SIG_BLOCK, SIGUSR1);
        turns->step++;
        await_step(turns, 2 * round + 2);
        REQUIRE(caught == round);
        set_blocked(SIG_UNBLOCK, SIGUSR1);
        REQUIRE(caught == round + 1);
    }
}

static bool status_has(pid_t pid, const char *line)
{
    char name[64], text[4096] = "";

    snprintf(name, sizeof name, "/proc/%d/status", pid);
    int fd = open(name, O_RDONLY);
    REQUIRE(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strstr(text, line);
}

static void a_sender_and_proc_see_the_latest_mask_and_action(void **state)
{
    struct turns *turns = new_turns();
    pid_t child = start_child(catch_only_when_unblocked, turns);

    for (int round = 0; round < ROUNDS; round++) {
        await_step(turns, 2 * round + 1);
        assert_true(round % 2 || status_has(child, "SigBlk:\t0000000000000200"));
        OK(kill(child, SIGUSR1));
        turns->step++;
    }
    assert_int_equal(wait_for(child), 0);
}

static void change_actions(void *argument)
{
    struct sigaction action = { .sa_handler = on_signal }, old;

    sigfillset(&action.sa_mask);
    for (int round = 0; round < ROUNDS; round++) {
        action.sa_flags = (round % 2 ? SA_RESTART : 0) | 0x400; /* SA_UNSUPPORTED, which Linux drops */
        REQUIRE(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGUSR2, NULL, &old) == 0);
        REQUIRE((old.sa_flags & (SA_RESTART | 0x400)) == (action.sa_flags & SA_RESTART));
        REQUIRE(sigismember(&old.sa_mask, SIGINT) && !sigismember(&old.sa_mask, SIGKILL));
        REQUIRE(sigaction(SIGKILL, &action, NULL) < 0 && errno == EINVAL);
        REQUIRE(sigprocmask(99, &action.sa_mask, NULL) < 0 && errno == EINVAL);
    }
}

static void actions_are_checked_and_trimmed_as_ever(void **state)
{
    in_child(change_actions, NULL);
}

static void close_and_wait(void *argument)
{
    struct turns *turns = argument;

    for (int round = 0; round < ROUNDS; round++) {
        turns->fd = open(SMALL_FILE, O_RDONLY);
        REQUIRE(close(turns->fd) == 0);
        turns->step++;
        await_step(turns, 2 * round + 2);
    }
}

static void a_closed_file_is_gone_from_proc(void **state)
{
    struct turns *turns = new_turns();
    pid_t child = start_child(close_and_wait, turns);
    char name[64], target[64];

    for (int round = 0; round < ROUNDS; round++) {
        await_step(turns, 2 * round + 1);
        snprintf(name, sizeof name, "/proc/%d/fd/%d", child, turns->fd);
        FAILS(ENOENT, readlink(name, target, sizeof target));
        turns->step++;
    }
    assert_int_equal(wait_for(child), 0);
}

static void read_in_pieces_under_signals(void *argument)
{
    char whole[200], piece[20];
    struct termios settings;
    struct stat status;
    int first = open(SMALL_FILE, O_RDONLY);

    REQUIRE(read(first, whole, sizeof whole) == sizeof whole && close(first) == 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_signal }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 700 }, { 0, 700 } }, NULL);
    for (int round = 0; round < ROUNDS || caught < 200; round++) {
        int fd = open(SMALL_FILE, O_RDONLY);
        REQUIRE(fd == first && fstat(fd, &status) == 0 && ioctl(fd, TCGETS, &settings) < 0 && errno == ENOTTY);
        REQUIRE(round % 8 != 0 || (read(fd, (void *)SMALL_FILE, 1) < 0 && errno == EFAULT));
        for (size_t at = 0; at < sizeof whole; at += sizeof piece)
            REQUIRE(read(fd, piece, sizeof piece) == sizeof piece && !memcmp(piece, whole + at, sizeof piece));
        REQUIRE(lseek(fd, -1, SEEK_END) == status.st_size - 1 && read(fd, piece, sizeof piece) == 1);
        REQUIRE(read(fd, piece, sizeof piece) == 0 && lseek(fd, -status.st_size - 1, SEEK_CUR) < 0);
        int copy = round % 2 ? dup(fd) : fd;
        REQUIRE(lseek(copy, 0, SEEK_CUR) == status.st_size && close(fd) == 0 && (close(copy) == 0) == (copy != fd));
    }
}

static void each_read_moves_the_position_once(void **state)
{
    in_child(read_in_pieces_under_signals, NULL);
}

static void only_the_null_device_discards(void **state)
{
    int null = open("/dev/null", O_WRONLY), file = open("file", O_WRONLY | O_CREAT, 0600), fd = dup(null);

    for (int round = 0; round < ROUNDS; round++) {
        OK(dup2(round % 2 ? file : null, fd));
        for (int i = 0; i < 3; i++)
            assert_int_equal(write(fd, "12345", 5), 5);
        FAILS(EFAULT, write(fd, (void *)(uintptr_t)(-8L - round), 5));
    }
    assert_int_equal(lseek(file, 0, SEEK_END), ROUNDS / 2 * 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_sender_and_proc_see_the_latest_mask_and_action),
        TEST(actions_are_checked_and_trimmed_as_ever),
        TEST(a_closed_file_is_gone_from_proc),
        TEST(only_the_null_device_discards),
        TEST(each_read_moves_the_position_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
