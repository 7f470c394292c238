/* Limits, accounting, scheduling, a task's settings, and what a task can learn of the machine. */
#include <asm/prctl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define MIB (1024L * 1024)
#define NO_SUCH_PID 0x3fffffff
#define UNUSED_UID 2004
#define IOPRIO_OF_PROCESS 1
#define IOPRIO(class, level) ((class) << 13 | (level))

static void drop_root(void)
{
    REQUIRE(geteuid() != 0 || setuid(UNUSED_UID) == 0);
}

static void lower_limits(void *unused)
{
    (void)unused;
    struct rlimit limit = { 50, 60 };
    struct rlimit seen;

    drop_root();
    REQUIRE(syscall(SYS_setrlimit, RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(syscall(SYS_getrlimit, RLIMIT_NOFILE, &seen) == 0 && seen.rlim_cur == 50 && seen.rlim_max == 60);
    REQUIRE(prlimit(0, RLIMIT_NOFILE, &(struct rlimit){ 60, 60 }, &seen) == 0 && seen.rlim_cur == 50);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 60, 61 }) < 0 && errno == EPERM);
    REQUIRE(execl("/bin/sh", "sh", "-c", "[ $(ulimit -n) = 60 ]", NULL) == 0);
}

static void hard_limit_only_falls_and_is_inherited(void **state)
{
    struct rlimit limit;

    in_child(lower_limits, NULL);
    FAILS(EINVAL, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2, 1 }));
    FAILS(EINVAL, syscall(SYS_getrlimit, 99, &limit));
    FAILS(EFAULT, syscall(SYS_getrlimit, RLIMIT_CORE, NULL));
    FAILS(ESRCH, prlimit(NO_SUCH_PID, RLIMIT_CORE, NULL, &limit));
}

static bool can_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static void map_under_limit(void *gate)
{
    char byte;

    REQUIRE(read(*(int *)gate, &byte, 1) == 1 && !can_map(1024 * MIB));
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }) == 0 && can_map(1024 * MIB));
}

static void address_space_limit_binds_another_process(void **state)
{
    int gate[2];

    OK(pipe(gate));
    pid_t child = start_child(map_under_limit, gate);
    OK(prlimit(child, RLIMIT_AS, &(struct rlimit){ 512 * MIB, RLIM_INFINITY }, NULL));
    OK(write(gate[1], "", 1));
    assert_int_equal(wait_for(child), 0);
}

static void fork_past_limit(void *unused)
{
    (void)unused;
    drop_root();
    REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, 1 }) == 0);
    REQUIRE(fork() < 0 && errno == EAGAIN);
}

static void process_limit_stops_fork(void **state)
{
    in_child(fork_past_limit, NULL);
}

static long used_microseconds(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 + usage->ru_utime.tv_usec +
           usage->ru_stime.tv_usec;
}

static void burn(void *unused)
{
    (void)unused;
    struct rusage usage;
    struct tms ticks;

    REQUIRE(mmap(NULL, 24 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    do
        REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    while (used_microseconds(&usage) < 60000);
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0 && used_microseconds(&usage) >= 59000);
    REQUIRE(times(&ticks) != -1 && ticks.tms_utime + ticks.tms_stime >= 3 && ticks.tms_cutime == 0);
}

static void burn_in_child(void *unused)
{
    REQUIRE(wait_for(start_child(burn, unused)) == 0);
}

static void usage_of_descendants_reaches_the_waiter(void **state)
{
    struct rusage usage;
    struct tms ticks;
    int status;

    OK(wait4(start_child(burn_in_child, NULL), &status, 0, &usage));
    assert_int_equal(status, 0);
    assert_true(used_microseconds(&usage) >= 59000 && usage.ru_maxrss >= 20 * 1024 && usage.ru_minflt > 0);
    OK(getrusage(RUSAGE_CHILDREN, &usage));
    assert_true(used_microseconds(&usage) >= 59000);
    OK(times(&ticks));
    assert_true(ticks.tms_cutime + ticks.tms_cstime >= 4);
    FAILS(EINVAL, getrusage(7, &usage));
}

static void pin_to_each_cpu(void *unused)
{
    (void)unused;
    cpu_set_t allowed;
    cpu_set_t one;
    cpu_set_t seen;
    unsigned current;

    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
        REQUIRE(sched_getaffinity(gettid(), sizeof seen, &seen) == 0 && CPU_EQUAL(&one, &seen));
        REQUIRE(sched_getcpu() == (int)cpu && syscall(SYS_getcpu, &current, NULL, NULL) == 0 && current == cpu);
    }
}

static void affinity_moves_the_thread(void **state)
{
    cpu_set_t none = { 0 };

    in_child(pin_to_each_cpu, NULL);
    FAILS(EINVAL, sched_setaffinity(0, sizeof none, &none));
    FAILS(EINVAL, sched_getaffinity(0, 3, &none));
    FAILS(ESRCH, sched_getaffinity(NO_SUCH_PID, sizeof none, &none));
    assert_int_equal(sched_yield(), 0);
}

static void be_nice(void *unused)
{
    (void)unused;
    drop_root();
    REQUIRE(setrlimit(RLIMIT_NICE, &(struct rlimit){ 0, 0 }) == 0 && setpgid(0, 0) == 0);
    REQUIRE(setpriority(PRIO_PGRP, 0, 100) == 0 && getpriority(PRIO_PROCESS, 0) == 19);
    REQUIRE(setpriority(PRIO_PROCESS, 0, 18) < 0 && errno == EACCES);
}

static void nice_value_only_rises(void **state)
{
    in_child(be_nice, NULL);
    FAILS(EINVAL, syscall(SYS_getpriority, 7, 0));
    FAILS(ESRCH, setpriority(PRIO_PROCESS, NO_SUCH_PID, 0));
}

static void change_policy(void *unused)
{
    (void)unused;
    struct sched_param parameter = { 0 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t deadline_parameters[3];
    } attributes;
    struct timespec slice;

    drop_root();
    REQUIRE(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ 0, 0 }) == 0);
    REQUIRE(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) < 0 && errno == EPERM);
    REQUIRE(sched_setscheduler(0, SCHED_BATCH, &parameter) == 0 && sched_getscheduler(0) == SCHED_BATCH);
    REQUIRE(sched_setparam(0, &(struct sched_param){ 1 }) < 0 && errno == EINVAL && sched_setparam(0, &parameter) == 0);
    REQUIRE(sched_getparam(0, &parameter) == 0 && parameter.sched_priority == 0);
    REQUIRE(syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 && attributes.policy == SCHED_BATCH);
    attributes.policy = SCHED_OTHER;
    attributes.nice = 19;
    REQUIRE(syscall(SYS_sched_setattr, 0, &attributes, 0) == 0 && sched_getscheduler(0) == SCHED_OTHER);
    REQUIRE(getpriority(PRIO_PROCESS, 0) == 19 && sched_rr_get_interval(0, &slice) == 0 && slice.tv_sec == 0);
}

static void scheduling_policy_is_checked_and_kept(void **state)
{
    in_child(change_policy, NULL);
    assert_int_equal(sched_get_priority_max(SCHED_RR), 99);
    assert_int_equal(sched_get_priority_min(SCHED_FIFO), 1);
    assert_int_equal(sched_get_priority_max(SCHED_OTHER), 0);
    FAILS(EINVAL, sched_get_priority_min(99));
    FAILS(EINVAL, sched_getscheduler(-1));
}

static void change_io_priority(void *unused)
{
    (void)unused;
    drop_root();
    REQUIRE(syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO(2, 6)) == 0);
    REQUIRE(syscall(SYS_ioprio_get, IOPRIO_OF_PROCESS, 0) == IOPRIO(2, 6));
    REQUIRE(syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO(1, 0)) < 0 && errno == EPERM);
    REQUIRE(syscall(SYS_ioprio_get, 9, 0) < 0 && errno == EINVAL);
}

static void io_priority_is_checked_and_kept(void **state)
{
    in_child(change_io_priority, NULL);
}

static void *rename_thread(void *unused)
{
    char name[16];

    REQUIRE(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "a name that is ") == 0);
    REQUIRE(prctl(PR_SET_NAME, "thread") == 0);
    return unused;
}

static void change_settings(void *unused)
{
    pthread_t thread;
    char name[16];

    REQUIRE(prctl(PR_SET_NAME, "a name that is too long") == 0);
    REQUIRE(pthread_create(&thread, NULL, rename_thread, unused) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "a name that is ") == 0);
    REQUIRE(prctl(PR_GET_DUMPABLE) == 1 && prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_GET_DUMPABLE) == 0);
    REQUIRE(prctl(PR_SET_TIMERSLACK, 1234) == 0 && prctl(PR_GET_TIMERSLACK) == 1234);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
}

static void prctl_keeps_settings_for_each_thread(void **state)
{
    in_child(change_settings, NULL);
    FAILS(EINVAL, prctl(-1));
    FAILS(EINVAL, prctl(PR_SET_PDEATHSIG, 65));
    FAILS(EINVAL, prctl(PR_SET_DUMPABLE, 2));
    FAILS(EINVAL, prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0));
    FAILS(EFAULT, prctl(PR_SET_NAME, NULL));
}

static void arch_prctl_gives_the_thread_pointer(void **state)
{
    uintptr_t base = 0;

    OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
    assert_int_equal(base, pthread_self());
    assert_int_equal(syscall(SYS_arch_prctl, ARCH_GET_CPUID, 0), 1);
    FAILS(EINVAL, syscall(SYS_arch_prctl, 0x7777, 0));
}

static void personality_changes_the_machine_name(void **state)
{
    struct utsname names;

    int before = (int)OK(personality(PER_LINUX32));
    OK(uname(&names));
    assert_int_equal(personality((unsigned long)before), PER_LINUX32);
    assert_string_equal(names.machine, "i686");
    OK(uname(&names));
    assert_string_equal(names.machine, "x86_64");
    assert_string_equal(names.sysname, "Linux");
    FAILS(EFAULT, syscall(SYS_uname, NULL));
}

static void rename_machine(void *unused)
{
    (void)unused;
    drop_root();
    REQUIRE(sethostname("other", 5) < 0 && errno == EPERM);
    REQUIRE(setdomainname("other", 5) < 0 && errno == EPERM);
}

static void ordinary_user_cannot_rename_the_machine(void **state)
{
    in_child(rename_machine, NULL);
}

static void sysinfo_is_plausible(void **state)
{
    struct sysinfo info;

    OK(sysinfo(&info));
    assert_true(info.uptime > 0 && info.procs > 0 && info.freeram > 0 && info.freeram <= info.totalram);
    FAILS(EFAULT, syscall(SYS_sysinfo, NULL));
}

static void getrandom_fills_the_whole_buffer(void **state)
{
    static char bytes[MIB];
    static const char zeros[32];

    assert_int_equal(getrandom(bytes, sizeof bytes, 0), sizeof bytes);
    assert_memory_not_equal(bytes + sizeof bytes - sizeof zeros, zeros, sizeof zeros);
    assert_memory_not_equal(bytes, bytes + 4096, 32);
    assert_int_equal(getrandom(bytes, 0, GRND_NONBLOCK), 0);
    FAILS(EINVAL, getrandom(bytes, 1, 0x100));
    FAILS(EFAULT, syscall(SYS_getrandom, NULL, 1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(hard_limit_only_falls_and_is_inherited),
        TEST(address_space_limit_binds_another_process),
        TEST(process_limit_stops_fork),
        TEST(usage_of_descendants_reaches_the_waiter),
        TEST(affinity_moves_the_thread),
        TEST(nice_value_only_rises),
        TEST(scheduling_policy_is_checked_and_kept),
        TEST(io_priority_is_checked_and_kept),
        TEST(prctl_keeps_settings_for_each_thread),
        TEST(arch_prctl_gives_the_thread_pointer),
        TEST(personality_changes_the_machine_name),
        TEST(ordinary_user_cannot_rename_the_machine),
        TEST(sysinfo_is_plausible),
        TEST(getrandom_fills_the_whole_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
