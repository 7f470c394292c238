/* /proc and /sys agree with the syscalls that tell the same facts. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define PAGE 4096L
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* The result lasts for the next few calls. */
PRINTF_LIKE static const char *text(const char *format, ...)
{
    static char results[4][PATH_MAX];
    static unsigned next;
    char *result = results[next++ % 4];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result, PATH_MAX, format, arguments);
    va_end(arguments);
    return result;
}

/* Reads in small pieces, as scanf does. The result lasts until the next call. */
static const char *content(const char *path)
{
    static char bytes[1 << 20];
    int fd = OK(open(path, O_RDONLY));
    size_t size = 0;

    for (long count = 1; count > 0 && size < sizeof(bytes) - 1000; size += count)
        count = OK(read(fd, bytes + size, 999));
    bytes[size] = '\0';
    close(fd);
    return bytes;
}

static const char *target(const char *path)
{
    char name[PATH_MAX];
    return text("%.*s", (int)OK(readlink(path, name, sizeof(name))), name);
}

static void expect_part(const char *path, const char *part)
{
    if (!strstr(content(path), part))
        fail_msg("%s lacks \"%s\":\n%s", path, part, content(path));
}

static bool is_listed(const char *folder, int number)
{
    DIR *listing = opendir(folder);
    bool found = false;

    assert_non_null(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        found |= strtol(entry->d_name, NULL, 10) == number;
    closedir(listing);
    return found;
}

static void wait_forever(void *unused)
{
    for (;;)
        pause();
}

static void self_names_the_reader(void **state)
{
    assert_string_equal(target("/proc/self"), text("%d", getpid()));
    assert_string_equal(target("/proc/thread-self"), text("%d/task/%d", getpid(), gettid()));
    expect_part("/proc/self/stat", text(") R %d %d %d ", getppid(), getpgrp(), getsid(0)));
    expect_part("/proc/self/status", text("\nPid:\t%d\nPPid:\t%d\n", getpid(), getppid()));
    expect_part("/proc/self/status", text("\nUid:\t%u\t%u\t", getuid(), geteuid()));
    expect_part("/proc/self/status", "\nVmRSS:");
    assert_string_equal(content("/proc/self/cmdline"), program_invocation_name);
    FAILS(ENOENT, access(text("/proc/0%d", getpid()), F_OK));
}

static void a_process_is_shown_until_it_is_reaped(void **state)
{
    pid_t child = start_child(wait_forever, NULL);
    siginfo_t info;
    char byte;

    assert_true(is_listed("/proc", child));
    OK(kill(child, SIGSTOP));
    OK(waitid(P_PID, child, &info, WSTOPPED));
    expect_part(text("/proc/%d/status", child), "State:\tT (stopped)\n");
    OK(kill(child, SIGKILL));
    OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
    expect_part(text("/proc/%d/stat", child), ") Z ");
    assert_string_equal(content(text("/proc/%d/cmdline", child)), "");

    int kept = OK(open(text("/proc/%d/stat", child), O_RDONLY));
    wait_for(child);
    FAILS(ESRCH, read(kept, &byte, 1));
    FAILS(ENOENT, access(text("/proc/%d", child), F_OK));
    assert_false(is_listed("/proc", child));
    close(kept);
}

struct worker {
    pthread_barrier_t barrier;
    pid_t tid;
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    worker->tid = gettid();
    pthread_barrier_wait(&worker->barrier);
    pthread_barrier_wait(&worker->barrier);
    return NULL;
}

static void threads_are_listed_under_task_and_can_be_named(void **state)
{
    struct worker worker;
    pthread_t thread;
    struct stat status;

    pthread_barrier_init(&worker.barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, work, &worker), 0);
    pthread_barrier_wait(&worker.barrier);
    assert_true(is_listed("/proc/self/task", worker.tid));
    assert_false(is_listed("/proc", worker.tid));
    OK(stat("/proc/self/task", &status));
    assert_int_equal(status.st_nlink, 4);
    assert_int_equal(pthread_setname_np(thread, "odd) name"), 0);
    assert_string_equal(content(text("/proc/self/task/%d/comm", worker.tid)), "odd) name\n");
    /* It sleeps on a futex, as soon as it gets there. */
    while (!strstr(content(text("/proc/self/task/%d/stat", worker.tid)), "(odd) name) S "))
        usleep(1000);
    pthread_barrier_wait(&worker.barrier);
    pthread_join(thread, NULL);
}

static void a_descriptor_link_names_and_reopens_its_file(void **state)
{
    int fd = OK(open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    char here[PATH_MAX], link[32];
    struct stat status;

    assert_non_null(getcwd(here, sizeof(here)));
    assert_string_equal(target("/proc/self/cwd"), here);
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    OK(write(fd, "data", 4));
    OK(unlink("file"));
    assert_true(is_listed("/proc/self/fd", fd));
    assert_string_equal(target(link), text("%s/file (deleted)", here));
    assert_string_equal(content(link), "data");
    expect_part(text("/proc/self/fdinfo/%d", fd), "pos:\t4\nflags:\t02100001\n");
    OK(lstat(link, &status));
    assert_int_equal(status.st_mode, S_IFLNK | 0300);
    close(fd);
    FAILS(ENOENT, lstat(link, &status));
}

static void maps_shows_files_and_the_stack_by_name(void **state)
{
    int fd = OK(open("line\nbreak", O_RDWR | O_CREAT, 0600));
    char *view = (char *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE));
    pthread_attr_t attributes;
    void *stack;
    size_t size;

    expect_part("/proc/self/maps", text("%lx-%lx r--s 00001000 ", (long)view, (long)view + PAGE));
    expect_part("/proc/self/maps", text(" %s/line\\012break\n", target("/proc/self/cwd")));
    expect_part("/proc/self/smaps", text(" %s\nSize:", target("/proc/self/exe")));
    const char *first = strstr(content("/proc/self/maps"), " [stack]\n");
    assert_true(first && !strstr(first + 1, " [stack]\n"));

    assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
    assert_int_equal(pthread_attr_getstack(&attributes, &stack, &size), 0);
    assert_in_range((uintptr_t)&size, (uintptr_t)stack, (uintptr_t)stack + size);
    OK(munmap(view, PAGE));
    close(fd);
}

static void mem_writes_through_protection(void **state)
{
    char *page = (char *)OK(mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), bytes[2];
    int fd = OK(open("/proc/self/mem", O_RDWR));

    OK(munmap(page + PAGE, PAGE));
    assert_int_equal(pwrite(fd, "x", 1, (off_t)page), 1);
    assert_int_equal(page[0], 'x');
    assert_int_equal(pread(fd, bytes, 2, (off_t)page + PAGE - 1), 1);
    FAILS(EIO, pread(fd, bytes, 1, (off_t)page + PAGE));
    close(fd);
}

static void mem_does_not_follow_a_process_into_its_next_program(void **state)
{
    static char here = 'x';
    int ends[2], go[2];
    char byte;

    OK(pipe2(ends, O_CLOEXEC));
    OK(pipe(go));
    pid_t child = OK(fork());
    if (child == 0) {
        REQUIRE(read(go[0], &byte, 1) == 1);
        execl("/bin/sleep", "sleep", "60", NULL);
        _exit(1);
    }
    close(ends[1]);
    int fd = OK(open(text("/proc/%d/mem", child), O_RDONLY));
    assert_int_equal(pread(fd, &byte, 1, (off_t)&here), 1);
    OK(write(go[1], "", 1));
    assert_int_equal(read(ends[0], &byte, 1), 0);
    assert_int_equal(pread(fd, &byte, 1, (off_t)&here), 0);
    OK(kill(child, SIGKILL));
    wait_for(child);
    close(fd);
}

static void look_at_parent(void *unused)
{
    char name[PATH_MAX];

    REQUIRE(geteuid() != 0 || setuid(65534) == 0);
    REQUIRE(open(text("/proc/%d/environ", getppid()), O_RDONLY) == -1 && errno == EACCES);
    REQUIRE(open(text("/proc/%d/mem", getppid()), O_RDONLY) == -1 && errno == EACCES);
    REQUIRE(open(text("/proc/%d/fd/1", getppid()), O_WRONLY) == -1 && errno == EACCES);
    REQUIRE(readlink(text("/proc/%d/exe", getppid()), name, sizeof(name)) == -1 && errno == EACCES);
    REQUIRE(open(text("/proc/%d/stat", getppid()), O_RDONLY) >= 0);
    REQUIRE(readlink("/proc/self/fd/1", name, sizeof(name)) > 0);
}

static void an_undumpable_process_keeps_its_secrets(void **state)
{
    OK(prctl(PR_SET_DUMPABLE, 0));
    in_child(look_at_parent, NULL);
    OK(prctl(PR_SET_DUMPABLE, 1));
}

static void show_a_title(void *unused)
{
    size_t size = strlen(program_invocation_name) + 1;

    REQUIRE(environ[0] == program_invocation_name + size);
    memset(program_invocation_name, 't', size + 1);
    program_invocation_name[size + 1] = '\0';
    REQUIRE(strlen(content("/proc/self/cmdline")) == size + 1);
}

static void a_title_may_run_into_the_environment(void **state)
{
    in_child(show_a_title, NULL);
}

static void the_oom_adjustment_takes_only_numbers_in_range(void **state)
{
    int fd = OK(open("/proc/self/oom_score_adj", O_WRONLY | O_TRUNC));

    FAILS(EINVAL, write(fd, "1001", 4));
    FAILS(EINVAL, write(fd, "high", 4));
    assert_int_equal(write(fd, "1000\n", 5), 5);
    assert_string_equal(content("/proc/self/oom_score_adj"), "1000\n");
    close(fd);
}

static void the_machine_is_described_consistently(void **state)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    struct sysinfo system;
    struct utsname names;
    struct stat status;

    OK(sysinfo(&system));
    expect_part("/proc/meminfo", text(" %lu kB\nMemFree:", system.totalram * system.mem_unit / 1024));
    OK(uname(&names));
    assert_string_equal(content("/proc/sys/kernel/hostname"), text("%s\n", names.nodename));
    expect_part("/proc/version", names.release);
    expect_part("/proc/stat", text("\ncpu%ld ", cpus - 1));
    expect_part("/proc/cpuinfo", text("processor\t: %ld\n", cpus - 1));
    OK(stat(text("/sys/devices/system/cpu/cpu%ld/topology/core_id", cpus - 1), &status));
    OK(stat("/proc", &status));
    expect_part("/proc/self/mountinfo", text(" %u:%u / /proc ", major(status.st_dev), minor(status.st_dev)));
}

static void reading_from_the_start_makes_the_text_anew(void **state)
{
    int fd = OK(open("/proc/sys/kernel/random/uuid", O_RDONLY));
    char first[64] = "", second[64] = "";

    assert_int_equal(read(fd, first, sizeof(first)), 37);
    assert_int_equal(pread(fd, second, sizeof(second), 0), 37);
    assert_string_not_equal(first, second);
    close(fd);
}

static long number_after(const char *path, const char *label)
{
    expect_part(path, label);
    return strtol(strstr(content(path), label) + strlen(label), NULL, 10);
}

static void write_a_page(void *unused)
{
    static const char page[PAGE];

    REQUIRE(write(open("/dev/null", O_WRONLY), page, sizeof(page)) == PAGE);
}

static void io_counts_own_writes_and_those_of_reaped_children(void **state)
{
    if (!in_sandbox() && access("/proc/self/io", F_OK) < 0)
        skip();
    long bytes = number_after("/proc/self/io", "wchar:"), calls = number_after("/proc/self/io", "syscw:");

    write_a_page(NULL);
    in_child(write_a_page, NULL);
    assert_int_equal(number_after("/proc/self/io", "wchar:"), bytes + 2 * PAGE);
    assert_int_equal(number_after("/proc/self/io", "syscw:"), calls + 2);
}

static void locks_are_listed_while_they_are_held(void **state)
{
    int fd = OK(open("file", O_RDWR | O_CREAT, 0600));
    struct stat status;

    OK(fstat(fd, &status));
    OK(flock(fd, LOCK_SH));
    OK(fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK, .l_start = 5, .l_len = 3 }));
    expect_part("/proc/locks", text(": FLOCK  ADVISORY  READ %d ", getpid()));
    expect_part("/proc/locks", text(": POSIX  ADVISORY  WRITE %d ", getpid()));
    expect_part("/proc/locks", text(":%lu 0 EOF\n", status.st_ino));
    expect_part("/proc/locks", text(":%lu 5 7\n", status.st_ino));
    close(fd);
    assert_null(strstr(content("/proc/locks"), text(" ADVISORY  READ %d ", getpid())));
}

static void uptime_and_start_times_are_on_the_boot_clock(void **state)
{
    struct timespec before, after;

    OK(clock_gettime(CLOCK_BOOTTIME, &before));
    long uptime = number_after("/proc/uptime", "");
    pid_t child = start_child(write_a_page, NULL);
    OK(clock_gettime(CLOCK_BOOTTIME, &after));
    assert_in_range(uptime, before.tv_sec, after.tv_sec);

    const char *field = strrchr(content(text("/proc/%d/stat", child)), ')');
    for (int number = 2; number < 22; number++)
        field = strchr(field + 1, ' ');
    assert_in_range(strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK), before.tv_sec, after.tv_sec);
    wait_for(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(self_names_the_reader),
        TEST(a_process_is_shown_until_it_is_reaped),
        TEST(threads_are_listed_under_task_and_can_be_named),
        TEST(a_descriptor_link_names_and_reopens_its_file),
        TEST(maps_shows_files_and_the_stack_by_name),
        TEST(mem_writes_through_protection),
        TEST(mem_does_not_follow_a_process_into_its_next_program),
        TEST(an_undumpable_process_keeps_its_secrets),
        TEST(a_title_may_run_into_the_environment),
        TEST(the_oom_adjustment_takes_only_numbers_in_range),
        TEST(the_machine_is_described_consistently),
        TEST(reading_from_the_start_makes_the_text_anew),
        TEST(io_counts_own_writes_and_those_of_reaped_children),
        TEST(locks_are_listed_while_they_are_held),
        TEST(uptime_and_start_times_are_on_the_boot_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
