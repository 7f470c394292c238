#include "cli/terminal/streams.h"

#include "base/host.h"
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static bool is_master(int fd)
{
    unsigned number;
    return ioctl(fd, TIOCGPTN, &number) == 0;
}

/* The same for /dev/tty as for the terminal that it stands for. */
static uint64_t identify(int fd)
{
    unsigned device = 0;
    struct stat status;

    if (ioctl(fd, TIOCGDEV, &device) < 0 && fstat(fd, &status) == 0)
        return status.st_rdev;
    return (uint64_t)is_master(fd) << 32 | device;
}

unsigned streams_find_terminal(const int streams[3], unsigned among)
{
    unsigned mask = 0;

    for (int i = 0; i < 3; i++)
        if ((among & (1U << i)) && isatty(streams[i]) &&
            (!mask || identify(streams[i]) == identify(streams[__builtin_ctz(mask)])))
            mask |= 1U << i;
    return mask;
}

int stream_open_terminal(int fd)
{
    const int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    char name[PATH_MAX];

    int own = !is_master(fd) && ttyname_r(fd, name, sizeof(name)) == 0 ? open(name, flags) : -1;
    if (own < 0 && !is_master(fd) && tcgetsid(fd) == getsid(0))
        own = open("/dev/tty", flags);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

int stream_open_output(int fd)
{
    struct stat status;

    if (isatty(fd))
        return stream_open_terminal(fd);
    int own = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)
                  ? open(path_of_fd(fd).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                  : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}
