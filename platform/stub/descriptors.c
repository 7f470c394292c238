/* Opening, closing and duplicating descriptors in the mirror, and what can be asked of any. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "platform/stub/resident.h"

#define OPEN_LARGE_FILE 0100000
#define KEPT_OPEN_FLAGS (O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW | OPEN_LARGE_FILE)

static bool is_mirrored(int fd)
{
    return fd >= 0 && fd < DESK_FILES;
}

struct desk_file *open_file(int fd)
{
    return is_mirrored(fd) && (the_mirror()->open_files >> fd & 1) ? &the_mirror()->files[fd] : NULL;
}

/* -1 if there is none that the mirror covers and the limit allows. */
static int lowest_free(int from)
{
    uint64_t free = is_mirrored(from) ? ~the_mirror()->open_files & (UINT64_MAX << from) : 0;

    return free && (uint32_t)__builtin_ctzl(free) < the_mirror()->file_limit ? __builtin_ctzl(free) : -1;
}

static int64_t install(struct visit *visit, int fd, struct desk_file file)
{
    the_mirror()->files[fd] = file;
    the_mirror()->open_files |= 1UL << fd;
    return log_commit(visit, fd);
}

int64_t answer_open(struct visit *visit, int dirfd, const char *path, int flags)
{
    struct sighting found;

    if ((flags & ~(KEPT_OPEN_FLAGS | O_CLOEXEC | O_NOCTTY)) || !visit_own(visit))
        return UNANSWERED;
    int fd = lowest_free(0);
    int64_t status = fd < 0 ? UNANSWERED : look_up(dirfd, path, !(flags & O_NOFOLLOW), &found);
    if (status != 0)
        return visit_holds(visit) ? status : UNANSWERED;
    if (!(found.facts.flags & ATLAS_OPENABLE) || ((flags & O_DIRECTORY) && !S_ISDIR(found.facts.attributes.mode)) ||
        !log_prepare(visit, (struct log_entry){ LOG_OPEN, .fd = (int16_t)fd, .first = found.entry->record, flags },
                     NULL) ||
        !sighting_holds(&found))
        return UNANSWERED;
    const struct desk_file file = {
        .place = { (uint32_t)((const char *)found.entry - (const char *)the_atlas()), found.facts.identity },
        .status = (flags & KEPT_OPEN_FLAGS) | OPEN_LARGE_FILE,
        .flags = FILE_CLOSES_QUIETLY | FILE_IS_PRIVATE | FILE_IS_READABLE | FILE_IS_NO_TERMINAL |
                 (flags & O_CLOEXEC ? FILE_CLOSES_ON_EXEC : 0),
    };
    return install(visit, fd, file);
}

static int64_t refuse_closed(const struct visit *visit, int fd)
{
    return fd < DESK_FILES && visit_holds(visit) ? -EBADF : UNANSWERED;
}

int64_t answer_close(struct visit *visit, int fd)
{
    if (!visit_own(visit))
        return UNANSWERED;
    const struct desk_file *file = open_file(fd);
    if (!file)
        return refuse_closed(visit, fd);
    if (!(file->flags & FILE_CLOSES_QUIETLY) ||
        !log_prepare(visit, (struct log_entry){ LOG_CLOSE, .fd = (int16_t)fd }, NULL))
        return UNANSWERED;
    the_mirror()->open_files &= ~(1UL << fd);
    return log_commit(visit, 0);
}

int64_t answer_duplicate(struct visit *visit, int fd, int target, bool is_exact, bool closes_on_exec)
{
    struct desk_file *file = visit_own(visit) ? open_file(fd) : NULL;

    if (!is_exact)
        target = lowest_free(target);
    const struct desk_file *replaced = open_file(target);
    if (!file || target == fd || (uint32_t)target >= the_mirror()->file_limit ||
        (replaced && !(replaced->flags & FILE_CLOSES_QUIETLY)) ||
        !log_prepare(visit, (struct log_entry){ LOG_DUPLICATE, .fd = (int16_t)fd, .first = target, closes_on_exec },
                     NULL))
        return UNANSWERED;
    /* The original keeps the position. A use of the copy's goes to the sentry, which then takes that back too. */
    struct desk_file copy = *file;
    copy.flags &= ~(FILE_IS_PRIVATE | FILE_CLOSES_ON_EXEC);
    copy.flags |= closes_on_exec ? FILE_CLOSES_ON_EXEC : 0;
    return install(visit, target, copy);
}

static int64_t set_close_on_exec(struct visit *visit, int fd, bool closes)
{
    struct desk_file *file = open_file(fd);

    if (!log_prepare(visit, (struct log_entry){ LOG_CLOSE_ON_EXEC, .fd = (int16_t)fd, .first = closes }, NULL))
        return UNANSWERED;
    file->flags = (file->flags & ~FILE_CLOSES_ON_EXEC) | (closes ? FILE_CLOSES_ON_EXEC : 0);
    return log_commit(visit, 0);
}

int64_t answer_fcntl(struct visit *visit, int fd, int command, int argument)
{
    if (!visit_own(visit))
        return UNANSWERED;
    const struct desk_file *file = open_file(fd);
    int64_t result = UNANSWERED;
    if (!file)
        return refuse_closed(visit, fd);
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return answer_duplicate(visit, fd, argument, false, command == F_DUPFD_CLOEXEC);
    if (command == F_SETFD)
        return set_close_on_exec(visit, fd, argument & FD_CLOEXEC);
    if (command == F_GETFD)
        result = file->flags & FILE_CLOSES_ON_EXEC ? FD_CLOEXEC : 0;
    if (command == F_GETFL && (file->flags & FILE_IS_PRIVATE))
        result = file->status;
    return visit_holds(visit) ? result : UNANSWERED;
}

/* NULL also for one that was opened with O_PATH. */
static const struct desk_file *usable_file(int fd)
{
    const struct desk_file *file = open_file(fd);

    return file && !(file->flags & FILE_IS_PLACE) ? file : NULL;
}

int64_t answer_ioctl(struct visit *visit, int fd, uint32_t request)
{
    const struct desk_file *file = visit_own(visit) ? usable_file(fd) : NULL;
    bool is_for_terminals = request == TCGETS || request == TIOCGWINSZ || request == TIOCGPGRP;

    if (file && (request == FIOCLEX || request == FIONCLEX))
        return set_close_on_exec(visit, fd, request == FIOCLEX);
    return file && is_for_terminals && (file->flags & FILE_IS_NO_TERMINAL) && visit_holds(visit) ? -ENOTTY : UNANSWERED;
}

int64_t answer_fadvise(struct visit *visit, int fd, int64_t length, uint32_t advice)
{
    const struct desk_file *file = visit_begin(visit) ? usable_file(fd) : NULL;

    if (!file || length < 0 || advice > POSIX_FADV_NOREUSE)
        return UNANSWERED;
    int64_t result = file->flags & FILE_IS_PIPE ? -ESPIPE : 0;
    return visit_holds(visit) ? result : UNANSWERED;
}
