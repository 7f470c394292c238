/* Making, ending and waiting for processes and threads. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/kcmp.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define STACK_BYTES 65536
#define NO_SUCH_PID 0x3fffffff

static void exit_with(void *code)
{
    _exit((int)(intptr_t)code);
}

static void sleep_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        pause();
}

static void *thread_that_sleeps(void *unused)
{
    sleep_for_ever(unused);
    return NULL;
}

static void kill_and_reap(pid_t child)
{
    OK(kill(child, SIGKILL));
    assert_int_equal(wait_for(child), SIGKILL);
}

static pid_t clone_with(int (*body)(void *argument), int flags, void *argument)
{
    static char stack[STACK_BYTES] __attribute__((aligned(16)));
    return (pid_t)OK(clone(body, stack + sizeof stack, flags, argument));
}

static void forked_child_has_its_own_id_and_memory(void **state)
{
    pid_t parent = getpid();
    volatile int value = 1;

    pid_t child = (pid_t)OK(syscall(SYS_fork));
    if (child == 0) {
        value = 2;
        _exit(getppid() == parent && getpid() != parent && gettid() == getpid() ? 0x107 : 1);
    }
    assert_int_equal(wait_for(child), W_EXITCODE(7, 0));
    assert_int_equal(value, 1);
}

static void vfork_holds_the_parent_and_shares_memory(void **state)
{
    static volatile int value;

    pid_t child = vfork();
    if (child == 0) {
        usleep(20000);
        value = 2;
        _exit(0);
    }
    assert_int_equal(value, 2);
    assert_int_equal(wait_for(child), 0);
}

static int change_shared_state(void *fd)
{
    umask(077);
    return close(*(int *)fd);
}

static void clone_shares_only_what_its_flags_name(void **state)
{
    int fd = (int)OK(dup(0));
    mode_t before = umask(022);

    assert_int_equal(wait_for(clone_with(change_shared_state, SIGCHLD, &fd)), 0);
    OK(fcntl(fd, F_GETFD));
    assert_int_equal(umask(022), 022);

    assert_int_equal(wait_for(clone_with(change_shared_state, SIGCHLD | CLONE_FILES | CLONE_FS, &fd)), 0);
    FAILS(EBADF, fcntl(fd, F_GETFD));
    assert_int_equal(umask(before), 077);
}

static int unshare_then_change(void *fd)
{
    return unshare(CLONE_FILES | CLONE_FS) < 0 ? 1 : change_shared_state(fd);
}

static void unshare_ends_the_sharing(void **state)
{
    int fd = (int)OK(dup(0));
    mode_t before = umask(022);

    assert_int_equal(wait_for(clone_with(unshare_then_change, SIGCHLD | CLONE_FILES | CLONE_FS, &fd)), 0);
    OK(close(fd));
    assert_int_equal(umask(before), 022);
    FAILS(EINVAL, unshare(CLONE_VFORK));
}

static void clone_refuses_contradictory_flags(void **state)
{
    FAILS(EINVAL, syscall(SYS_clone, CLONE_THREAD | CLONE_VM, 0, 0, 0, 0));
    FAILS(EINVAL, syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0));
    FAILS(EINVAL, syscall(SYS_clone, CLONE_PIDFD | CLONE_PARENT_SETTID, 0, 0, 0, 0));
}

static void clone3_gives_a_pidfd_and_stores_both_ids(void **state)
{
    int pidfd = -1;
    pid_t in_parent = 0;
    pid_t in_child = 0;
    struct clone_args args = {
        .flags = CLONE_PIDFD | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID,
        .pidfd = (uintptr_t)&pidfd,
        .parent_tid = (uintptr_t)&in_parent,
        .child_tid = (uintptr_t)&in_child,
        .exit_signal = SIGCHLD,
    };
    siginfo_t info;

    pid_t child = (pid_t)OK(syscall(SYS_clone3, &args, sizeof args));
    if (child == 0)
        _exit(in_child == getpid() ? 5 : 1);
    assert_int_equal(in_parent, child);
    assert_int_equal(in_child, 0);
    assert_int_equal(fcntl(pidfd, F_GETFD), FD_CLOEXEC);
    OK(waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED));
    assert_int_equal(info.si_status, 5);
    close(pidfd);
}

static void clone3_checks_its_structure(void **state)
{
    struct {
        struct clone_args args;
        uint64_t future[64];
    } large = { .future[63] = 1 };

    FAILS(EINVAL, syscall(SYS_clone3, &large, 8));
    FAILS(E2BIG, syscall(SYS_clone3, &large, sizeof large));
    FAILS(EFAULT, syscall(SYS_clone3, NULL, sizeof large.args));
    FAILS(EINVAL, syscall(SYS_clone3, &(struct clone_args){ .stack = 4096 }, sizeof large.args));
    FAILS(EINVAL, syscall(SYS_clone3, &(struct clone_args){ .exit_signal = 65 }, sizeof large.args));
}

static void failed_clone_leaves_no_child(void **state)
{
    FAILS(EFAULT, syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, 0, NULL, 0, 0));
    FAILS(ECHILD, waitpid(-1, NULL, __WALL));
}

static int return_three(void *unused)
{
    (void)unused;
    return 3;
}

static void child_without_sigchld_needs_wclone(void **state)
{
    pid_t child = clone_with(return_three, 0, NULL);
    int status;

    FAILS(ECHILD, waitpid(child, &status, 0));
    assert_int_equal(waitpid(child, &status, __WCLONE), child);
    assert_int_equal(status, W_EXITCODE(3, 0));
}

static void make_sibling(void *unused)
{
    (void)unused;
    long sibling = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (sibling == 0)
        _exit(4);
    REQUIRE(sibling > 0 && wait(NULL) < 0 && errno == ECHILD);
}

static void clone_parent_makes_a_sibling(void **state)
{
    int status;

    in_child(make_sibling, NULL);
    OK(wait(&status));
    assert_int_equal(status, W_EXITCODE(4, 0));
}

static void wait_checks_its_arguments(void **state)
{
    siginfo_t info;

    FAILS(ECHILD, wait(NULL));
    FAILS(ECHILD, waitpid(getpid(), NULL, 0));
    FAILS(EINVAL, waitpid(-1, NULL, WEXITED));
    FAILS(EINVAL, waitid(P_ALL, 0, &info, WNOHANG));
    FAILS(EINVAL, waitid(P_PID, 0, &info, WEXITED));
    FAILS(EBADF, waitid(P_PIDFD, 0, &info, WEXITED));
}

static void wnohang_and_wnowait_leave_the_child(void **state)
{
    pid_t child = start_child(sleep_for_ever, NULL);
    siginfo_t info = { .si_pid = 1 };

    assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
    OK(waitid(P_ALL, 0, &info, WEXITED | WNOHANG));
    assert_int_equal(info.si_pid, 0);

    OK(kill(child, SIGTERM));
    OK(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT));
    assert_int_equal(info.si_code, CLD_KILLED);
    assert_int_equal(info.si_status, SIGTERM);
    assert_int_equal(info.si_uid, getuid());
    OK(kill(child, 0));
    assert_int_equal(wait_for(child), SIGTERM);
    FAILS(ESRCH, kill(child, 0));
}

static void stop_and_continue_are_reported_once(void **state)
{
    pid_t child = start_child(sleep_for_ever, NULL);
    int status;

    OK(kill(child, SIGSTOP));
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_int_equal(status, W_STOPCODE(SIGSTOP));
    assert_int_equal(waitpid(child, &status, WUNTRACED | WNOHANG), 0);
    OK(kill(child, SIGCONT));
    assert_int_equal(waitpid(child, &status, WCONTINUED), child);
    assert_true(WIFCONTINUED(status));
    assert_int_equal(waitpid(child, &status, WCONTINUED | WNOHANG), 0);
    kill_and_reap(child);
}

static void wait_selects_by_group(void **state)
{
    pid_t apart = start_child(sleep_for_ever, NULL);
    pid_t near = start_child(exit_with, NULL);

    OK(setpgid(apart, apart));
    assert_int_equal(waitpid(-apart, NULL, WNOHANG), 0);
    assert_int_equal(waitpid(0, NULL, 0), near);
    FAILS(ECHILD, waitpid(0, NULL, 0));
    kill_and_reap(apart);
}

static void ignore_children(void *unused)
{
    signal(SIGCHLD, SIG_IGN);
    start_child(exit_with, unused);
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
}

static void ignored_sigchld_leaves_no_zombie(void **state)
{
    in_child(ignore_children, NULL);
}

static void exit_among_threads(void *unused)
{
    pthread_t thread;

    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&thread, NULL, thread_that_sleeps, unused) == 0);
    syscall(SYS_exit_group, 6);
}

static void exit_group_ends_every_thread(void **state)
{
    assert_int_equal(wait_for(start_child(exit_among_threads, NULL)), W_EXITCODE(6, 0));
}

/* The kernel clears it. With glibc 2.43, pthread_join never sees a forked leader end. */
static volatile int leader_lives = 1;

static void *outlive_leader(void *unused)
{
    while (leader_lives)
        syscall(SYS_futex, &leader_lives, FUTEX_WAIT, 1, NULL);
    REQUIRE(gettid() != getpid());
    _exit(8);
}

static void *exec_from_thread(void *unused)
{
    execl("/bin/sh", "sh", "-c", "exit $(($$ % 100))", NULL);
    return unused;
}

static void leave_to_thread(void *body)
{
    pthread_t thread;

    syscall(SYS_set_tid_address, &leader_lives);
    REQUIRE(pthread_create(&thread, NULL, body, NULL) == 0);
    syscall(SYS_exit, 1);
}

static void process_outlives_its_leader(void **state)
{
    assert_int_equal(wait_for(start_child(leave_to_thread, outlive_leader)), W_EXITCODE(8, 0));
}

static void exec_from_a_thread_keeps_the_process_id(void **state)
{
    pid_t child = start_child(leave_to_thread, exec_from_thread);
    assert_int_equal(wait_for(child), W_EXITCODE(child % 100, 0));
}

static void *fork_for_ever(void *unused)
{
    for (;;) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    return unused;
}

static void *thread_that_returns(void *unused)
{
    return unused;
}

static void *make_threads_for_ever(void *unused)
{
    for (pthread_t thread; pthread_create(&thread, NULL, thread_that_returns, NULL) == 0;)
        pthread_join(thread, NULL);
    return unused;
}

static void exit_amid_cloning(void *delay)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, fork_for_ever, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, make_threads_for_ever, NULL) == 0);
    usleep((useconds_t)(uintptr_t)delay);
    _exit(2);
}

static void exit_wins_a_race_with_clone(void **state)
{
    for (uintptr_t delay = 0; delay < 3000; delay += 100)
        assert_int_equal(wait_for(start_child(exit_amid_cloning, (void *)delay)), W_EXITCODE(2, 0));
}

static void orphan_with_death_signal(void *unused)
{
    int ready[2];
    char byte;

    REQUIRE(pipe(ready) == 0);
    if (fork() == 0) {
        int signo = 0;
        REQUIRE(prctl(PR_SET_PDEATHSIG, SIGUSR1) == 0 && prctl(PR_GET_PDEATHSIG, &signo) == 0 && signo == SIGUSR1);
        REQUIRE(write(ready[1], "", 1) == 1);
        sleep_for_ever(unused);
    }
    REQUIRE(read(ready[0], &byte, 1) == 1);
}

static void act_as_subreaper(void *unused)
{
    int is_set = 0;
    int status;

    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_GET_CHILD_SUBREAPER, &is_set) == 0 && is_set);
    REQUIRE(wait_for(start_child(orphan_with_death_signal, unused)) == 0);
    REQUIRE(wait(&status) > 0 && status == SIGUSR1);
}

static void subreaper_adopts_an_orphan_that_hears_of_the_death(void **state)
{
    in_child(act_as_subreaper, NULL);
}

static void start_session(void *unused)
{
    (void)unused;
    REQUIRE(getsid(0) != getpid() && setsid() == getpid());
    REQUIRE(getsid(0) == getpid() && getpgrp() == getpid() && getpgid(0) == getpid());
    REQUIRE(setsid() < 0 && errno == EPERM);
    REQUIRE(setpgid(0, getpgid(getppid())) < 0 && errno == EPERM);
}

static void session_leader_stays_where_it_is(void **state)
{
    in_child(start_session, NULL);
}

static void setpgid_follows_posix(void **state)
{
    pid_t first = start_child(sleep_for_ever, NULL);
    pid_t second = start_child(sleep_for_ever, NULL);

    FAILS(EINVAL, setpgid(first, -1));
    FAILS(ESRCH, setpgid(NO_SUCH_PID, 0));
    FAILS(ESRCH, getpgid(NO_SUCH_PID));
    FAILS(ESRCH, getsid(NO_SUCH_PID));
    FAILS(EPERM, setpgid(second, first));
    OK(setpgid(first, 0));
    OK(setpgid(second, first));
    kill_and_reap(first);
    assert_int_equal(getpgid(second), first);
    kill_and_reap(second);
}

static void setpgid_is_too_late_after_exec(void **state)
{
    pid_t child = vfork();
    if (child == 0)
        _exit(execl("/bin/sleep", "sleep", "100", NULL));
    /* The parent is freed a moment before Linux notes the exec. */
    while (setpgid(child, getpgrp()) == 0)
        sched_yield();
    assert_int_equal(errno, EACCES);
    kill_and_reap(child);
}

static void leave_stopped_job(void *unused)
{
    REQUIRE(setsid() > 0);
    pid_t job = start_child(sleep_for_ever, unused);
    REQUIRE(setpgid(job, job) == 0 && kill(job, SIGSTOP) == 0 && waitpid(job, NULL, WUNTRACED) == job);
}

static void collect_stranded_job(void *unused)
{
    int status;

    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && wait_for(start_child(leave_stopped_job, unused)) == 0);
    REQUIRE(wait(&status) > 0 && status == SIGHUP);
}

static void stopped_group_is_hung_up_once_orphaned(void **state)
{
    in_child(collect_stranded_job, NULL);
}

static void pidfd_is_readable_once_the_process_ends(void **state)
{
    pid_t child = start_child(sleep_for_ever, NULL);
    struct pollfd watch = { .fd = (int)OK(syscall(SYS_pidfd_open, child, O_NONBLOCK)), .events = POLLIN };
    siginfo_t info;

    assert_int_equal(poll(&watch, 1, 0), 0);
    FAILS(EAGAIN, waitid(P_PIDFD, (id_t)watch.fd, &info, WEXITED));
    OK(kill(child, SIGKILL));
    assert_int_equal(poll(&watch, 1, -1), 1);
    OK(waitid(P_PIDFD, (id_t)watch.fd, &info, WEXITED));
    assert_int_equal(info.si_pid, child);
    FAILS(ECHILD, waitid(P_PIDFD, (id_t)watch.fd, &info, WEXITED));
    FAILS(ESRCH, syscall(SYS_pidfd_open, child, 0));
    FAILS(EINVAL, syscall(SYS_pidfd_open, 0, 0));
    close(watch.fd);
}

static void pidfd_getfd_shares_the_description(void **state)
{
    int fd = (int)OK(open("file", O_CREAT | O_RDWR, 0600));
    pid_t child = start_child(sleep_for_ever, NULL);
    int pidfd = (int)OK(syscall(SYS_pidfd_open, child, 0));

    int taken = (int)OK(syscall(SYS_pidfd_getfd, pidfd, fd, 0));
    OK(lseek(fd, 42, SEEK_SET));
    assert_int_equal(lseek(taken, 0, SEEK_CUR), 42);
    FAILS(EBADF, syscall(SYS_pidfd_getfd, pidfd, 999, 0));
    FAILS(EBADF, syscall(SYS_pidfd_getfd, fd, fd, 0));
    kill_and_reap(child);
    FAILS(ESRCH, syscall(SYS_pidfd_getfd, pidfd, fd, 0));
}

static void kcmp_tells_shared_from_copied(void **state)
{
    if (syscall(SYS_kcmp, getpid(), getpid(), KCMP_VM, 0, 0) < 0 && !in_sandbox())
        skip();
    pid_t child = start_child(sleep_for_ever, NULL);

    assert_int_equal(syscall(SYS_kcmp, getpid(), child, KCMP_FILE, 0, 0), 0);
    long order = OK(syscall(SYS_kcmp, getpid(), child, KCMP_FILES, 0, 0));
    assert_int_equal(order + syscall(SYS_kcmp, child, getpid(), KCMP_FILES, 0, 0), 3);
    assert_int_equal(syscall(SYS_kcmp, child, child, KCMP_IO, 0, 0), 0);
    FAILS(EBADF, syscall(SYS_kcmp, getpid(), child, KCMP_FILE, 0, 999));
    kill_and_reap(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(forked_child_has_its_own_id_and_memory),
        TEST(vfork_holds_the_parent_and_shares_memory),
        TEST(clone_shares_only_what_its_flags_name),
        TEST(unshare_ends_the_sharing),
        TEST(clone_refuses_contradictory_flags),
        TEST(clone3_gives_a_pidfd_and_stores_both_ids),
        TEST(clone3_checks_its_structure),
        TEST(failed_clone_leaves_no_child),
        TEST(child_without_sigchld_needs_wclone),
        TEST(clone_parent_makes_a_sibling),
        TEST(wait_checks_its_arguments),
        TEST(wnohang_and_wnowait_leave_the_child),
        TEST(stop_and_continue_are_reported_once),
        TEST(wait_selects_by_group),
        TEST(ignored_sigchld_leaves_no_zombie),
        TEST(exit_group_ends_every_thread),
        TEST(process_outlives_its_leader),
        TEST(exec_from_a_thread_keeps_the_process_id),
        TEST(exit_wins_a_race_with_clone),
        TEST(subreaper_adopts_an_orphan_that_hears_of_the_death),
        TEST(session_leader_stays_where_it_is),
        TEST(setpgid_follows_posix),
        TEST(setpgid_is_too_late_after_exec),
        TEST(stopped_group_is_hung_up_once_orphaned),
        TEST(pidfd_is_readable_once_the_process_ends),
        TEST(pidfd_getfd_shares_the_description),
        TEST(kcmp_tells_shared_from_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
