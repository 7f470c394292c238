#include "store/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "store/journal.h"

#define RUN_PREFIX "open-"
#define ABOUT_NAME "about"
#define ABOUT_MAX (64 * KIB)
#define SPARE_NAME "spare"
/* Enough to seal a layer of some hundred entries, and to land a small file. */
#define SPARE_BYTES (128 * KIB)
/* The numbers of content that is not a guest's, above those of a run's nodes. */
#define FIRST_OWN_NUMBER (UINT64_C(1) << 63)
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct held_name held_run_name(uint32_t run)
{
    struct held_name name;

    snprintf(name.text, sizeof name.text, RUN_PREFIX "%" PRIu32, run);
    return name;
}

static DIR *list_folder(int parent, const char *name)
{
    int fd = openat(parent, name, FOLDER_FLAGS);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        close_variable(&fd);
    return listing;
}

// NOLINTNEXTLINE(misc-no-recursion): a run's folder is two deep
void held_remove_folder(int parent, const char *name)
{
    AUTO_LISTING DIR *listing = list_folder(parent, name);

    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (unlinkat(dirfd(listing), entry->d_name, 0) < 0)
            held_remove_folder(dirfd(listing), entry->d_name);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static int create_in(int folder, const char *name)
{
    return (int)host_result(openat(folder, name, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
}

static int write_about(const struct held_run *run)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO_CLOSE int fd = create_in(run->folder, ABOUT_NAME);

    buffer_append(&bytes, &run->about, sizeof run->about);
    buffer_append(&bytes, &run->about, sizeof run->about);
    buffer_append(&bytes, buffer_text(&run->words), MIN(run->words.size, ABOUT_MAX));
    return fd < 0 ? fd : bytes.failed ? -ENOMEM : host_write_all(fd, bytes.data, bytes.size);
}

/* If it is damaged, the run is taken to be one that needs most care. */
static int read_about(struct held_run *run)
{
    AUTO_CLOSE int fd = openat(run->folder, ABOUT_NAME, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct held_about copies[2];

    run->about = (struct held_about){ HELD_RUN_KEEPS | HELD_RUN_SHOWS };
    if (fd < 0 || read(fd, copies, sizeof copies) != sizeof copies)
        return 0;
    if (memcmp(&copies[0], &copies[1], sizeof *copies) == 0)
        run->about = copies[0];
    return buffer_read(&run->words, fd, ABOUT_MAX);
}

int held_run_begin(struct held_run *run, struct held_store *store, struct held_about about, const struct buffer *words)
{
    uint32_t number = 0;

    *run = (struct held_run){ .store = store, .folder = -1, .about = about };
    for (size_t index = 0; index < store->count; index++)
        number = MAX(number, held_layer_run(store->events[index].layer));
    for (number++; store->first_damaged && number < UINT32_MAX; number++)
        if (faccessat(store->layers, held_layer_name(held_layer_id(number, 1)).text, F_OK, 0) < 0)
            break;
    for (; mkdirat(store->folder, held_run_name(number).text, 0700) < 0; number++)
        if (errno != EEXIST)
            return -errno;
    run->layer = held_layer_id(number, 1);
    if ((run->folder = openat(store->folder, held_run_name(number).text, FOLDER_FLAGS)) < 0 ||
        flock(run->folder, LOCK_EX) < 0)
        return -errno;
    if (!words)
        return 0;
    buffer_append(&run->words, words->data, words->size);
    return run->words.failed ? -ENOMEM : write_about(run);
}

void held_run_set_command(struct held_run *run, const struct buffer *words)
{
    AUTO_CLOSE int fd = openat(run->folder, ABOUT_NAME, O_WRONLY | O_CLOEXEC);
    size_t name_size = strlen(buffer_text(&run->words)) + 1, old_size = run->words.size;
    const off_t start = 2 * sizeof run->about;

    buffer_truncate(&run->words, MIN(name_size, old_size));
    buffer_append(&run->words, buffer_text(words), MIN(words->size, ABOUT_MAX));
    if (fd >= 0 && pwrite(fd, run->words.data, run->words.size, start) >= 0 && run->words.size < old_size &&
        ftruncate(fd, start + (off_t)run->words.size) < 0)
        buffer_truncate(&run->words, name_size);
}

void held_run_close(struct held_run *run)
{
    close_variable(&run->folder);
    buffer_free(&run->words);
}

void held_run_end(struct held_run *run)
{
    if (run->folder >= 0) {
        /* The journal must not outlast `about`, nor the content that it names. */
        unlinkat(run->folder, held_blob_name(run->layer, JOURNAL_NUMBER).text, 0);
        unlinkat(run->folder, ABOUT_NAME, 0);
        if (unlinkat(run->store->folder, held_run_name(held_layer_run(run->layer)).text, AT_REMOVEDIR) < 0)
            held_remove_folder(run->store->folder, held_run_name(held_layer_run(run->layer)).text);
    }
    held_run_close(run);
}

/* The open layer is the first that has a journal. One after it has only files that were being carried. */
static uint64_t find_open_layer(int folder, uint32_t number)
{
    AUTO_LISTING DIR *listing = list_folder(folder, ".");
    uint64_t found = held_layer_id(number, UINT32_MAX);

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        const char *dot = strchr(entry->d_name, '.');
        uint64_t layer = dot ? held_layer_id(number, (uint32_t)strtoul(dot + 1, NULL, 10)) : found;

        if (layer < found && faccessat(folder, held_blob_name(layer, JOURNAL_NUMBER).text, F_OK, 0) == 0)
            found = layer;
    }
    return found;
}

static int visit_run(struct held_store *store, uint32_t number, held_run_visitor *visit, void *context)
{
    CLEANUP(held_run_close)
    struct held_run run = { store, openat(store->folder, held_run_name(number).text, FOLDER_FLAGS) };

    if (run.folder < 0)
        return errno == ENOENT ? 0 : -errno;
    run.is_alive = flock(run.folder, LOCK_SH | LOCK_NB) < 0;
    run.layer = find_open_layer(run.folder, number);
    return read_about(&run) ?: visit(context, &run);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const uint32_t *)left > *(const uint32_t *)right) - (*(const uint32_t *)left < *(const uint32_t *)right);
}

int held_for_each_run(struct held_store *store, held_run_visitor *visit, void *context)
{
    AUTO_LISTING DIR *listing = store->layers < 0 ? NULL : list_folder(store->folder, ".");
    AUTO_FREE uint32_t *numbers = NULL;
    size_t count = 0;
    int result = listing || store->layers < 0 ? 0 : -errno;

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (strncmp(entry->d_name, RUN_PREFIX, strlen(RUN_PREFIX)) != 0)
            continue;
        if (!MAKE_ROOM(numbers, count))
            return -ENOMEM;
        numbers[count++] = (uint32_t)strtoul(entry->d_name + strlen(RUN_PREFIX), NULL, 10);
    }
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
    for (size_t index = 0; result == 0 && index < count; index++)
        result = visit_run(store, numbers[index], visit, context);
    return result;
}

int held_run_open_journal(const struct held_run *run)
{
    const struct held_name name = held_blob_name(run->layer, JOURNAL_NUMBER);

    return run->folder < 0 ? -ENOENT : (int)host_result(openat(run->folder, name.text, O_RDONLY | O_CLOEXEC));
}

void held_run_trim_journal(const struct held_run *run)
{
    AUTO_CLOSE int fd = openat(run->folder, held_blob_name(run->layer, JOURNAL_NUMBER).text, O_WRONLY | O_CLOEXEC);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && ftruncate(fd, status.st_size) < 0)
        return;
}

static int make_layer(const struct held_run *run, uint64_t layer)
{
    return mkdirat(run->folder, held_layer_name(layer).text, 0700) < 0 && errno != EEXIST ? -errno : 0;
}

static int create_blob(struct held_run *run, uint64_t layer, uint64_t number)
{
    int fd = create_in(run->folder, held_blob_name(layer, number).text);

    return fd != -ENOENT ? fd : make_layer(run, layer) ?: create_in(run->folder, held_blob_name(layer, number).text);
}

int held_run_add_bytes(struct held_run *run, const void *bytes, size_t size, struct held_blob *blob)
{
    const struct held_blob made = { run->layer, FIRST_OWN_NUMBER + ++run->last_number, size, blob_hash(bytes, size) };
    AUTO_CLOSE int fd = create_blob(run, made.layer, made.number);
    int result = fd < 0 ? fd : host_write_all(fd, bytes, size);

    if (result == 0)
        *blob = made;
    else
        held_run_remove(run, &made);
    return result;
}

int held_run_add_file(struct held_run *run, int fd, struct held_blob *blob)
{
    struct held_blob made = { run->layer, FIRST_OWN_NUMBER + ++run->last_number };
    AUTO_CLOSE int copy = create_blob(run, made.layer, made.number);
    struct stat status;
    int result = copy < 0 ? copy : blob_copy(fd, copy);

    if (result == 0 && (result = host_fstat(copy, &status)) == 0)
        result = blob_hash_file(copy, made.size = (uint64_t)status.st_size, &made.hash);
    if (result == 0)
        *blob = made;
    else
        held_run_remove(run, &made);
    return result;
}

/* It is named by its hash, since a lasting sandbox makes the same view again and again. */
int held_run_lend_bytes(struct held_run *run, const void *bytes, size_t size, struct held_blob *blob)
{
    uint64_t hash = blob_hash(bytes, size);

    *blob = (struct held_blob){ held_layer_id(held_layer_run(run->layer), 0), hash | FIRST_OWN_NUMBER, size, hash };
    AUTO_CLOSE int fd = openat(run->folder, held_blob_name(blob->layer, blob->number).text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && blob_check(fd, blob, true) == 0)
        return 0;
    close_variable(&fd);
    fd = create_blob(run, blob->layer, blob->number);
    return fd < 0 ? fd : host_write_all(fd, bytes, size);
}

void held_run_remove(const struct held_run *run, const struct held_blob *blob)
{
    if (blob->number && blob->layer == run->layer)
        unlinkat(run->folder, held_blob_name(blob->layer, blob->number).text, 0);
}

int held_run_carry(struct held_run *run, uint64_t number, bool leaves_copy, uint64_t most_bytes)
{
    const struct held_name from = held_blob_name(run->layer, number), to = held_blob_name(run->layer + 1, number);
    const struct held_name draft = held_blob_name(run->layer, JOURNAL_DRAFT_NUMBER);
    int result = make_layer(run, run->layer + 1);

    if (result < 0 || !leaves_copy)
        return result ?: (int)host_result(renameat(run->folder, from.text, run->folder, to.text));
    AUTO_CLOSE int file = openat(run->folder, from.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return -errno;
    if ((uint64_t)status.st_blocks * S_BLKSIZE > most_bytes)
        return -ENOSPC;
    AUTO_CLOSE int copy = create_in(run->folder, draft.text);
    if ((result = copy < 0 ? copy : blob_copy(file, copy)) == 0 &&
        (fstat(file, &status) < 0 || futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0 ||
         linkat(run->folder, from.text, run->folder, to.text, 0) < 0 ||
         renameat(run->folder, draft.text, run->folder, from.text) < 0))
        result = -errno;
    if (result < 0)
        unlinkat(run->folder, draft.text, 0);
    return result;
}

void held_run_carry_back(struct held_run *run, uint64_t number)
{
    const struct held_name from = held_blob_name(run->layer + 1, number);

    renameat(run->folder, from.text, run->folder, held_blob_name(run->layer, number).text);
    unlinkat(run->folder, from.text, 0);
}

static int write_layer(struct held_run *run, int folder, const struct held_draft *draft, struct held_event *event,
                       const struct buffer *words, bool is_durable)
{
    AUTO_CLOSE int table = create_in(folder, "table"), own = table < 0 ? table : create_in(folder, "event");
    long result = own < 0 ? own : draft_write(draft, table);

    event->indexed_rows = (uint32_t)result;
    if (result < 0 || (result = index_write(run->store, folder, event, is_durable)) < 0 ||
        (result = history_write_event(own, event, words)) < 0)
        return (int)result;
    return is_durable && (fdatasync(table) < 0 || fdatasync(own) < 0 || fsync(folder) < 0) ? -errno : 0;
}

static void keep_spare(const struct held_store *store)
{
    AUTO_CLOSE int fd = openat(store->folder, SPARE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, SPARE_BYTES) < 0 && errno != EOPNOTSUPP)
        held_release_spare(store);
}

bool held_release_spare(const struct held_store *store)
{
    return unlinkat(store->folder, SPARE_NAME, 0) == 0;
}

int held_run_seal(struct held_run *run, const struct held_draft *draft, struct held_event event,
                  const struct buffer *words, bool is_durable)
{
    struct held_store *store = run->store;
    const struct held_name name = held_layer_name(run->layer);
    int result = make_layer(run, run->layer);
    AUTO_CLOSE int folder = result < 0 ? result : (int)host_result(openat(run->folder, name.text, FOLDER_FLAGS));

    event.layer = run->layer;
    event.number = (uint32_t)store->count + 1;
    event.time = event.time ?: clock_now(CLOCK_REALTIME);
    if ((result = folder < 0 ? folder : write_layer(run, folder, draft, &event, words, is_durable)) < 0) {
        unlinkat(folder, "table", 0);
        unlinkat(folder, "index", 0);
        return result;
    }
    history_expect_event(store, is_durable);
    if (renameat(run->folder, name.text, store->layers, name.text) < 0)
        return -errno;
    if (is_durable)
        fsync(store->layers);
    history_append(store, &event);
    index_clear_beneath(store, &event);
    unlinkat(store->layers, held_blob_name(run->layer, JOURNAL_NUMBER).text, 0);
    keep_spare(store);
    run->layer++;
    /* It is sealed, whether or not it can be read again. Each user of the store begins by locking it. */
    if (history_load(store) < 0 || index_load(store) < 0)
        close_variable(&run->folder);
    return 0;
}

void held_run_skip(struct held_run *run)
{
    unlinkat(run->folder, held_blob_name(run->layer, JOURNAL_NUMBER).text, 0);
    held_remove_folder(run->folder, held_layer_name(run->layer++).text);
}
