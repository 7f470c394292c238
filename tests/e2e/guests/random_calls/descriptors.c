/* Steps on a few descriptors that stay open from step to step. A pipe among them never blocks and never fills. */
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "calls.h"

#define LOW_DESCRIPTORS 12
#define LARGEST_PIPE_WRITE 100

static mode_t types[DESCRIPTOR_LIMIT];
static char buffer[LARGEST_TRANSFER];

int some_descriptor(void)
{
    if (one_in(5))
        shared->focus_fd = one_in(8) ? ONE_OF(62, 63, 64, 65, -1, 9999) : below(LOW_DESCRIPTORS);
    return shared->focus_fd;
}

void descriptor_made(long fd, mode_t type)
{
    if (fd < 0)
        return;
    types[fd] = type;
    shared->focus_fd = fd;
    if (fd >= LOW_DESCRIPTORS && (fd < 62 || fd > 65)) { /* too many are open, so it takes another's place */
        int other = below(LOW_DESCRIPTORS);

        long moved = CALL(dup2(fd, other), "  dup2 %ld %d", fd, other);
        MUST(close(fd));
        types[other] = moved < 0 ? 0 : type;
        shared->focus_fd = other;
    }
}

void forget_descriptor_types(void)
{
    memset(types, 0, sizeof(types));
}

static mode_t known_type(int fd)
{
    return fd >= 0 && fd < DESCRIPTOR_LIMIT ? types[fd] : 0;
}

/* Remembered, so that asking seldom puts a call between two steps. It may be out of date for a closed descriptor. */
mode_t descriptor_type(int fd)
{
    struct stat status;

    if (!known_type(fd) && fstat(fd, &status) == 0)
        types[fd] = status.st_mode & S_IFMT;
    return known_type(fd);
}

void note_descriptors(void)
{
    for (int fd = 0; fd < 70; fd++) {
        int flags = fcntl(fd, F_GETFD);
        if (flags >= 0)
            note("descriptor %d: %d %#o", fd, flags, fcntl(fd, F_GETFL));
    }
}

static void open_name(void)
{
    struct name name = some_name();
    int flags = ONE_OF(O_RDONLY, O_RDONLY, O_RDONLY, O_RDWR, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT);

    flags |= ONE_OF(0, 0, O_CLOEXEC);
    if (one_in(2))
        flags |= ONE_OF(O_APPEND, O_APPEND, O_TRUNC, O_EXCL, O_NOFOLLOW, O_NONBLOCK);
    else if (!(flags & O_CREAT) && one_in(4))
        flags |= ONE_OF(O_DIRECTORY, O_PATH, O_PATH | O_NOFOLLOW);

    int fd = CALL(openat(name.folder, name.path, flags, 0666), "openat %s %#o to keep", name.shown, flags);
    descriptor_made(fd, flags & O_ACCMODE && !(flags & O_PATH) ? S_IFREG : 0);
}

static void open_null(void)
{
    int flags = ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_WRONLY | O_CREAT | O_TRUNC);

    descriptor_made(CALL(open("/dev/null", flags, 0666), "open /dev/null %#o", flags), S_IFCHR);
}

static void open_pipe(void)
{
    int ends[2], flags = O_NONBLOCK | ONE_OF(0, O_CLOEXEC);

    if (CALL(pipe2(ends, flags), "pipe2 %#o", flags) == 0) {
        note("  %d %d", ends[0], ends[1]);
        descriptor_made(ends[0], S_IFIFO);
        descriptor_made(ends[1], S_IFIFO);
    }
}

static void close_one(void)
{
    int fd = one_in(2) ? some_descriptor() : (int)below(LOW_DESCRIPTORS);

    CALL(close(fd), "close %d", fd);
}

static void close_several(void)
{
    unsigned first = below(LOW_DESCRIPTORS), last = first + ONE_OF(0, 2, 60);
    unsigned flags = ONE_OF(0, 4 /* CLOSE_RANGE_CLOEXEC */);

    CALL(syscall(SYS_close_range, first, last, flags), "close_range %u %u %u", first, last, flags);
}

static void duplicate(void)
{
    int fd = some_descriptor(), to = one_in(5) ? ONE_OF(62, 63, 64, 65, -1, DESCRIPTOR_LIMIT) : below(LOW_DESCRIPTORS);
    int flags = ONE_OF(0, O_CLOEXEC, O_CLOEXEC, O_APPEND), command = ONE_OF(F_DUPFD, F_DUPFD_CLOEXEC);
    long made;

    switch (below(4)) {
    case 0:
        made = CALL(dup(fd), "dup %d", fd);
        break;
    case 1:
        made = CALL(dup2(fd, to), "dup2 %d %d", fd, to);
        break;
    case 2:
        made = CALL(dup3(fd, to, flags), "dup3 %d %d %#o", fd, to, flags);
        break;
    default:
        made = CALL(fcntl(fd, command, to), "fcntl %d %d %d", fd, command, to);
    }
    descriptor_made(made, known_type(fd));
}

static void control(void)
{
    int fd = some_descriptor(), command = ONE_OF(F_GETFD, F_GETFL, F_SETFD, F_SETFL, 9999);
    int value = command == F_SETFL ? ONE_OF(0, O_APPEND, O_NONBLOCK, O_RDWR) : below(4);

    if (command == F_SETFL && descriptor_type(fd) == S_IFIFO)
        value |= O_NONBLOCK;
    CALL(fcntl(fd, command, value), "fcntl %d %d %#o", fd, command, value);
}

static void control_device(void)
{
    int fd = some_descriptor(), request = ONE_OF(TCGETS, TCGETS, TIOCGWINSZ, FIOCLEX, FIONCLEX, FIONREAD);
    int answer[16] = { 0 };

    if (CALL(ioctl(fd, request, answer), "ioctl %d %#x", fd, request) == 0)
        note("  %d", answer[0]);
}

static void advise(void)
{
    int fd = some_descriptor(), advice = ONE_OF(POSIX_FADV_NORMAL, POSIX_FADV_SEQUENTIAL, POSIX_FADV_NOREUSE, 99);
    off_t length = ONE_OF(0, 0, 100, -1);

    note("fadvise %d %ld %d: %d", fd, length, advice, posix_fadvise(fd, 0, length, advice));
}

static off_t some_offset(void)
{
    return ONE_OF(0, 0, 1, 7, 100, 4095, 4096, 70000, -1);
}

static size_t some_size(void)
{
    return one_in(8) ? ONE_OF(0, 4096, 70000, LARGEST_TRANSFER) : ONE_OF(1, 7, 16, 100, 1000);
}

static void read_some(void)
{
    int fd = some_descriptor();
    size_t size = some_size();
    off_t offset = some_offset();
    struct iovec parts[] = { { buffer, size / 2 }, { buffer + size / 2, size - size / 2 } };
    long got;

    if (one_in(4))
        got = CALL(pread(fd, buffer, size, offset), "pread %d %zu %ld", fd, size, offset);
    else if (size && one_in(5))
        got = CALL(readv(fd, parts, 2), "readv %d %zu", fd, size);
    else
        got = CALL(read(fd, buffer, size), "read %d %zu", fd, size);
    if (got > 0)
        note("  sum %x", checksum(0, buffer, got));
}

static void write_some(void)
{
    int fd = some_descriptor();
    size_t size = some_size();
    off_t offset = some_offset();
    char *bytes = (char *)some_bytes();

    if (size > LARGEST_PIPE_WRITE && descriptor_type(fd) == S_IFIFO)
        size = LARGEST_PIPE_WRITE;

    struct iovec parts[] = { { bytes, size / 2 }, { bytes + 9, size - size / 2 } };
    if (one_in(4))
        CALL(pwrite(fd, bytes, size, offset), "pwrite %d %zu %ld", fd, size, offset);
    else if (one_in(5))
        CALL(writev(fd, parts, 2), "writev %d %zu", fd, size);
    else
        CALL(write(fd, bytes, size), "write %d %zu", fd, size);
}

static void write_often(void)
{
    int fd = some_descriptor();
    long total = 0;

    for (int i = 0; i < 40; i++)
        total += write(fd, some_bytes(), 3) == 3;
    note("%ld of 40 writes to %d", total, fd);
}

/* A folder's offsets are the filesystem's own. */
static void seek(void)
{
    int fd = some_descriptor(), whence = ONE_OF(SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_CUR, SEEK_END, 9);
    off_t offset = one_in(2) ? 0 : some_offset();

    if (descriptor_type(fd) != S_IFDIR)
        CALL(lseek(fd, offset, whence), "lseek %d %ld %d", fd, offset, whence);
}

static void stat_descriptor(void)
{
    int fd = some_descriptor();
    struct stat status;

    if (CALL(one_in(2) ? fstat(fd, &status) : fstatat(fd, "", &status, AT_EMPTY_PATH), "fstat %d", fd) == 0)
        note_status(&status);
}

static void change_file(void)
{
    int fd = some_descriptor();
    mode_t type = descriptor_type(fd), mode = ONE_OF(0755, 0755, 0700, 0500);
    struct timespec time = { .tv_sec = below(OLD_TIMES) };
    off_t size = some_offset();

    if (type != S_IFREG && type != S_IFDIR)
        return;
    if (one_in(3))
        CALL(syscall(SYS_fchmod, fd, mode), "fchmod %d %o", fd, mode);
    else if (one_in(2))
        CALL(futimens(fd, (struct timespec[]){ time, time }), "futimens %d %ld", fd, time.tv_sec);
    else
        CALL(ftruncate(fd, size), "ftruncate %d %ld", fd, size);
}

/* Whether a write through a mapping moves the time depends on the filesystem, so the time is set afterwards. */
static void map(void)
{
    int fd = some_descriptor(), sharing = ONE_OF(MAP_PRIVATE, MAP_PRIVATE, MAP_SHARED);
    int protection = ONE_OF(PROT_READ, PROT_READ | PROT_WRITE);
    off_t offset = ONE_OF(0, 0, 0, 4096);
    struct stat status;

    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size <= offset)
        return;

    size_t size = status.st_size - offset;
    char *bytes = mmap(NULL, size, protection, sharing, fd, offset);
    if (CALL(bytes == MAP_FAILED ? -1 : 0, "mmap %d %d %d %ld", fd, protection, sharing, offset))
        return;
    note("  sum %x", checksum(0, bytes, size));
    if (protection & PROT_WRITE)
        bytes[0]++;
    MUST(munmap(bytes, size));
    if (sharing == MAP_SHARED)
        CALL(futimens(fd, (struct timespec[2]){ { 0 } }), "  futimens");
}

static void poll_one(void)
{
    struct pollfd entry = { .fd = some_descriptor(), .events = POLLIN | POLLOUT };

    poll(&entry, 1, 0);
    note("poll %d: %#x", entry.fd, entry.revents);
}

/* What a failed write leaves of a file's time and size depends on the filesystem. */
static void use_bad_pointer(void)
{
    int fd = some_descriptor();

    CALL(read(fd, BAD_POINTER, 5), "read %d to nowhere", fd);
    CALL(syscall(SYS_fstat, fd, BAD_POINTER), "fstat %d to nowhere", fd);
    if (descriptor_type(fd) == S_IFCHR)
        CALL(write(fd, BAD_POINTER, 5), "write %d from nowhere", fd);
}

const struct step descriptor_steps[] = {
    { open_name, 22 },
    { open_null, 1 },
    { open_pipe, 1 },
    { close_one, 6 },
    { close_several, 1 },
    { duplicate, 7 },
    { control, 7 },
    { control_device, 3 },
    { advise, 1 },
    { read_some, 18 },
    { write_some, 15 },
    { write_often, 2 },
    { seek, 9 },
    { stat_descriptor, 8 },
    { change_file, 5 },
    { map, 4 },
    { poll_one, 2 },
    { use_bad_pointer, 2 },
    { 0 },
};
