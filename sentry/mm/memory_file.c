/*
 * A memory file starts on the heap, where reading and writing it cost no host call, and moves to a memfd when it needs
 * what only the host can do: mappings, holes in the middle, seals, or pages that can be swapped.
 *
 * A memfd costs the sentry up to three descriptors, and a guest may leave any number of files behind. So once they take
 * more than their share, idle ones are shelved: copied to the heap, until they are next used.
 */
#include "sentry/mm/memory_file.h"

#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/mm/extents.h"
#include "sentry/mm/shadow.h"
#include "sentry/mm/state.h"
#include "sentry/task/account.h"
#include "sentry/task/table.h"

#define HEAP_LIMIT ((int64_t)(128 * KIB))
#define ANY_WRITE_SEAL (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define KNOWN_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | ANY_WRITE_SEAL | F_SEAL_EXEC)
/* Shelving begins at one file for so many descriptors. */
#define DESCRIPTORS_PER_FILE 16
/* Memory files never take the last descriptors, one in so many, which starting a program needs. */
#define RESERVED_SHARE 8
/* More than one, so that files that are still mapped do not make the others pile up. */
#define SHELVINGS_PER_MOVE 4

static bool is_on_host(const struct memory_file *file)
{
    return file->memfd >= 0;
}

void memory_file_init(struct memory_file *file, struct kernel *kernel)
{
    *file = (struct memory_file){ .kernel = kernel, .seals = F_SEAL_SEAL, .memfd = -1, .read_only_memfd = -1 };
}

static void free_heap(struct memory_file *file)
{
    mem_free(TAKE(file->bytes));
    file->stored = file->capacity = 0;
}

static void leave_host(struct memory_file *file)
{
    if (is_on_host(file))
        file->kernel->mm->host_file_count--;
    close_variable(&file->memfd);
    close_variable(&file->read_only_memfd);
    shadow_abandon(file->kernel, TAKE(file->shadow), file->writer);
    account_put(TAKE(file->writer));
    list_remove(&file->link);
    list_remove(&file->idle_link);
}

void memory_file_destroy(struct memory_file *file)
{
    if (file->size > 0)
        memory_files_set_full(file->kernel, false);
    free_heap(file);
    mem_free(TAKE(file->shelved));
    leave_host(file);
}

void memory_file_set_idle(struct memory_file *file, bool is_idle)
{
    file->is_idle = is_idle;
    list_remove(&file->idle_link);
    if (is_idle && is_on_host(file))
        list_append(&file->kernel->mm->idle_files, &file->idle_link);
}

/* A mapping holds its open description, and so the shared lock that each read-only one takes. */
static bool has_read_only_mappings(struct memory_file *file)
{
    close_variable(&file->read_only_memfd);
    bool is_locked = flock(file->memfd, LOCK_EX | LOCK_NB) < 0;
    flock(file->memfd, LOCK_SH | LOCK_NB);
    return is_locked;
}

/* The seal is the host's only way to tell of writable mappings. It cannot be undone, so nothing after it may fail. */
static void try_to_shelve(struct memory_file *file)
{
    if (has_read_only_mappings(file))
        return;
    AUTO_FREE struct extents *extents = extents_new(memory_file_allocated_bytes(file));
    if (!extents || fcntl(file->memfd, F_ADD_SEALS, F_SEAL_WRITE) < 0 || !extents_load(&extents, file->memfd))
        return;
    file->shelved = TAKE(extents);
    leave_host(file);
}

static void shelve_oldest(struct mm_state *state, size_t attempts)
{
    struct memory_file *file;

    while (attempts-- > 0 && (file = list_first(&state->idle_files, struct memory_file, idle_link))) {
        memory_file_set_idle(file, true);
        try_to_shelve(file);
    }
}

/* The host gives the lowest free number, so a high one means that few are left. */
static int new_memfd_below(uint64_t ceiling)
{
    AUTO_CLOSE int memfd = host_memfd("file");
    return memfd >= 0 && (uint64_t)memfd < ceiling ? take_fd(&memfd) : -ENOSPC;
}

static int new_memfd(struct kernel *kernel)
{
    struct mm_state *state = kernel->mm;
    uint64_t limit = kernel->descriptor_limit, ceiling = limit - limit / RESERVED_SHARE;

    if (state->host_file_count >= limit / DESCRIPTORS_PER_FILE)
        shelve_oldest(state, SHELVINGS_PER_MOVE);
    int memfd = new_memfd_below(ceiling);
    if (memfd >= 0)
        return memfd;
    shelve_oldest(state, state->host_file_count);
    shadows_measure(kernel);
    return new_memfd_below(ceiling);
}

static int move_to_host(struct memory_file *file)
{
    if (is_on_host(file))
        return 0;
    AUTO_CLOSE int memfd = new_memfd(file->kernel);
    if (memfd < 0 || (file->shelved && !extents_store(file->shelved, memfd)))
        return -ENOSPC;
    if (file->stored > 0 && pwrite(memfd, file->bytes, file->stored, 0) != (ssize_t)file->stored)
        return -ENOSPC;
    if (file->size > file->stored && ftruncate(memfd, file->size) < 0)
        return -errno;
    free_heap(file);
    mem_free(TAKE(file->shelved));
    file->memfd = take_fd(&memfd);
    list_append(&file->kernel->mm->host_files, &file->link);
    file->kernel->mm->host_file_count++;
    memory_file_set_idle(file, file->is_idle);
    return 0;
}

static int unshelve(struct memory_file *file)
{
    return file->shelved && move_to_host(file) < 0 ? -ENOMEM : 0;
}

/* What the file gains from now on is charged to the command that the sentry works for. */
static void note_writer(struct memory_file *file)
{
    struct account *acting = file->kernel->tasks->acting;

    if (!acting || acting == file->writer || !is_on_host(file))
        return;
    account_put(file->writer);
    file->writer = account_get(acting);
    file->held_before = memory_file_allocated_bytes(file);
}

static char *bounce_buffer(struct memory_file *file)
{
    struct mm_state *state = file->kernel->mm;
    if (!state->bounce)
        state->bounce = mem_alloc_raw(MM_BOUNCE_BYTES);
    return state->bounce;
}

/* Each of the four movers below moves some of `size` bytes, and returns how many. */

static long read_heap(struct memory_file *file, struct guest_io *to, int64_t offset, size_t size)
{
    if (offset >= file->stored)
        return guest_io_put_zeros(to, size);
    return guest_io_put(to, file->bytes + offset, MIN(size, (size_t)(file->stored - offset)));
}

static long read_host(struct memory_file *file, struct guest_io *to, int64_t offset, size_t size)
{
    char *bounce = bounce_buffer(file);
    if (!bounce)
        return -ENOMEM;
    long count = host_result(pread(file->memfd, bounce, MIN(size, MM_BOUNCE_BYTES), offset));
    return count <= 0 ? count : guest_io_put(to, bounce, count);
}

static long write_heap(struct memory_file *file, struct guest_io *from, int64_t offset, size_t size)
{
    size_t end = offset + size;
    if (end > file->capacity) {
        size_t capacity = MAX(end, MIN(2 * (size_t)file->capacity, (size_t)HEAP_LIMIT));
        char *bytes = mem_resize(file->bytes, capacity);
        if (!bytes)
            return -ENOSPC;
        file->bytes = bytes;
        file->capacity = capacity;
    }
    if (offset > file->stored)
        memset(file->bytes + file->stored, 0, offset - file->stored);
    long count = guest_io_get(from, file->bytes + offset, size);
    if (count > 0)
        file->stored = MAX(file->stored, offset + count);
    return count;
}

static long write_host(struct memory_file *file, struct guest_io *from, int64_t offset, size_t size)
{
    char *bounce = bounce_buffer(file);

    if (!from->task)
        return guest_io_pwrite(from, file->memfd, offset, false, (struct iovec){ 0 });
    if (!bounce)
        return -ENOMEM;
    long taken = guest_io_get(from, bounce, MIN(size, MM_BOUNCE_BYTES));
    if (taken <= 0)
        return taken;
    long written = host_result(pwrite(file->memfd, bounce, taken, offset));
    guest_io_rewind(from, taken - MAX(written, 0));
    return written;
}

typedef long mover(struct memory_file *file, struct guest_io *io, int64_t offset, size_t size);

static long move_all(mover *move, struct memory_file *file, struct guest_io *io, int64_t offset, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long count = move(file, io, offset + done, size - done);
        if (count <= 0)
            return done > 0 ? (long)done : count;
        done += count;
    }
    return done;
}

long memory_file_read(struct memory_file *file, struct guest_io *to, int64_t offset)
{
    if (offset >= file->size)
        return 0;
    if (unshelve(file) < 0)
        return -ENOMEM;
    size_t size = MIN(guest_io_left(to), (size_t)(file->size - offset));
    return move_all(is_on_host(file) ? read_host : read_heap, file, to, offset, size);
}

/* Whether data from `offset` to `end` keeps the file small, and leaves no whole page unwritten before it. */
static bool suits_heap(const struct memory_file *file, int64_t offset, int64_t end)
{
    return !file->shelved && end <= HEAP_LIMIT && ALIGN_DOWN(offset, PAGE_BYTES) <= ALIGN_UP(file->stored, PAGE_BYTES);
}

/* The memory limit is sampled between calls, so no one call may commit more than it could ever allow. */
static bool outruns_limit(const struct memory_file *file, uint64_t size)
{
    uint64_t limit = file->kernel->policy->limits.memory_bytes;
    return limit != 0 && size > limit;
}

long memory_file_write(struct memory_file *file, struct guest_io *from, int64_t offset)
{
    size_t size = guest_io_left(from);
    int64_t end;

    if (size == 0)
        return 0;
    if (__builtin_add_overflow(offset, size, &end))
        return -EFBIG;
    if ((file->seals & ANY_WRITE_SEAL) || ((file->seals & F_SEAL_GROW) && end > file->size))
        return -EPERM;
    if (outruns_limit(file, size) || (file->kernel->mm->is_full && end > file->size))
        return -ENOSPC;
    int error = suits_heap(file, offset, end) ? 0 : move_to_host(file);
    if (error)
        return error;
    note_writer(file);
    long written = move_all(is_on_host(file) ? write_host : write_heap, file, from, offset, size);
    if (written > 0)
        file->size = MAX(file->size, offset + written);
    return written;
}

/* A mapping shows a write at once. Moving to a memfd can fail for want of a descriptor, so the room on the heap ends
 * before that. */
size_t memory_file_sure_room(const struct memory_file *file, int64_t offset)
{
    if (file->kernel->mm->is_full || file->shelved || file->shadow || offset > file->size)
        return 0;
    return is_on_host(file) ? GIB : file->stored == file->size ? (size_t)(HEAP_LIMIT - offset) : 0;
}

int memory_file_write_promised(struct memory_file *file, const void *bytes, size_t size, int64_t offset)
{
    struct mm_state *state = file->kernel->mm;
    bool is_full = state->is_full;
    struct guest_io from;

    guest_io_init_local(&from, (void *)bytes, size);
    state->is_full = false;
    long written = memory_file_write(file, &from, offset);
    state->is_full = is_full;
    return written == (long)size ? 0 : -ENOMEM;
}

int memory_file_truncate(struct memory_file *file, int64_t size)
{
    if ((size < file->size && (file->seals & F_SEAL_SHRINK)) || (size > file->size && (file->seals & F_SEAL_GROW)))
        return -EPERM;
    if (size == 0)
        mem_free(TAKE(file->shelved));
    if (unshelve(file) < 0)
        return -ENOSPC;
    if (is_on_host(file) && ftruncate(file->memfd, size) < 0)
        return -errno;
    if (size == 0)
        free_heap(file);
    if (size < file->size)
        memory_files_set_full(file->kernel, false);
    file->held_before = MIN(file->held_before, (uint64_t)size);
    file->stored = MIN(file->stored, size);
    file->size = size;
    return 0;
}

int memory_file_allocate(struct memory_file *file, int mode, int64_t offset, int64_t length)
{
    bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    int64_t end;

    if (mode != 0 && mode != FALLOC_FL_KEEP_SIZE && !punches)
        return -EOPNOTSUPP;
    if (__builtin_add_overflow(offset, length, &end))
        return -EFBIG;
    if (!punches && (outruns_limit(file, length) || file->kernel->mm->is_full))
        return -ENOSPC;
    int error = move_to_host(file);
    if (error)
        return error;
    note_writer(file);
    if (fallocate(file->memfd, mode, offset, length) < 0)
        return -errno;
    if (mode == 0)
        file->size = MAX(file->size, end);
    return 0;
}

int64_t memory_file_seek(struct memory_file *file, int64_t offset, int whence)
{
    if (offset < 0 || offset >= file->size)
        return -ENXIO;
    if (unshelve(file) < 0)
        return -ENOMEM;
    if (is_on_host(file))
        return host_result(lseek(file->memfd, offset, whence));
    int64_t hole = MIN((int64_t)ALIGN_UP(file->stored, PAGE_BYTES), file->size);
    if (whence == SEEK_HOLE)
        return MAX(offset, hole);
    return offset < hole ? offset : -ENXIO;
}

int memory_file_add_seals(struct memory_file *file, unsigned seals)
{
    if (seals & ~KNOWN_SEALS)
        return -EINVAL;
    if (file->seals & F_SEAL_SEAL)
        return -EPERM;
    int error = move_to_host(file);
    if (error)
        return error;
    /* Only the host knows of writable mappings, and only it can refuse later ones. */
    if (fcntl(file->memfd, F_ADD_SEALS, seals & ~F_SEAL_EXEC) < 0)
        return -errno;
    file->seals |= seals;
    return 0;
}

static int open_read_only(struct memory_file *file)
{
    AUTO_CLOSE int twin = host_reopen_read_only(file->kernel, file->memfd);

    if (twin < 0 || flock(twin, LOCK_SH | LOCK_NB) < 0)
        return -ENOMEM;
    file->read_only_memfd = take_fd(&twin);
    return file->read_only_memfd;
}

int memory_file_map_source(struct memory_file *file, bool writable)
{
    if (move_to_host(file) < 0 || (!file->shadow && shadow_new(file->kernel, file->memfd, &file->shadow) < 0))
        return -ENOMEM;
    if (!writable)
        return file->read_only_memfd >= 0 ? file->read_only_memfd : open_read_only(file);
    note_writer(file);
    return file->memfd;
}

uint64_t memory_file_allocated_bytes(const struct memory_file *file)
{
    struct stat status;

    if (file->shelved)
        return extents_bytes(file->shelved);
    if (!is_on_host(file))
        return ALIGN_UP(file->stored, PAGE_BYTES);
    return host_fstat(file->memfd, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}

uint64_t memory_files_measure(struct kernel *kernel)
{
    uint64_t total = shadows_measure(kernel);

    list_for_each(file, &kernel->mm->host_files, struct memory_file, link) {
        uint64_t bytes = memory_file_allocated_bytes(file);

        total += bytes;
        if (file->writer)
            file->writer->memory.files += bytes - MIN(file->held_before, bytes);
    }
    return total;
}

void memory_files_set_full(struct kernel *kernel, bool is_full)
{
    kernel->mm->is_full = is_full;
}
