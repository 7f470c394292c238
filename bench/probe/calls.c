/* The seconds that one call takes, or a few that belong together. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe.h"

#define PAGE 4096

static char page[PAGE];

static void getppid_step(int fd)
{
    CHECK(getppid() >= 0);
}

static void stat_step(int fd)
{
    struct stat attributes;
    CHECK(stat("input", &attributes) == 0);
}

static void open_step(int fd)
{
    CHECK(close(open("input", O_RDONLY)) == 0);
}

static void read_step(int fd)
{
    CHECK(pread(fd, page, PAGE, 0) == PAGE);
}

static void write_step(int fd)
{
    CHECK(pwrite(fd, page, PAGE, 0) == PAGE);
}

static void mmap_step(int fd)
{
    char *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    *(volatile char *)memory = 1;
    CHECK(munmap(memory, PAGE) == 0);
}

static void signal_step(int fd)
{
    CHECK(raise(SIGUSR1) == 0);
}

static void *end_at_once(void *unused)
{
    return NULL;
}

static void thread_step(int fd)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, end_at_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void fork_step(int fd)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    reap(child);
}

static void exec_step(int fd)
{
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    reap(child);
}

static void do_nothing(int number)
{
}

#define PROBE(name, fd)                       \
    static double name##_probe(long size)     \
    {                                         \
        return seconds_each(name##_step, fd); \
    }

PROBE(getppid, -1)
PROBE(stat, -1)
PROBE(open, -1)
PROBE(read, open("input", O_RDONLY))
PROBE(write, workspace_file())
PROBE(mmap, -1)
PROBE(thread, -1)
PROBE(fork, -1)
PROBE(exec, -1)

static double signal_probe(long size)
{
    signal(SIGUSR1, do_nothing);
    return seconds_each(signal_step, -1);
}

static int there[2], back[2];

static void round_trip_step(int fd)
{
    CHECK(write(there[1], page, 1) == 1 && read(back[0], page, 1) == 1);
}

double pipe_round_trip(long size)
{
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(there[1]);
        while (read(there[0], page, 1) == 1)
            CHECK(write(back[1], page, 1) == 1);
        _exit(0);
    }
    double seconds = seconds_each(round_trip_step, -1);
    close(there[1]);
    reap(child);
    return seconds;
}

const struct probe call_probes[] = {
    { "getppid", getppid_probe },
    { "stat", stat_probe },
    { "open", open_probe },
    { "read", read_probe },
    { "write", write_probe },
    { "mmap", mmap_probe },
    { "signal", signal_probe },
    { "thread", thread_probe },
    { "fork", fork_probe },
    { "exec", exec_probe },
    { "round-trip", pipe_round_trip },
    { 0 },
};
