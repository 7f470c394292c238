/* The list of a store's events. Each layer has its own, and `history` has a count and then a copy of them all. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "store/store.h"

#define HISTORY_NAME "history"
#define WORDS_MAX (64 * KIB)

static uint32_t checksum_of(const struct held_event *event)
{
    return (uint32_t)hash_bytes(event, offsetof(struct held_event, checksum), 0);
}

static int open_history(const struct held_store *store, int flags)
{
    return (int)host_result(openat(store->folder, HISTORY_NAME, flags | O_NOFOLLOW | O_CLOEXEC, 0600));
}

/* Where a filesystem counts a folder's subfolders, that shows a layer that was sealed just before a power failure. */
static bool may_have_layers(const struct stat *layers, size_t count)
{
    return layers->st_nlink < 2 || layers->st_nlink == count + 2;
}

static bool read_copy(struct held_store *store, const struct stat *layers)
{
    AUTO_CLOSE int fd = open_history(store, O_RDONLY);
    struct stat status;
    uint64_t count;

    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &count, sizeof count, 0) != sizeof count || count > UINT32_MAX ||
        sizeof count + count * sizeof *store->events != (uint64_t)status.st_size || !may_have_layers(layers, count) ||
        !(store->events = mem_alloc_array(count + 1, sizeof *store->events)) ||
        pread(fd, store->events, count * sizeof *store->events, sizeof count) != status.st_size - (off_t)sizeof count)
        return false;
    for (size_t index = 0; index < count; index++)
        if (store->events[index].checksum != checksum_of(&store->events[index]) ||
            store->events[index].number != index + 1)
            return false;
    store->count = count;
    return true;
}

static int compare_events(const void *left, const void *right)
{
    const struct held_event *first = left, *second = right;

    return (first->number > second->number) - (first->number < second->number);
}

static int read_own_event(const struct held_store *store, const char *layer, struct held_event *event)
{
    AUTO_FREE char *path = mem_format("%s/event", layer);
    AUTO_CLOSE int fd = path ? (int)host_result(openat(store->layers, path, O_RDONLY | O_CLOEXEC)) : -ENOMEM;

    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR ? -EBADMSG : fd;
    return pread(fd, event, sizeof *event, 0) == sizeof *event && event->checksum == checksum_of(event) ? 0 : -EBADMSG;
}

/* An event that is lost leaves one with no layer in its place, so that the others keep their numbers. */
static int fill_gaps(struct held_store *store)
{
    size_t count = store->count ? store->events[store->count - 1].number : 0;
    struct held_event *events = mem_alloc_array(count + 1, sizeof *events);

    if (!events)
        return -ENOMEM;
    for (size_t index = 0; index < count; index++)
        events[index] = (struct held_event){ .number = (uint32_t)index + 1, .kind = HELD_EVENT_UPKEEP };
    for (size_t index = 0; index < store->count; index++)
        if (store->events[index].number)
            events[store->events[index].number - 1] = store->events[index];
    mem_free(store->events);
    store->events = events;
    store->count = count;
    return 0;
}

/* Readers may do this side by side, since they write the same bytes. */
static void write_copy(const struct held_store *store)
{
    AUTO_CLOSE int fd = open_history(store, O_WRONLY | O_CREAT | O_TRUNC);
    uint64_t count = store->count;

    if (fd >= 0 && host_write_all(fd, &count, sizeof count) == 0)
        host_write_all(fd, store->events, count * sizeof *store->events);
}

static int read_layers(struct held_store *store)
{
    int fd = openat(store->layers, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    bool has_lost_one = false;

    if (!listing) {
        close_variable(&fd);
        return -ENOMEM;
    }
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (!MAKE_ROOM(store->events, store->count))
            return -ENOMEM;
        int result = read_own_event(store, entry->d_name, &store->events[store->count]);
        if (result < 0 && result != -EBADMSG)
            return result;
        has_lost_one |= result < 0;
        store->count += result == 0;
    }
    if (store->count)
        qsort(store->events, store->count, sizeof *store->events, compare_events);
    if (fill_gaps(store) < 0)
        return -ENOMEM;
    if (has_lost_one)
        store->first_damaged = store->count + 1;
    else if (store->count)
        write_copy(store);
    return 0;
}

int history_load(struct held_store *store)
{
    struct stat layers;

    mem_free(TAKE(store->events));
    store->count = store->first_damaged = 0;
    if (fstat(store->layers, &layers) < 0)
        return -errno;
    if (!layers.st_nlink)
        return -ENOENT;
    if (read_copy(store, &layers))
        return 0;
    mem_free(TAKE(store->events));
    return read_layers(store);
}

void history_expect_event(const struct held_store *store, bool is_durable)
{
    AUTO_CLOSE int fd = open_history(store, O_WRONLY | O_CREAT);
    uint64_t count = store->count + 1;

    if (fd < 0 || pwrite(fd, &count, sizeof count, 0) != sizeof count || (is_durable && fdatasync(fd) < 0))
        unlinkat(store->folder, HISTORY_NAME, 0);
}

void history_append(const struct held_store *store, const struct held_event *event)
{
    AUTO_CLOSE int fd = open_history(store, O_WRONLY);

    if (fd >= 0 && pwrite(fd, event, sizeof *event, (off_t)(sizeof(uint64_t) + store->count * sizeof *event)) < 0)
        unlinkat(store->folder, HISTORY_NAME, 0);
}

int history_write_event(int fd, struct held_event *event, const struct buffer *words)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    size_t size = MIN(words->size, WORDS_MAX);
    uint64_t checksum = hash_bytes(buffer_text(words), size, 0);

    event->checksum = checksum_of(event);
    buffer_append(&bytes, event, sizeof *event);
    buffer_append(&bytes, &checksum, sizeof checksum);
    buffer_append(&bytes, buffer_text(words), size);
    return bytes.failed ? -ENOMEM : host_write_all(fd, bytes.data, bytes.size);
}

int held_read_command(const struct held_store *store, const struct held_event *event, struct buffer *words)
{
    AUTO_CLOSE int fd = held_open_in_layer(store, event->layer, "event");
    uint64_t checksum;

    if (fd < 0 || lseek(fd, sizeof *event, SEEK_SET) < 0 || read(fd, &checksum, sizeof checksum) != sizeof checksum)
        return -EBADMSG;
    buffer_truncate(words, 0);
    int result = buffer_read(words, fd, WORDS_MAX);
    return result == 0 && hash_bytes(buffer_text(words), words->size, 0) != checksum ? -EBADMSG : result;
}
