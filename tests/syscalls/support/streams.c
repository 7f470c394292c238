#include "tests/syscalls/support/streams.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

void write_text(int fd, const char *text)
{
    REQUIRE(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

void expect_read(int fd, const char *text)
{
    char got[8192] = "";

    ssize_t size = read(fd, got, sizeof(got) - 1);
    if (size != (ssize_t)strlen(text) || strcmp(got, text) != 0)
        fprintf(stderr, "read %zd bytes, \"%s\", in place of \"%s\"\n", size, got, text);
    REQUIRE(size == (ssize_t)strlen(text) && strcmp(got, text) == 0);
}

int events_now(int fd, int events)
{
    struct pollfd entry = { .fd = fd, .events = (short)events };

    REQUIRE(poll(&entry, 1, 0) >= 0);
    return entry.revents;
}

size_t fill_up(int fd)
{
    const char page[4096] = "";
    size_t total = 0;

    REQUIRE(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
    for (ssize_t count; (count = write(fd, page, sizeof(page))) > 0;)
        total += count;
    REQUIRE(errno == EAGAIN);
    return total;
}

void await_sleep(pid_t process)
{
    char name[64], state = 0;

    snprintf(name, sizeof(name), "/proc/%d/stat", process);
    for (int asleep_in_a_row = 0; asleep_in_a_row < 3; usleep(1000)) {
        FILE *status = fopen(name, "r");
        REQUIRE(status && fscanf(status, "%*s %*s %c", &state) == 1);
        fclose(status);
        asleep_in_a_row = state == 'S' ? asleep_in_a_row + 1 : 0;
    }
}
