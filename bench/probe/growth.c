/* The seconds that one thing costs when there are `size` of them. No figure should depend on the size. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "probe.h"

#define STACK_BYTES (64 << 10)
#define SETTLE_MICROSECONDS 50000
#define PAGE 4096

static int gate[2], arrivals[2];

static void *room_for(long count, size_t size)
{
    void *room = calloc(count, size);
    CHECK(room);
    return room;
}

/* Reports at the start, and after each byte that comes through the gate, until that is closed. */
static void *wait_at_gate(void *unused)
{
    char byte = 0;
    do
        CHECK(write(arrivals[1], &byte, 1) == 1);
    while (read(gate[0], &byte, 1) == 1);
    return NULL;
}

static void await_arrivals(long count)
{
    for (char byte; count > 0; count--)
        CHECK(read(arrivals[0], &byte, 1) == 1);
}

static pthread_t *block_threads(long count)
{
    pthread_t *threads = room_for(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    CHECK(pipe(gate) == 0 && pipe(arrivals) == 0);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, wait_at_gate, NULL) == 0);
    await_arrivals(count);
    return threads;
}

static void release_threads(pthread_t *threads, long count)
{
    close(gate[1]);
    for (long i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    free(threads);
}

static void open_step(int fd)
{
    CHECK(close(open("/dev/null", O_RDONLY)) == 0);
}

static double open_file(long size)
{
    return seconds_each(open_step, -1);
}

static double among_threads(double (*run)(long size), long size)
{
    pthread_t *threads = block_threads(size);
    usleep(SETTLE_MICROSECONDS);
    double seconds = run(size);
    release_threads(threads, size);
    return seconds;
}

static double call_among_threads(long size)
{
    return among_threads(open_file, size);
}

static double wait_among_threads(long size)
{
    return among_threads(pipe_round_trip, size);
}

static void hand_over_step(int fd)
{
    CHECK(write(gate[1], "", 1) == 1);
    await_arrivals(1);
}

static double hand_over(long size)
{
    return seconds_each(hand_over_step, -1);
}

static double wake_among_threads(long size)
{
    return among_threads(hand_over, size);
}

static double call_among_descriptors(long size)
{
    for (long i = 0; i < size; i++)
        CHECK(eventfd(0, 0) >= 0);
    return open_file(size);
}

static void epoll_step(int set)
{
    struct epoll_event event;
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
}

static double epoll_among_descriptors(long size)
{
    int set = epoll_create1(0);
    for (long i = 0; i < size; i++)
        CHECK(epoll_ctl(set, EPOLL_CTL_ADD, eventfd(i == 0, 0), &(struct epoll_event){ .events = EPOLLIN }) == 0);
    return seconds_each(epoll_step, set);
}

static double threads(long size)
{
    double start = now();
    release_threads(block_threads(size), size);
    return (now() - start) / size;
}

static double processes(long size)
{
    pid_t *children = room_for(size, sizeof *children);
    CHECK(pipe(gate) == 0 && pipe(arrivals) == 0);
    double start = now();
    for (long i = 0; i < size; i++) {
        CHECK((children[i] = fork()) >= 0);
        if (children[i] == 0) {
            close(gate[1]);
            wait_at_gate(NULL);
            _exit(0);
        }
    }
    await_arrivals(size);
    close(gate[1]);
    for (long i = 0; i < size; i++)
        reap(children[i]);
    free(children);
    return (now() - start) / size;
}

static double open_then_close(int (*make)(long number), long size)
{
    int *fds = room_for(size, sizeof *fds);
    double start = now();
    for (long i = 0; i < size; i++)
        CHECK((fds[i] = make(i)) >= 0);
    for (long i = 0; i < size; i++)
        CHECK(close(fds[i]) == 0);
    free(fds);
    return (now() - start) / size;
}

static int make_reader(long number)
{
    return open("input", O_RDONLY);
}

static int make_timer(long number)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec setting = { .it_value.tv_sec = 1000 + number * 7919 % 1000 }; /* in no order */
    CHECK(timerfd_settime(fd, 0, &setting, NULL) == 0);
    return fd;
}

static double descriptors(long size)
{
    return open_then_close(make_reader, size);
}

static double timers(long size)
{
    return open_then_close(make_timer, size);
}

static double mappings(long size)
{
    void **places = room_for(size, sizeof *places);
    int fd = open("input", O_RDONLY);
    double start = now();
    for (long i = 0; i < size; i++)
        CHECK((places[i] = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0)) != MAP_FAILED);
    for (long i = 0; i < size; i++)
        CHECK(munmap(places[i], PAGE) == 0);
    free(places);
    close(fd);
    return (now() - start) / size;
}

/* Makes files in one folder, lists it, and looks at and removes each. */
static double files_in(const char *place, long size)
{
    CHECK(chdir(place) == 0 && mkdir("many", 0700) == 0 && chdir("many") == 0);
    double start = now();
    for (long i = 0; i < size; i++) {
        char name[24];
        snprintf(name, sizeof name, "%ld", i);
        CHECK(close(creat(name, 0600)) == 0);
    }
    DIR *folder = opendir(".");
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat attributes;
        if (entry->d_name[0] != '.')
            CHECK(stat(entry->d_name, &attributes) == 0 && unlink(entry->d_name) == 0);
    }
    CHECK(closedir(folder) == 0 && chdir("..") == 0 && rmdir("many") == 0);
    return (now() - start) / size;
}

static double workspace_files(long size)
{
    return files_in("out", size);
}

static double temporary_files(long size)
{
    return files_in(temporary_folder(), size);
}

const struct probe growth_probes[] = {
    { "call-among-threads", call_among_threads },
    { "wait-among-threads", wait_among_threads },
    { "wake-among-threads", wake_among_threads },
    { "call-among-descriptors", call_among_descriptors },
    { "epoll-set", epoll_among_descriptors },
    { "threads", threads },
    { "processes", processes },
    { "descriptors", descriptors },
    { "timers", timers },
    { "mappings", mappings },
    { "files", workspace_files },
    { "tmp-files", temporary_files },
    { 0 },
};
