#include "store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "store/run.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

const char *held_strerror(int error)
{
    switch (error) {
    case -EPROTONOSUPPORT:
        return "a newer agentsentry wrote them; use that version";
    case -EBADMSG:
        return "what is stored is damaged";
    default:
        return strerror(-error);
    }
}

int held_store_open(struct held_store *store, const char *folder, bool creates)
{
    *store = HELD_STORE_CLOSED;
    if ((store->folder = open(folder, FOLDER_FLAGS)) < 0)
        return -errno;
    if (creates && mkdirat(store->folder, HELD_LAYERS, 0700) < 0 && errno != EEXIST)
        return -errno;
    store->layers = openat(store->folder, HELD_LAYERS, FOLDER_FLAGS);
    return store->layers < 0 && (creates || errno != ENOENT) ? -errno : 0;
}

void held_store_close(struct held_store *store)
{
    held_view_close(&store->view);
    mem_free(store->events);
    close_variable(&store->folder);
    close_variable(&store->layers);
    *store = HELD_STORE_CLOSED;
}

int held_store_lock(struct held_store *store, int how)
{
    if (store->layers < 0)
        return 0;
    while (flock(store->layers, how) < 0)
        if (errno != EINTR)
            return -errno;
    return history_load(store) ?: index_load(store);
}

void held_store_unlock(const struct held_store *store)
{
    if (store->layers >= 0)
        flock(store->layers, LOCK_UN);
}

int held_open_in_layer(const struct held_store *store, uint64_t layer, const char *name)
{
    char path[2 * sizeof(struct held_name)];

    snprintf(path, sizeof path, "%s/%s", held_layer_name(layer).text, name);
    return (int)host_result(openat(store->layers, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
}

int held_open_table(const struct held_store *store, const struct held_event *event, struct table *table)
{
    return table_open(table, held_open_in_layer(store, event->layer, "table"));
}

/* A layer only ever moves from its run's folder to the sealed ones. */
int held_open_blob(const struct held_store *store, const struct held_blob *blob)
{
    const struct held_name name = held_blob_name(blob->layer, blob->number);
    const int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    char path[2 * sizeof name];

    int fd = (int)host_result(openat(store->layers, name.text, flags));
    if (fd != -ENOENT)
        return fd;
    snprintf(path, sizeof path, "%s/%s", held_run_name(held_layer_run(blob->layer)).text, name.text);
    fd = (int)host_result(openat(store->folder, path, flags));
    return fd != -ENOENT ? fd : (int)host_result(openat(store->layers, name.text, flags));
}
