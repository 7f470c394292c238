/* The bytes a second that move through files, a pipe and a socket. `size` is the count of bytes. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe.h"

static char block[128 << 10];

static double fill(int fd, long size)
{
    double start = now();
    for (long left = size; left > 0;) {
        ssize_t written = write(fd, block, left < (long)sizeof block ? (size_t)left : sizeof block);
        CHECK(written > 0);
        left -= written;
    }
    return size / (now() - start);
}

static double drain(int fd)
{
    double start = now();
    long total = 0;
    for (ssize_t got; (got = read(fd, block, sizeof block)) != 0; total += got)
        CHECK(got > 0);
    double seconds = now() - start;
    printf("%ld bytes\n", total);
    return total / seconds;
}

static double between_processes(int reader, int writer, long size)
{
    pid_t child = fork();
    if (child == 0) {
        fill(writer, size);
        _exit(0);
    }
    close(writer);
    double rate = drain(reader);
    reap(child);
    return rate;
}

static double read_file(long size)
{
    return drain(open("input", O_RDONLY));
}

static double write_workspace(long size)
{
    return fill(workspace_file(), size);
}

static double write_temporary(long size)
{
    return fill(temporary_file(), size);
}

static double through_pipe(long size)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    return between_processes(ends[0], ends[1], size);
}

static double through_loopback(long size)
{
    struct sockaddr_in place = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, address, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, address, &length) == 0 && connect(client, address, length) == 0);
    return between_processes(accept(listener, NULL, NULL), client, size);
}

const struct probe transfer_probes[] = {
    { "read-file", read_file }, { "write-file", write_workspace }, { "write-tmp", write_temporary },
    { "pipe", through_pipe },   { "loopback", through_loopback },  { 0 },
};
