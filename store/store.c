/* Opens a store of held changes, for review or for a run. */
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/host.h"
#include "base/memory.h"
#include "store/tree.h"

struct held_data_name held_data_name(uint64_t id)
{
    struct held_data_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, id);
    return name;
}

const char *held_strerror(int error)
{
    switch (error) {
    case -EPROTONOSUPPORT:
        return "a newer agentsentry wrote them; use that version";
    case -EBADMSG:
        return "their journal is damaged";
    default:
        return strerror(-error);
    }
}

/* Reads the open journal, which may be -1, into a store whose descriptors are set. */
static int held_read(struct held_store *store, int journal)
{
    AUTO_FREE void *bytes = NULL;
    long size = journal < 0 ? 0 : journal_read_all(journal, &bytes);

    if (size < 0)
        return (int)size;
    if (!(store->tree = held_tree_new()))
        return -ENOMEM;
    int result = held_tree_replay(store->tree, bytes, (size_t)size);
    return result < 0 ? result : held_list_changes(store);
}

static int open_in(int directory, const char *name, int flags)
{
    return (int)host_result(openat(directory, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600));
}

int held_load(struct held_store *store, const char *directory)
{
    *store = (struct held_store){ .directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .data = -1 };
    if (store->directory < 0)
        return -errno;
    AUTO_CLOSE int journal = open_in(store->directory, JOURNAL_NAME, O_RDONLY);
    if (journal < 0 && journal != -ENOENT)
        return journal;
    store->data = open_in(store->directory, JOURNAL_DATA_NAME, O_PATH | O_DIRECTORY);
    return held_read(store, journal);
}

int held_load_run(struct held_store *store, const struct held_run *run)
{
    *store = (struct held_store){ .directory = -1, .data = run->data < 0 ? -1 : fcntl(run->data, F_DUPFD_CLOEXEC, 0) };
    return held_read(store, run->journal);
}

void held_close(struct held_store *store)
{
    for (size_t i = 0; i < store->count; i++)
        mem_free(store->changes[i].path);
    mem_free(store->changes);
    held_tree_free(store->tree);
    close_variable(&store->directory);
    close_variable(&store->data);
    *store = (struct held_store){ .directory = -1, .data = -1 };
}

int held_open_content(const struct held_store *store, const struct held_change *change)
{
    if (change->kind == HELD_DELETED || !S_ISREG(change->node.mode))
        return -EINVAL;
    return store->data < 0 ? -ENOENT : open_in(store->data, held_data_name(change->node.id).text, O_RDONLY);
}

static int begin_keeping(struct held_run *run, struct held_store *store)
{
    int result = store->tree->is_compact ? 0 : held_save(store);

    if (result < 0)
        return result;
    if (store->data < 0 && mkdirat(store->directory, JOURNAL_DATA_NAME, 0700) < 0)
        return -errno;
    if ((run->data = open_in(store->directory, JOURNAL_DATA_NAME, O_PATH | O_DIRECTORY)) < 0)
        return run->data;
    run->journal = open_in(store->directory, JOURNAL_NAME, O_RDWR | O_CREAT);
    return MIN(run->journal, 0);
}

/* The run gets a journal of its own, in memory. */
static int begin_dropping(struct held_run *run, struct held_store *store)
{
    if (!store->count && run->mode == HELD_RUN_DROP)
        return 0;
    if ((run->journal = memfd_create(JOURNAL_NAME, MFD_CLOEXEC)) < 0)
        return -errno;
    run->data = take_fd(&store->data);
    return store->count ? held_write(store, run->journal) : 0;
}

int held_run_begin(struct held_run *run, const char *directory, enum held_run_mode mode)
{
    CLEANUP(held_close) struct held_store store = { .directory = -1, .data = -1 };
    int result = directory ? held_load(&store, directory) : -ENOENT;

    *run = (struct held_run){ .mode = mode, .journal = -1, .data = -1 };
    if (result < 0 && (mode == HELD_RUN_KEEP || result != -ENOENT))
        return result;
    for (size_t i = 0; i < store.count; i++)
        run->earlier_changes += store.changes[i].kind != HELD_UNCHANGED;
    result = mode == HELD_RUN_KEEP ? begin_keeping(run, &store) : begin_dropping(run, &store);
    if (result < 0)
        held_run_end(run);
    return result;
}

void held_run_end(struct held_run *run)
{
    close_variable(&run->journal);
    close_variable(&run->data);
}
