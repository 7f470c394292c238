/* Which of the resident's answers each call gets. The syscall table says which calls come here at all. */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "platform/stub/resident.h"

#define ROBUST_LIST_HEAD_BYTES 24
/* Some tens of microseconds. */
#define SPINS_FOR_AN_ANSWER 2000

static int64_t answer_id(struct visit *visit, const uint32_t *id)
{
    if (!visit_begin(visit))
        return UNANSWERED;
    uint32_t value = *id;
    return visit_holds(visit) ? value : UNANSWERED;
}

static int64_t answer_about_process(struct visit *visit, long number, const uint64_t *args)
{
    const struct desk_ids *ids = &the_mirror()->ids;

    switch (number) {
    case SYS_getpid:
        return answer_id(visit, &ids->pid);
    case SYS_getppid:
        return answer_id(visit, &ids->parent);
    case SYS_gettid:
        return answer_id(visit, &visit->cell->tid);
    case SYS_getuid:
        return answer_id(visit, &ids->uid);
    case SYS_geteuid:
        return answer_id(visit, &ids->euid);
    case SYS_getgid:
        return answer_id(visit, &ids->gid);
    case SYS_getegid:
        return answer_id(visit, &ids->egid);
    case SYS_rt_sigprocmask:
        return args[3] == sizeof(uint64_t) ? answer_mask(visit, (int)args[0], (void *)args[1], (void *)args[2])
                                           : UNANSWERED;
    case SYS_rt_sigaction:
        return args[3] == sizeof(uint64_t) ? answer_action(visit, (int)args[0], (void *)args[1], (void *)args[2])
                                           : UNANSWERED;
    case SYS_getrlimit:
        return answer_limit(visit, (uint32_t)args[0], (void *)args[1]);
    case SYS_prlimit64:
        return !(int)args[0] && !args[2] ? answer_limit(visit, (uint32_t)args[1], (void *)args[3]) : UNANSWERED;
    case SYS_getrandom:
        return answer_random(visit, (void *)args[0], args[1], (uint32_t)args[2]);
    case SYS_set_robust_list:
        return args[1] == ROBUST_LIST_HEAD_BYTES ? answer_by_log(visit, LOG_ROBUST_LIST, args[0], 0) : UNANSWERED;
    case SYS_set_tid_address:
        return answer_by_log(visit, LOG_TID_ADDRESS, args[0], visit->cell->tid);
    case SYS_rseq:
        return answer_by_log(visit, LOG_REFUSED, number, -ENOSYS);
    default:
        return UNANSWERED;
    }
}

static int64_t answer_about_name(struct visit *visit, long number, const uint64_t *args)
{
    const char *first = (const char *)args[0], *second = (const char *)args[1];
    int dirfd = (int)args[0];

    switch (number) {
    case SYS_open:
        return answer_open(visit, AT_FDCWD, first, (int)args[1]);
    case SYS_openat:
        return answer_open(visit, dirfd, second, (int)args[2]);
    case SYS_stat:
    case SYS_lstat:
        return answer_stat(visit, AT_FDCWD, first, (void *)args[1], number == SYS_stat ? 0 : AT_SYMLINK_NOFOLLOW,
                           false);
    case SYS_fstat:
        return dirfd >= 0 ? answer_stat(visit, dirfd, "", (void *)args[1], AT_EMPTY_PATH, false) : UNANSWERED;
    case SYS_newfstatat:
        return answer_stat(visit, dirfd, second, (void *)args[2], (int)args[3], false);
    case SYS_statx:
        return args[3] & STATX__RESERVED ? UNANSWERED
                                         : answer_stat(visit, dirfd, second, (void *)args[4], (int)args[2], true);
    case SYS_access:
        return answer_access(visit, AT_FDCWD, first, (int)args[1], 0);
    case SYS_faccessat:
    case SYS_faccessat2:
        return answer_access(visit, dirfd, second, (int)args[2], number == SYS_faccessat ? 0 : (int)args[3]);
    case SYS_readlink:
        return answer_readlink(visit, AT_FDCWD, first, (char *)args[1], (int)args[2]);
    case SYS_readlinkat:
        return answer_readlink(visit, dirfd, second, (char *)args[2], (int)args[3]);
    case SYS_getcwd:
        return answer_getcwd(visit, (char *)args[0], args[1]);
    default:
        return answer_about_process(visit, number, args);
    }
}

static int64_t answer_vector(struct visit *visit, long number, const uint64_t *args)
{
    struct pieces pieces;

    if (!pieces_load(&pieces, (void *)args[1], args[2]))
        return UNANSWERED;
    return number == SYS_readv ? answer_read(visit, (int)args[0], &pieces, -1)
                               : answer_write(visit, (int)args[0], &pieces, -1);
}

static int64_t answer(struct visit *visit, long number, const uint64_t *args)
{
    int fd = (int)args[0], second = (int)args[1];

    switch (number) {
    case SYS_read:
        return answer_read(visit, fd, ONE_PIECE(args[1], args[2]), -1);
    case SYS_pread64:
        return (int64_t)args[3] < 0 ? UNANSWERED
                                    : answer_read(visit, fd, ONE_PIECE(args[1], args[2]), (int64_t)args[3]);
    case SYS_write:
        return answer_write(visit, fd, ONE_PIECE(args[1], args[2]), -1);
    case SYS_pwrite64:
        return (int64_t)args[3] < 0 ? UNANSWERED
                                    : answer_write(visit, fd, ONE_PIECE(args[1], args[2]), (int64_t)args[3]);
    case SYS_readv:
    case SYS_writev:
        return answer_vector(visit, number, args);
    case SYS_poll:
        return answer_poll(visit, (void *)args[0], (uint32_t)args[1]);
    case SYS_epoll_ctl:
        return second == EPOLL_CTL_ADD ? answer_epoll_add(visit, fd, (int)args[2], (void *)args[3]) : UNANSWERED;
    case SYS_lseek:
        return answer_seek(visit, fd, (int64_t)args[1], (int)args[2]);
    case SYS_getdents64:
        return answer_list(visit, fd, (void *)args[1], (uint32_t)args[2]);
    case SYS_mmap:
        return answer_map(visit, args);
    case SYS_utimensat:
        return !args[1] && !(int)args[3] ? answer_set_times(visit, fd, (void *)args[2]) : UNANSWERED;
    case SYS_close:
        return answer_close(visit, fd);
    case SYS_dup:
        return answer_duplicate(visit, fd, 0, false, false);
    case SYS_dup2:
        return answer_duplicate(visit, fd, second, true, false);
    case SYS_dup3:
        return (int)args[2] & ~O_CLOEXEC ? UNANSWERED : answer_duplicate(visit, fd, second, true, (int)args[2]);
    case SYS_fcntl:
        return answer_fcntl(visit, fd, second, (int)args[2]);
    case SYS_ioctl:
        return answer_ioctl(visit, fd, (uint32_t)args[1]);
    case SYS_fadvise64:
        return answer_fadvise(visit, fd, (int64_t)args[2], (uint32_t)args[3]);
    default:
        return answer_about_name(visit, number, args);
    }
}

/* Returns whether the sentry has put the registers to go on with in the cell. */
static bool post(struct cell *cell)
{
    uint32_t listener = cell->listener, state = POST_MADE;

    if (!listener)
        return false;
    if (listener == current_processor() + 1) {
        cell->post = POST_TOO_NEAR;
        return false;
    }
    cell->post = POST_MADE;
    for (int spins = 0; spins < SPINS_FOR_AN_ANSWER && (state == POST_TAKEN || (state == POST_MADE && cell->listener));
         spins++) {
        spin_pause();
        state = cell->post;
    }
    return state == POST_ANSWERED || atomic_exchange(&cell->post, POST_NONE) == POST_ANSWERED;
}

bool resident_serve(struct cell *cell)
{
    const struct desk *desk = the_desk();
    uint64_t number = cell->call.number;
    enum call_way way = number < DESK_CALLS ? desk->ways[number] : WAY_AT_SITE;
    struct visit visit = { cell };

    if (way != WAY_ANSWER || (number == SYS_mmap && (cell->call.args[3] & MAP_ANONYMOUS)))
        return way == WAY_KNOCK && !post(cell);
    int64_t result = answer(&visit, (long)number, cell->call.args);
    if (result != UNANSWERED) {
        ((volatile struct cell *)cell)->result = result;
        ((volatile struct cell *)cell)->state = CELL_ANSWERED;
    }
    visit_end(&visit);
    return result == UNANSWERED && desk->unanswered == WAY_KNOCK && !post(cell);
}
