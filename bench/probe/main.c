/* usage: probe NAME SIZE SECONDS. The last line that it prints is the figure. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "probe.h"

static double loop_seconds;

void fail(const char *what)
{
    fprintf(stderr, "probe: %s: %s\n", what, strerror(errno));
    exit(1);
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double repeat(void (*step)(int fd), int fd, double seconds)
{
    double start = now(), elapsed;
    long steps = 0;
    do { /* in growing batches, so that reading the clock adds nothing */
        for (long batch = steps / 8 + 1; batch > 0; batch--, steps++)
            step(fd);
        elapsed = now() - start;
    } while (elapsed < seconds);
    return elapsed / steps;
}

double seconds_each(void (*step)(int fd), int fd)
{
    repeat(step, fd, loop_seconds / 4);
    return repeat(step, fd, loop_seconds);
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder ? folder : "/tmp";
}

static int new_file(const char *folder)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/probe-file", folder);
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0);
    return fd;
}

int workspace_file(void)
{
    return new_file("out");
}

int temporary_file(void)
{
    return new_file(temporary_folder());
}

void reap(int pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static const struct probe *find(const char *name)
{
    const struct probe *tables[] = { call_probes, transfer_probes, work_probes, growth_probes };
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        for (const struct probe *probe = tables[i]; probe->name; probe++)
            if (strcmp(probe->name, name) == 0)
                return probe;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct probe *probe = argc == 4 ? find(argv[1]) : NULL;
    if (!probe) {
        fputs("usage: probe NAME SIZE SECONDS\n", stderr);
        return 2;
    }
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    CHECK(setrlimit(RLIMIT_NOFILE, &files) == 0);

    loop_seconds = strtod(argv[3], NULL);
    printf("%g\n", probe->run(strtol(argv[2], NULL, 10)));
    return 0;
}
