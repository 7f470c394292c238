/* Thin helpers round host descriptors. Errors are negative errnos. */
#pragma once

#include <sys/stat.h>

#include "base/macros.h"

/* Closes a descriptor unless it is negative, and sets the variable to -1. */
void close_variable(int *fd);
#define AUTO_CLOSE CLEANUP(close_variable)

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Turns libc's "-1 and errno" into a negative errno. */
static inline long host_result(long result)
{
    return result < 0 ? -errno : result;
}

/* openat2(), closed on exec. Should the file be a FIFO or a terminal, or have a lease, it neither waits nor takes it.
 */
int host_open(int directory, const char *path, int flags, mode_t mode, uint64_t resolve);
struct fd_path {
    char text[32];
};
/* The name by which a descriptor's file can be opened again. */
struct fd_path path_of_fd(int fd);
/* The real fstat. glibc's is a path call, which confined processes may not make. */
int host_fstat(int fd, struct stat *status);
/* Blocks until everything is written. */
int host_write_all(int fd, const void *bytes, size_t size);
void host_random(void *bytes, size_t size);
/* Closes every descriptor above 2 but those listed. Negative entries are skipped. */
void host_close_others(const int *keep, size_t count);
/* A memfd that may be sealed and executed, and is closed on exec. */
int host_memfd(const char *name);
/* Runs `attempt` in a child, and gives its answer. */
bool host_try_in_child(bool (*attempt)(void));
