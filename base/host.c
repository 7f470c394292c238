#include "base/host.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void close_variable(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(take_fd(fd));
        errno = saved;
    }
}

int host_open(int directory, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    int care = flags & O_PATH ? O_CLOEXEC : O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    struct open_how how = { .flags = (uint32_t)(flags | care), .mode = mode, .resolve = resolve };

    return (int)host_result(syscall(SYS_openat2, directory, path, &how, sizeof how));
}

struct fd_path path_of_fd(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int host_fstat(int fd, struct stat *status)
{
    return (int)host_result(syscall(SYS_fstat, fd, status));
}

int host_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = host_result(write(fd, (const char *)bytes + done, size - done));
        if (written < 0 && written != -EINTR)
            return (int)written;
        done += MAX(written, 0);
    }
    return 0;
}

void host_random(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        long got = host_result(getrandom((char *)bytes + done, size - done, 0));
        INVARIANT(got > 0 || got == -EINTR);
        done += MAX(got, 0);
    }
}

void host_close_others(const int *keep, size_t count)
{
    unsigned first = 3;

    for (;;) {
        unsigned next_kept = UINT32_MAX;
        for (size_t i = 0; i < count; i++) {
            if (keep[i] >= (int)first)
                next_kept = MIN(next_kept, (unsigned)keep[i]);
        }
        if (next_kept > first && syscall(SYS_close_range, first, next_kept - 1, 0) < 0) {
            /* An enclosing sandbox may refuse close_range. */
            unsigned end = MIN(next_kept, (unsigned)sysconf(_SC_OPEN_MAX));
            for (unsigned fd = first; fd < end; fd++)
                close((int)fd);
        }
        if (next_kept == UINT32_MAX)
            return;
        first = next_kept + 1;
    }
}

int host_memfd(const char *name)
{
    enum {
        ASK_EXECUTABLE = 0x10
    }; /* MFD_EXEC, which hosts before Linux 6.3 neither know nor need */
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | ASK_EXECUTABLE);

    return (int)host_result(fd < 0 && errno == EINVAL ? memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING) : fd);
}

bool host_try_in_child(bool (*attempt)(void))
{
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(!attempt());
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}
