#include "copy/host.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"

static int open_entry(struct copy_side *side, int folder, const char *name, int flags)
{
    return host_open(folder, name, flags | O_NOFOLLOW, flags & O_CREAT ? S_IRUSR | S_IWUSR : 0,
                     folder == AT_FDCWD ? 0 : RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static void close_entry(struct copy_side *side, int fd)
{
    close(fd);
}

static int stat_entry(struct copy_side *side, int folder, const char *name, struct stat *status)
{
    return (int)host_result(fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
}

static int list_folder(struct copy_side *side, int folder, struct buffer *names)
{
    AUTO_CLOSE int fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return -errno;
    take_fd(&fd);
    for (const struct dirent *entry; errno = 0, entry = listing_next(listing);)
        buffer_append(names, entry->d_name, strlen(entry->d_name) + 1);
    return -errno;
}

static long read_link(struct copy_side *side, int folder, const char *name, char target[static PATH_MAX])
{
    return host_result(readlinkat(folder, name, target, PATH_MAX));
}

static int64_t seek_data(struct copy_side *side, int fd, int64_t offset)
{
    return host_result(lseek(fd, offset, SEEK_DATA));
}

static long read_file(struct copy_side *side, int fd, void *bytes, size_t size, int64_t offset)
{
    return host_result(pread(fd, bytes, size, offset));
}

static long write_file(struct copy_side *side, int fd, const void *bytes, size_t size, int64_t offset)
{
    return host_result(pwrite(fd, bytes, size, offset));
}

static int set_size(struct copy_side *side, int fd, int64_t size)
{
    return (int)host_result(ftruncate(fd, size));
}

static int set_mode(struct copy_side *side, int fd, uint32_t mode)
{
    return (int)host_result(fchmod(fd, mode));
}

static int set_mtime(struct copy_side *side, int folder, const char *name, struct timespec mtime)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, mtime };

    return (int)host_result(utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW));
}

static int make_folder(struct copy_side *side, int folder, const char *name)
{
    return (int)host_result(mkdirat(folder, name, S_IRWXU));
}

static int make_link(struct copy_side *side, int folder, const char *name, const char *target)
{
    return (int)host_result(symlinkat(target, folder, name));
}

static int rename_entry(struct copy_side *side, int folder, const char *from, const char *to)
{
    return (int)host_result(renameat(folder, from, folder, to));
}

static int remove_entry(struct copy_side *side, int folder, const char *name)
{
    return (int)host_result(unlinkat(folder, name, 0));
}

const struct copy_ops copy_host_files = {
    .open = open_entry,
    .close = close_entry,
    .stat = stat_entry,
    .list = list_folder,
    .readlink = read_link,
    .seek_data = seek_data,
    .pread = read_file,
    .pwrite = write_file,
    .ftruncate = set_size,
    .fchmod = set_mode,
    .set_mtime = set_mtime,
    .mkdir = make_folder,
    .symlink = make_link,
    .rename = rename_entry,
    .unlink = remove_entry,
};
