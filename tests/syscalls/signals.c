/* Dispositions, masks, queues, sending and waiting. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/signals.h"

#define NO_SUCH_PID 0x3fffffff
#define BAD_POINTER ((void *)8)

static volatile sig_atomic_t calls, last_thread, was_blocked, other_was_blocked;
static volatile siginfo_t last_info;

static void record(int signo, siginfo_t *info, void *context)
{
    last_info = *info;
    last_thread = gettid();
    was_blocked = is_blocked(signo);
    other_was_blocked = is_blocked(SIGUSR2);
    calls++;
}

static void a_signal_to_oneself_is_handled_before_kill_returns(void)
{
    handle(SIGUSR1, record, 0);
    REQUIRE(kill(getpid(), SIGUSR1) == 0 && calls == 1);
    REQUIRE(last_info.si_code == SI_USER && last_info.si_pid == getpid() && last_info.si_uid == getuid());
    REQUIRE(syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1) == 0 && calls == 2 && last_info.si_code == SI_TKILL);
    REQUIRE(syscall(SYS_tkill, gettid(), SIGUSR1) == 0 && calls == 3);
}

static void a_handler_runs_with_its_signal_and_its_mask_blocked(void)
{
    struct sigaction action = { .sa_sigaction = record, .sa_flags = SA_SIGINFO, .sa_mask = set_of(SIGUSR2, 0) };

    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    REQUIRE(was_blocked && other_was_blocked && !is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
    handle(SIGUSR1, record, SA_NODEFER | SA_RESETHAND);
    REQUIRE(raise(SIGUSR1) == 0 && !was_blocked);
    REQUIRE(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void bad_requests_are_refused(void)
{
    struct sigaction ignore = { .sa_handler = SIG_IGN };
    uint64_t set = UINT64_MAX;

    REQUIRE_ERROR(EINVAL, sigaction(SIGKILL, &ignore, NULL));
    REQUIRE_ERROR(EINVAL, sigaction(SIGSTOP, &ignore, NULL));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigaction, 65, NULL, NULL, 8));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigaction, SIGUSR1, NULL, NULL, 4));
    REQUIRE_ERROR(EFAULT, syscall(SYS_rt_sigaction, SIGUSR1, BAD_POINTER, NULL, 8));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigprocmask, 7, &set, NULL, 8));
    REQUIRE_ERROR(EFAULT, syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, BAD_POINTER, 8));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigpending, &set, 16));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigsuspend, &set, 16));
    REQUIRE_ERROR(EINVAL, syscall(SYS_rt_sigtimedwait, &set, NULL, &(struct timespec){ 0, SECOND }, 8));
    REQUIRE_ERROR(EINVAL, kill(getpid(), 65));
    REQUIRE_ERROR(ESRCH, kill(NO_SUCH_PID, 0));
    REQUIRE_ERROR(ESRCH, kill(-NO_SUCH_PID, 0));
    REQUIRE_ERROR(EINVAL, syscall(SYS_tkill, 0, 0));
    REQUIRE_ERROR(ESRCH, syscall(SYS_tgkill, getppid(), gettid(), 0));
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &set, NULL, 8) == 0 && !is_blocked(SIGKILL) && is_blocked(SIGINT));
}

static void standard_signals_merge_and_real_time_ones_queue_in_order(void)
{
    block(SIGUSR1, SIGRTMIN);
    for (int i = 0; i < 3; i++)
        REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){ i }) == 0 && kill(getpid(), SIGUSR1) == 0);
    take(SIGUSR1);
    REQUIRE(!is_pending(SIGUSR1));
    for (int i = 0; i < 3; i++) {
        siginfo_t info = take(SIGRTMIN);
        REQUIRE(info.si_int == i && info.si_code == SI_QUEUE);
    }
    sigset_t both = set_of(SIGUSR1, SIGRTMIN);
    REQUIRE_ERROR(EAGAIN, sigtimedwait(&both, NULL, &(struct timespec){ 0, MILLISECOND }));
}

static void a_full_queue_refuses_sigqueue_but_not_kill(void)
{
    block(SIGRTMIN, 0);
    REQUIRE(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }) == 0);
    REQUIRE_ERROR(EAGAIN, sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }));
    REQUIRE(kill(getpid(), SIGRTMIN) == 0 && take(SIGRTMIN).si_pid == 0);
}

static void only_oneself_may_be_told_that_a_signal_is_the_kernels(void)
{
    siginfo_t info = { .si_code = SI_KERNEL };
    pid_t child = start_idler();

    block(SIGUSR1, 0);
    REQUIRE_ERROR(EPERM, syscall(SYS_rt_sigqueueinfo, child, SIGUSR1, &info));
    REQUIRE_ERROR(EPERM, syscall(SYS_rt_tgsigqueueinfo, child, child, SIGUSR1, &info));
    REQUIRE(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, &info) == 0);
    REQUIRE(take(SIGUSR1).si_code == SI_KERNEL);
    REQUIRE(kill(child, SIGKILL) == 0 && next_status(child, 0) == SIGKILL);
}

static void ignoring_a_signal_discards_it_but_a_blocked_one_is_kept(void)
{
    block(SIGUSR1, 0);
    REQUIRE(raise(SIGUSR1) == 0 && is_pending(SIGUSR1));
    REQUIRE(signal(SIGUSR1, SIG_IGN) == SIG_DFL && !is_pending(SIGUSR1));
    REQUIRE(raise(SIGUSR1) == 0 && is_pending(SIGUSR1));
}

static void a_child_inherits_the_mask_but_nothing_pending(void)
{
    block(SIGUSR1, 0);
    REQUIRE(kill(getpid(), SIGUSR1) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!is_blocked(SIGUSR1) || is_pending(SIGUSR1));
    REQUIRE(next_status(child, 0) == 0);
}

static void exec_resets_handlers_and_keeps_what_is_ignored(void)
{
    handle(SIGUSR1, record, 0);
    REQUIRE(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/sh", "sh", "-c", "kill -USR2 $$; kill -USR1 $$", NULL));
    REQUIRE(next_status(child, 0) == SIGUSR1);
}

static void sigsuspend_lets_a_signal_through_and_restores_the_mask(void)
{
    sigset_t during = set_of(SIGUSR2, 0);

    handle(SIGUSR1, record, SA_RESTART);
    block(SIGUSR1, 0);
    REQUIRE(raise(SIGUSR1) == 0 && calls == 0);
    REQUIRE_ERROR(EINTR, sigsuspend(&during));
    REQUIRE(calls == 1 && other_was_blocked && is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

static void *wait_for_signal(void *thread_id)
{
    sigset_t none = set_of(0, 0);

    *(pid_t *)thread_id = gettid();
    sigsuspend(&none);
    return NULL;
}

static void a_process_signal_goes_to_the_thread_that_does_not_block_it(void)
{
    pthread_t thread;
    pid_t thread_id;

    handle(SIGUSR1, record, 0);
    block(SIGUSR1, 0);
    REQUIRE(pthread_create(&thread, NULL, wait_for_signal, &thread_id) == 0);
    REQUIRE(kill(getpid(), SIGUSR1) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(calls == 1 && last_thread == thread_id);
}

static void a_negative_pid_reaches_a_whole_group(void)
{
    pid_t leader = start_idler(), member = start_idler();

    REQUIRE(setpgid(leader, leader) == 0 && setpgid(member, leader) == 0 && kill(-leader, SIGTERM) == 0);
    REQUIRE(next_status(leader, 0) == SIGTERM && next_status(member, 0) == SIGTERM);
}

static void a_pidfd_names_a_process_until_it_is_reaped(void)
{
    pid_t child = start_idler();
    int pidfd = (int)syscall(SYS_pidfd_open, child, 0);

    REQUIRE_ERROR(EBADF, syscall(SYS_pidfd_send_signal, open("/dev/null", O_RDONLY), SIGTERM, NULL, 0));
    REQUIRE_ERROR(EINVAL, syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 1 << 20));
    REQUIRE(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) == 0 && next_status(child, 0) == SIGTERM);
    REQUIRE_ERROR(ESRCH, syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0));
}

static void a_parent_hears_of_a_stop_a_continuation_and_a_death(void)
{
    block(SIGCHLD, 0);
    pid_t child = start_idler();

    REQUIRE(kill(child, SIGSTOP) == 0);
    siginfo_t info = take(SIGCHLD);
    REQUIRE(info.si_code == CLD_STOPPED && info.si_status == SIGSTOP && info.si_pid == child);
    REQUIRE(next_status(child, WUNTRACED) == W_STOPCODE(SIGSTOP));
    REQUIRE(kill(child, SIGCONT) == 0 && take(SIGCHLD).si_code == CLD_CONTINUED);
    REQUIRE(WIFCONTINUED(next_status(child, WCONTINUED)));
    REQUIRE(kill(child, SIGKILL) == 0);
    info = take(SIGCHLD);
    REQUIRE(info.si_code == CLD_KILLED && info.si_status == SIGKILL);
}

static void a_stopped_process_keeps_signals_until_it_is_continued(void)
{
    pid_t child = start_idler();

    REQUIRE(kill(child, SIGSTOP) == 0 && WIFSTOPPED(next_status(child, WUNTRACED)));
    REQUIRE(kill(child, SIGTERM) == 0 && usleep(10000) == 0 && waitpid(child, NULL, WNOHANG) == 0);
    REQUIRE(kill(child, SIGCONT) == 0 && next_status(child, 0) == SIGTERM);
}

static void stop_and_continue_signals_cancel_each_other(void)
{
    block(SIGTSTP, SIGCONT);
    REQUIRE(raise(SIGTSTP) == 0 && kill(getpid(), SIGCONT) == 0 && !is_pending(SIGTSTP) && is_pending(SIGCONT));
    REQUIRE(raise(SIGTSTP) == 0 && is_pending(SIGTSTP) && !is_pending(SIGCONT));
}

static void a_terminal_stop_does_nothing_to_an_orphaned_group(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(setsid() < 0 || raise(SIGTSTP));
    REQUIRE(next_status(child, WUNTRACED) == 0);
}

static void a_parent_that_ignores_sigchld_leaves_no_zombie(void)
{
    REQUIRE(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    if (fork() == 0)
        _exit(0);
    REQUIRE_ERROR(ECHILD, wait(NULL));
}

static void a_signalfd_reads_only_the_signals_in_its_mask(void)
{
    sigset_t first = set_of(SIGRTMIN, 0), second = set_of(SIGUSR1, 0);
    struct signalfd_siginfo records[3];
    int fd = signalfd(-1, &first, SFD_NONBLOCK | SFD_CLOEXEC);

    block(SIGRTMIN, SIGUSR1);
    REQUIRE(fcntl(fd, F_GETFD) == FD_CLOEXEC && raise(SIGUSR1) == 0);
    REQUIRE_ERROR(EAGAIN, read(fd, records, sizeof(records)));
    REQUIRE_ERROR(EINVAL, read(fd, records, sizeof(records[0]) - 1));
    for (int i = 1; i <= 2; i++)
        REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){ i }) == 0);
    REQUIRE(read(fd, records, sizeof(records)) == 2 * sizeof(records[0]));
    REQUIRE(records[0].ssi_int == 1 && records[1].ssi_int == 2 && records[1].ssi_pid == (uint32_t)getpid());
    REQUIRE(syscall(SYS_signalfd, fd, &second, 8) == fd);
    REQUIRE(read(fd, records, sizeof(records)) == sizeof(records[0]) && records[0].ssi_signo == SIGUSR1);
    REQUIRE_ERROR(EINVAL, signalfd(open("/dev/null", O_RDONLY), &first, 0));
    REQUIRE_ERROR(EINVAL, signalfd(-1, &first, O_APPEND));
}

static void a_signalfd_wakes_epoll_and_serves_a_child_its_own_signals(void)
{
    sigset_t set = set_of(SIGALRM, SIGCHLD);
    struct epoll_event event = { .events = EPOLLIN };
    struct signalfd_siginfo record;
    int fd = signalfd(-1, &set, 0), epoll = epoll_create1(0);

    block(SIGALRM, SIGCHLD);
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
    if (fork() == 0) {
        start_ticking();
        _exit(read(fd, &record, sizeof(record)) > 0 ? (int)record.ssi_signo : 0);
    }
    REQUIRE(epoll_wait(epoll, &event, 1, 60000) == 1 && read(fd, &record, sizeof(record)) == sizeof(record));
    REQUIRE(record.ssi_code == CLD_EXITED && record.ssi_status == SIGALRM);
}

static void a_folder_in_proc_serves_as_a_pidfd(void)
{
    pid_t child = start_idler();
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", child);
    int folder = open(path, O_RDONLY);
    REQUIRE_ERROR(EBADF, syscall(SYS_pidfd_send_signal, openat(folder, "fd", O_RDONLY), SIGTERM, NULL, 0));
    REQUIRE(syscall(SYS_pidfd_send_signal, folder, SIGTERM, NULL, 0) == 0 && next_status(child, 0) == SIGTERM);
    REQUIRE_ERROR(ESRCH, syscall(SYS_pidfd_send_signal, folder, 0, NULL, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(a_signal_to_oneself_is_handled_before_kill_returns),
        CHILD_TEST(a_handler_runs_with_its_signal_and_its_mask_blocked),
        CHILD_TEST(bad_requests_are_refused),
        CHILD_TEST(standard_signals_merge_and_real_time_ones_queue_in_order),
        CHILD_TEST(a_full_queue_refuses_sigqueue_but_not_kill),
        CHILD_TEST(only_oneself_may_be_told_that_a_signal_is_the_kernels),
        CHILD_TEST(ignoring_a_signal_discards_it_but_a_blocked_one_is_kept),
        CHILD_TEST(a_child_inherits_the_mask_but_nothing_pending),
        CHILD_TEST(exec_resets_handlers_and_keeps_what_is_ignored),
        CHILD_TEST(sigsuspend_lets_a_signal_through_and_restores_the_mask),
        CHILD_TEST(a_process_signal_goes_to_the_thread_that_does_not_block_it),
        CHILD_TEST(a_negative_pid_reaches_a_whole_group),
        CHILD_TEST(a_pidfd_names_a_process_until_it_is_reaped),
        CHILD_TEST(a_parent_hears_of_a_stop_a_continuation_and_a_death),
        CHILD_TEST(a_stopped_process_keeps_signals_until_it_is_continued),
        CHILD_TEST(stop_and_continue_signals_cancel_each_other),
        CHILD_TEST(a_terminal_stop_does_nothing_to_an_orphaned_group),
        CHILD_TEST(a_parent_that_ignores_sigchld_leaves_no_zombie),
        CHILD_TEST(a_signalfd_reads_only_the_signals_in_its_mask),
        CHILD_TEST(a_signalfd_wakes_epoll_and_serves_a_child_its_own_signals),
        CHILD_TEST(a_folder_in_proc_serves_as_a_pidfd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
