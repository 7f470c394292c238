/* What /proc/PID/fdinfo says of descriptors that are no files, as debuggers and checkpointers read it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

__attribute__((format(printf, 2, 3))) static void assert_described(int fd, const char *format, ...)
{
    char path[64], wanted[256], text[4096] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(wanted, sizeof(wanted), format, arguments);
    va_end(arguments);
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    int file = OK(open(path, O_RDONLY));
    OK(read(file, text, sizeof(text) - 1));
    close(file);
    if (!strstr(text, wanted))
        fail_msg("no '%s' in:\n%s", wanted, text);
}

static void eventfd_shows_its_count(void **state)
{
    assert_described(OK(eventfd(26, 0)), "\neventfd-count: %16x\n", 26);
}

static void epoll_shows_each_interest(void **state)
{
    int epoll = OK(epoll_create1(0)), event = OK(eventfd(0, 0));

    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, event, &(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = 0xabc } }));
    assert_described(epoll, "\ntfd: %8d events: %8x data: %16x ", event, EPOLLIN | EPOLLET | EPOLLERR | EPOLLHUP,
                     0xabc);
}

static void signalfd_shows_its_mask_without_sigkill(void **state)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGKILL);
    assert_described(OK(signalfd(-1, &signals, 0)), "\nsigmask:\t%016x\n", 1 << (SIGUSR1 - 1));
}

static void timerfd_shows_its_clock_and_interval(void **state)
{
    static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME };
    const struct itimerspec setting = { .it_interval = { 7, 8 }, .it_value = { INT32_MAX } };

    for (size_t i = 0; i < sizeof(clocks) / sizeof(clocks[0]); i++) {
        int timer = OK(timerfd_create(clocks[i], 0));

        OK(timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL));
        assert_described(timer, "\nclockid: %d\nticks: 0\nsettime flags: 01\n", clocks[i]);
        assert_described(timer, "\nit_interval: (7, 8)\n");
    }
}

static void inotify_shows_each_watch(void **state)
{
    int inotify = OK(inotify_init()), watch = OK(inotify_add_watch(inotify, ".", IN_CREATE | IN_DELETE));

    assert_described(inotify, "\ninotify wd:%x ino:%lx ", watch, status_of(".").st_ino);
    assert_described(inotify, " mask:%x ignored_mask:0", IN_CREATE | IN_DELETE);
}

static void do_nothing(void *argument)
{
}

static void pidfd_shows_its_process_until_that_is_reaped(void **state)
{
    pid_t child = start_child(do_nothing, NULL);
    int pidfd = OK(syscall(SYS_pidfd_open, child, 0));

    assert_described(pidfd, "\nPid:\t%d\n", child);
    assert_int_equal(wait_for(child), 0);
    assert_described(pidfd, "\nPid:\t-1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(eventfd_shows_its_count),
        TEST(epoll_shows_each_interest),
        TEST(signalfd_shows_its_mask_without_sigkill),
        TEST(timerfd_shows_its_clock_and_interval),
        TEST(inotify_shows_each_watch),
        TEST(pidfd_shows_its_process_until_that_is_reaped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
