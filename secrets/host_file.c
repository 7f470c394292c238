#include "secrets/host_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/host.h"

int host_file_open(int directory, const char *path, uint64_t resolve, struct stat *status)
{
    AUTO_CLOSE int fd = host_open(directory, path, O_RDONLY, 0, resolve);
    int result = fd < 0 ? fd : host_fstat(fd, status);

    if (result < 0)
        return result;
    return S_ISREG(status->st_mode) ? take_fd(&fd) : -ESTALE;
}

struct slice host_file_map(int fd)
{
    struct stat status;
    void *bytes = host_fstat(fd, &status) < 0 ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    return bytes == MAP_FAILED ? slice_of("", 0) : slice_of(bytes, (size_t)status.st_size);
}

void host_file_unmap(struct slice *content)
{
    if (slice_size(*content))
        munmap((void *)content->start, slice_size(*content));
}

bool is_same_file_version(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino && left->st_size == right->st_size &&
           timespec_to_ns(left->st_mtim) == timespec_to_ns(right->st_mtim) &&
           timespec_to_ns(left->st_ctim) == timespec_to_ns(right->st_ctim);
}
