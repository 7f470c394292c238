/* The bytes of files, folders and pipes: reading, mapping and writing them. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "platform/stub/resident.h"

#define ADDRESS_LIMIT 0x7ffffffff000UL
#define NS_PER_SECOND 1000000000L

/* One that the sentry would neither refuse nor cut short. */
static bool is_plain_range(uint64_t start, uint64_t size)
{
    return size > 0 && size <= GIB && start <= ADDRESS_LIMIT - size;
}

/* Returns their size in all, or 0 unless they are plain. */
static uint64_t size_of(const struct pieces *pieces)
{
    uint64_t size = 0;

    for (size_t i = 0; i < pieces->count; i++) {
        if (pieces->at[i].iov_len && !is_plain_range((uintptr_t)pieces->at[i].iov_base, pieces->at[i].iov_len))
            return 0;
        size += pieces->at[i].iov_len;
    }
    return size <= GIB ? size : 0;
}

bool pieces_load(struct pieces *pieces, const struct iovec *vector, uint64_t count)
{
    if (count > MOST_PIECES)
        return false;
    pieces->count = count;
    copy_bytes(pieces->at, vector, count * sizeof *vector);
    for (size_t i = 0; i < count; i++) {
        const struct iovec *piece = &pieces->at[i];
        if ((uintptr_t)piece->iov_base > ADDRESS_LIMIT ||
            overlap(piece->iov_base, piece->iov_len, vector, count * sizeof *vector))
            return false;
    }
    return true;
}

/* An open file that has all these flags, and whose entry has all of those. */
static struct desk_file *sight_file(int fd, unsigned file_flags, unsigned entry_flags, struct sighting *sighting)
{
    struct desk_file *file = open_file(fd);

    return file && (file->flags & file_flags) == file_flags && sight_place(file->place, sighting) &&
                   (sighting->facts.flags & entry_flags) == entry_flags
               ? file
               : NULL;
}

static bool has_data(const struct atlas_facts *facts)
{
    return (facts->flags & ATLAS_HAS_DATA) && facts->data_until > the_atlas()->now;
}

/* The host descriptor of its content, or 0. */
static uint64_t lent_descriptor(const struct atlas_facts *facts)
{
    bool is_held = facts->token && the_mirror()->held[facts->slot % LENT_COUNT] == facts->token;

    return is_held ? LENT_MARK | (LENT_FIRST + facts->slot % LENT_COUNT) : 0;
}

static int64_t take_input(struct visit *visit, int fd, const struct pieces *to, uint64_t size)
{
    struct desk_mirror *mirror = the_mirror();

    if (!visit_own(visit) || !open_file(fd) || !(open_file(fd)->flags & FILE_IS_INPUT) ||
        size > mirror->input_end - mirror->input_start ||
        !log_prepare(visit, (struct log_entry){ LOG_TAKE, .fd = (int16_t)fd, .first = (int64_t)size }, NULL))
        return UNANSWERED;
    for (size_t i = 0; i < to->count; i++) {
        copy_bytes(to->at[i].iov_base, the_desk()->input + mirror->input_start, to->at[i].iov_len);
        mirror->input_start += to->at[i].iov_len;
    }
    return log_commit(visit, (int64_t)size);
}

static int64_t copy_content(const struct atlas_facts *facts, void *to, uint64_t size, int64_t offset)
{
    if (!has_data(facts))
        return lent_descriptor(facts) ? host_pread(lent_descriptor(facts), to, size, offset) : -1;
    size = MIN(size, (uint64_t)MAX(facts->data_size - offset, 0));
    copy_bytes(to, (const char *)atlas_at(the_atlas(), facts->data) + offset, size);
    return (int64_t)size;
}

static int64_t scatter_content(const struct atlas_facts *facts, const struct pieces *to, int64_t offset)
{
    int64_t done = 0;

    for (size_t i = 0; i < to->count; i++) {
        int64_t count = copy_content(facts, to->at[i].iov_base, to->at[i].iov_len, offset + done);
        if (count < (int64_t)to->at[i].iov_len)
            return count < 0 ? count : done + count;
        done += count;
    }
    return done;
}

/* The desk is not owned while the bytes move, so that threads can read side by side. */
int64_t answer_read(struct visit *visit, int fd, const struct pieces *to, int64_t offset)
{
    uint64_t size = size_of(to);

    bool advances = offset < 0;
    unsigned needed = FILE_IS_READABLE | (advances ? FILE_IS_PRIVATE : 0);
    struct sighting content;

    if (!size || !visit_begin(visit) || !open_file(fd))
        return UNANSWERED;
    if (open_file(fd)->flags & FILE_IS_INPUT)
        return advances ? take_input(visit, fd, to, size) : UNANSWERED;
    struct desk_file *file = sight_file(fd, needed, ATLAS_OPENABLE, &content);
    if (!file || !S_ISREG(content.facts.attributes.mode))
        return UNANSWERED;
    const struct desk_file before = *file;
    uint32_t lendings = the_mirror()->lendings;
    offset = advances ? before.position : offset;
    int64_t count = is_plain_range(offset, size) ? scatter_content(&content.facts, to, offset) : -1;
    const struct log_entry entry = { LOG_READ, .fd = (int16_t)fd, .first = count, advances ? offset + count : -1 };
    if (count < 0 || !visit_own(visit) || !open_file(fd) || file->place.entry != before.place.entry ||
        file->place.identity != content.facts.identity || (file->flags & needed) != needed ||
        (advances && file->position != offset) || the_mirror()->lendings != lendings || !sighting_holds(&content) ||
        !log_prepare(visit, entry, NULL))
        return UNANSWERED;
    if (advances)
        file->position += count;
    return log_commit(visit, count);
}

int64_t answer_seek(struct visit *visit, int fd, int64_t offset, int whence)
{
    struct sighting content;
    struct desk_file *file =
        visit_own(visit) ? sight_file(fd, FILE_IS_READABLE | FILE_IS_PRIVATE, ATLAS_OPENABLE, &content) : NULL;
    int64_t position;

    if (!file || !S_ISREG(content.facts.attributes.mode) || (unsigned)whence > SEEK_END ||
        (whence == SEEK_END && (content.facts.flags & ATLAS_VOLATILE)))
        return UNANSWERED;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : content.facts.attributes.size;
    if (__builtin_add_overflow(base, offset, &position) || position < 0 ||
        !log_prepare(visit, (struct log_entry){ LOG_SEEK, .fd = (int16_t)fd, .second = position }, NULL))
        return UNANSWERED;
    file->position = position;
    return log_commit(visit, position);
}

/* Whether it is a file or a folder on a disk or in tmpfs, which is always ready. */
static bool never_waits(int fd)
{
    struct sighting content;

    return sight_file(fd, FILE_IS_READABLE, ATLAS_OPENABLE, &content) != NULL;
}

int64_t answer_poll(struct visit *visit, struct pollfd *asked, uint32_t count)
{
    if (count != 1 || !visit_begin(visit) || !the_mirror()->file_limit || asked->events != POLLIN ||
        !never_waits(asked->fd))
        return UNANSWERED;
    asked->revents = POLLIN;
    return visit_holds(visit) ? 1 : UNANSWERED;
}

/* Go offers every file that it opens. */
int64_t answer_epoll_add(struct visit *visit, int epoll, int fd, const void *event)
{
    struct epoll_event copy;

    copy_bytes(&copy, event, sizeof copy);
    return visit_begin(visit) && open_file(epoll) && !(open_file(epoll)->flags & FILE_IS_PLACE) && never_waits(fd) &&
                   visit_holds(visit)
               ? -EPERM
               : UNANSWERED;
}

/* Only a whole listing is given out, since a position within one means nothing in the next. */
int64_t answer_list(struct visit *visit, int fd, void *to, uint32_t size)
{
    struct sighting folder;
    struct desk_file *file =
        visit_own(visit) ? sight_file(fd, FILE_IS_READABLE | FILE_IS_PRIVATE, ATLAS_OPENABLE, &folder) : NULL;
    const struct atlas_facts *facts = &folder.facts;

    if (!file || !S_ISDIR(facts->attributes.mode))
        return UNANSWERED;
    bool is_at_end = file->flags & FILE_IS_LISTED;
    if (!is_at_end && (file->position != 0 || !has_data(facts) || facts->data_size > size))
        return UNANSWERED;
    int64_t count = is_at_end ? 0 : facts->data_size, position = is_at_end ? file->position : facts->listed_count;
    copy_bytes(to, atlas_at(the_atlas(), facts->data), count);
    if (!log_prepare(visit, (struct log_entry){ LOG_LIST, .fd = (int16_t)fd, .first = folder.entry->record }, NULL) ||
        !sighting_holds(&folder))
        return UNANSWERED;
    file->position = position;
    file->flags |= FILE_IS_LISTED;
    return log_commit(visit, count);
}

/* The sentry lends no descriptor anew while the desk is owned. */
int64_t answer_map(struct visit *visit, const uint64_t *args)
{
    const uint64_t options = MAP_FIXED | MAP_DENYWRITE | MAP_NORESERVE | MAP_POPULATE;
    unsigned needed = ATLAS_OPENABLE | ATLAS_MAPPABLE | (args[2] & PROT_EXEC ? ATLAS_EXECUTABLE : 0);
    struct sighting content;

    if ((args[2] & ~(uint64_t)(PROT_READ | PROT_WRITE | PROT_EXEC)) || (args[3] & ~options) != MAP_PRIVATE ||
        !is_plain_range(0, args[1]) || args[5] % PAGE_BYTES != 0 || !visit_own(visit) ||
        !sight_file((int)args[4], FILE_IS_READABLE, needed, &content) || !lent_descriptor(&content.facts))
        return UNANSWERED;
    return host_call_once(
        SYS_mmap, (uint64_t[6]){ args[0], args[1], args[2], args[3], lent_descriptor(&content.facts), args[5] });
}

static struct desk_output *output_of(const struct desk_file *file)
{
    return file && file->output ? &the_mirror()->outputs[(file->output - 1) % DESK_OUTPUTS] : NULL;
}

int64_t answer_write(struct visit *visit, int fd, const struct pieces *from, int64_t offset)
{
    uint64_t size = size_of(from);
    const struct desk_file *file = size && visit_own(visit) ? open_file(fd) : NULL;
    struct desk_output *output = output_of(file);
    struct log_entry entry = { LOG_WRITE, .fd = (int16_t)fd, .first = (int64_t)size, offset };

    if (file && (file->flags & FILE_IS_SINK) && offset < 0)
        return log_prepare(visit, entry, NULL) ? log_commit(visit, (int64_t)size) : UNANSWERED;
    entry.payload_size = (uint32_t)size;
    if (!output || size > output->room || size < output->least ||
        (offset >= 0 && (offset > output->size || offset + (int64_t)size > output->end)) ||
        !log_prepare(visit, entry, from))
        return UNANSWERED;
    output->room -= size;
    if (offset >= 0)
        output->size = MAX(output->size, offset + (int64_t)size);
    return log_commit(visit, (int64_t)size);
}

/* "Now" would be the time at which the sentry gets to it. */
static bool is_fixed_time(struct timespec time)
{
    return time.tv_nsec == UTIME_OMIT || (time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND);
}

int64_t answer_set_times(struct visit *visit, int fd, const void *times)
{
    const struct desk_output *output = times && visit_own(visit) ? output_of(open_file(fd)) : NULL;
    struct timespec copy[2];

    if (!output || !output->takes_times)
        return UNANSWERED;
    copy_bytes(copy, times, sizeof copy);
    const struct log_entry entry = { LOG_TIMES, .fd = (int16_t)fd, .payload_size = sizeof copy };
    bool is_plain = is_fixed_time(copy[0]) && is_fixed_time(copy[1]) && copy[1].tv_nsec != UTIME_OMIT;
    return is_plain && log_prepare(visit, entry, ONE_PIECE(copy, sizeof copy)) ? log_commit(visit, 0) : UNANSWERED;
}
