/*
 * The resident: our code in a guest, which answers what calls it can from the atlas and the desk.
 *
 * It runs on its cell's stack, and may be abandoned at any instruction: at a fault or an interrupt the sentry puts the
 * thread back at the syscall site. So it can follow the guest's pointers freely, and it writes a call's output first,
 * which is harmless to write twice. Whatever is unusual, or would fail in an unusual way, is left to the sentry.
 */
#pragma once

#include <poll.h>
#include <sys/uio.h>

#include "platform/resident/atlas.h"
#include "platform/resident/desk.h"

#pragma GCC visibility push(hidden)

/* As a result: the call is the sentry's to serve. */
#define UNANSWERED INT64_MIN

extern char stub_end[];

static inline struct desk *the_desk(void)
{
    return (struct desk *)(stub_end + DESK_OFFSET);
}

static inline struct desk_mirror *the_mirror(void)
{
    return &the_desk()->mirror;
}

static inline const struct atlas_header *the_atlas(void)
{
    return (const struct atlas_header *)(stub_end + ATLAS_OFFSET);
}

/* One call on its way through the resident. */
struct visit {
    struct cell *cell;
    uint64_t head; /* as it was when the mirror was first looked at, or as this thread has made it */
    bool owns_desk;
};

/* The memory of one transfer. A C library's streams use two pieces. */
#define MOST_PIECES 2
struct pieces {
    size_t count;
    struct iovec at[MOST_PIECES];
};
#define ONE_PIECE(start, size) (&(const struct pieces){ 1, { { (void *)(start), (size) } } })

/* serve.c. Returns whether the thread is to knock. */
bool resident_serve(struct cell *cell);

/* log.c */

/* Each makes the visit's view of the mirror begin. The second keeps other threads from it until the visit ends. */
bool visit_begin(struct visit *visit);
bool visit_own(struct visit *visit);
/* Whether the mirror is still as the visit first saw it. */
bool visit_holds(const struct visit *visit);
/* Adds an entry behind the log's end, in an owned desk. False if there is no room. */
bool log_prepare(const struct visit *visit, struct log_entry entry, const struct pieces *payload);
/* Makes that entry count, with whatever has been done to the mirror since. Returns `result` or UNANSWERED. */
int64_t log_commit(struct visit *visit, int64_t result);
void visit_end(struct visit *visit);

/* names.c */

/* What an entry said at one moment. */
struct sighting {
    const struct atlas_entry *entry;
    uint32_t sequence;
    struct atlas_facts facts;
};

/* False unless the place is still what it was. */
bool sight_place(struct desk_place place, struct sighting *sighting);
bool sighting_holds(const struct sighting *sighting);
/* Returns 0, -ENOENT or UNANSWERED. */
int64_t look_up(int dirfd, const char *path, bool follows, struct sighting *found);
int64_t answer_stat(struct visit *visit, int dirfd, const char *path, void *result, int flags, bool is_statx);
int64_t answer_access(struct visit *visit, int dirfd, const char *path, int access, int flags);
int64_t answer_readlink(struct visit *visit, int dirfd, const char *path, char *text, int size);
int64_t answer_getcwd(struct visit *visit, char *text, uint64_t size);

/* descriptors.c */

/* NULL if it is closed, or beyond the mirror. */
struct desk_file *open_file(int fd);
int64_t answer_open(struct visit *visit, int dirfd, const char *path, int flags);
int64_t answer_close(struct visit *visit, int fd);
/* Onto `target` if `is_exact`, and else onto the lowest free number from there. */
int64_t answer_duplicate(struct visit *visit, int fd, int target, bool is_exact, bool closes_on_exec);
int64_t answer_fcntl(struct visit *visit, int fd, int command, int argument);
int64_t answer_ioctl(struct visit *visit, int fd, uint32_t request);
int64_t answer_fadvise(struct visit *visit, int fd, int64_t length, uint32_t advice);

/* content.c. An `offset` of -1 is the file's position. */

/* Copies a guest's vector. False if it is unusual. */
bool pieces_load(struct pieces *pieces, const struct iovec *vector, uint64_t count);
int64_t answer_read(struct visit *visit, int fd, const struct pieces *to, int64_t offset);
int64_t answer_poll(struct visit *visit, struct pollfd *asked, uint32_t count);
int64_t answer_epoll_add(struct visit *visit, int epoll, int fd, const void *event);
int64_t answer_seek(struct visit *visit, int fd, int64_t offset, int whence);
int64_t answer_list(struct visit *visit, int fd, void *to, uint32_t size);
int64_t answer_map(struct visit *visit, const uint64_t *args);
int64_t answer_write(struct visit *visit, int fd, const struct pieces *from, int64_t offset);
int64_t answer_set_times(struct visit *visit, int fd, const void *times);

/* process.c */

int64_t answer_mask(struct visit *visit, int how, const uint64_t *set, uint64_t *old);
int64_t answer_action(struct visit *visit, int signal, const struct desk_action *wanted, struct desk_action *old);
int64_t answer_limit(struct visit *visit, uint32_t resource, uint64_t *limit);
int64_t answer_random(struct visit *visit, void *to, uint64_t size, uint32_t flags);
/* For a call that only hands the sentry a value. */
int64_t answer_by_log(struct visit *visit, enum log_kind kind, uint64_t value, int64_t result);

/* stub.S. Its result is the answer to the guest's call, even if the thread is stopped just after it. */
int64_t host_call_once(long number, const uint64_t args[6]);

/* Whether writing the one would change the other, and so the call, should that have to be made again. */
static inline bool overlap(const void *one, size_t one_size, const void *other, size_t other_size)
{
    return (uintptr_t)one < (uintptr_t)other + other_size && (uintptr_t)other < (uintptr_t)one + one_size;
}

#pragma GCC visibility pop

#include "platform/x86_64/stub/machine.h"
