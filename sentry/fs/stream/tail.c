#include "sentry/fs/stream/tail.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"

struct tail {
    unsigned references;
    dev_t device;
    ino_t inode;
    bool appends;
    int64_t start, end; /* `end` is the file's size as we last left it */
};

int tail_open(int fd, struct tail *sibling, struct tail **result)
{
    bool appends = fcntl(fd, F_GETFL) & O_APPEND;
    struct stat status;

    int outcome = host_fstat(fd, &status);
    if (outcome < 0)
        return outcome;
    if (sibling && sibling->device == status.st_dev && sibling->inode == status.st_ino && sibling->appends == appends) {
        sibling->references++;
        *result = sibling;
        return 0;
    }
    *result = NEW(struct tail);
    if (!*result)
        return -ENOMEM;
    **result = (struct tail){ 1, status.st_dev, status.st_ino, appends, status.st_size, status.st_size };
    return 0;
}

void tail_put(struct tail *tail)
{
    if (tail && --tail->references == 0)
        mem_free(tail);
}

/* A size that is not of our making means that somebody else has written. */
static int catch_up(struct tail *tail, int fd)
{
    struct stat status;

    int result = host_fstat(fd, &status);
    if (result == 0 && (status.st_size != tail->end || tail->appends))
        tail->start = tail->end = status.st_size;
    return result;
}

long tail_write(struct tail *tail, int fd, const void *bytes, size_t size, int64_t offset)
{
    const struct iovec part = { (void *)bytes, size };

    if (tail->appends) /* as the host does, whatever the offset */
        return host_result(pwritev2(fd, &part, 1, offset, 0));
    int result = catch_up(tail, fd);
    if (result < 0)
        return result;
    int64_t position = offset < 0 ? lseek(fd, 0, SEEK_CUR) : offset;
    if (position < tail->start && offset < 0)
        position = lseek(fd, 0, SEEK_END);
    if (position < tail->start)
        return -EPERM;
    long count = host_result(pwritev2(fd, &part, 1, offset, 0));
    if (count > 0)
        tail->end = MAX(tail->end, position + count);
    return count;
}

/* The caller shares the position, and will write there next. So it is checked before it moves. */
int64_t tail_seek(struct tail *tail, int fd, int64_t offset, int whence)
{
    if (tail->appends || (whence == SEEK_CUR && offset == 0))
        return host_result(lseek(fd, offset, whence));
    int result = catch_up(tail, fd);
    if (result < 0)
        return result;
    int64_t base = whence == SEEK_CUR ? lseek(fd, 0, SEEK_CUR) : whence == SEEK_END ? tail->end : 0, target;
    if (__builtin_add_overflow(base, offset, &target) || target < 0)
        return whence > SEEK_END ? -ENXIO : -EINVAL;
    return target < tail->start ? -EPERM : host_result(lseek(fd, target, whence > SEEK_END ? whence : SEEK_SET));
}

int tail_truncate(struct tail *tail, int fd, int64_t size)
{
    int result = catch_up(tail, fd);

    if (result < 0 || size == tail->end)
        return result;
    if (size < tail->start || tail->appends)
        return -EPERM;
    if (ftruncate(fd, size) < 0)
        return -errno;
    tail->end = size;
    return 0;
}

bool tail_is_whole_file(struct tail *tail, int fd)
{
    return !tail->appends && catch_up(tail, fd) == 0 && tail->start == 0;
}
