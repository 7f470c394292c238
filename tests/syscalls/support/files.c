#include "tests/syscalls/support/files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

int move_to_tmpfs(void **state)
{
    return chdir("/dev/shm");
}

int open_with_text(const char *name, const char *text)
{
    int fd = OK(open(name, O_RDWR | O_CREAT | O_TRUNC, 0644));

    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
    return fd;
}

void put_file(const char *name, const char *text)
{
    OK(close(open_with_text(name, text)));
}

void assert_file_holds(const char *name, const char *text)
{
    char found[256] = "";
    int fd = OK(open(name, O_RDONLY));

    assert_int_equal(read(fd, found, sizeof(found) - 1), strlen(text));
    assert_string_equal(found, text);
    OK(close(fd));
}

void assert_link_reads(const char *name, const char *target)
{
    char found[PATH_MAX] = "";

    OK(readlink(name, found, sizeof(found) - 1));
    assert_string_equal(found, target);
}

struct stat status_of(const char *name)
{
    struct stat status;

    OK(lstat(name, &status));
    return status;
}

mode_t permissions_of(const char *name)
{
    return status_of(name).st_mode & ALLPERMS;
}

struct stat status_of_fd(int fd)
{
    struct stat status;

    OK(fstat(fd, &status));
    return status;
}
