/*
 * Keeps the tables of a view few. A new layer's entries are merged with the tables beneath it for as long as the next
 * is at most twice their size, so a small step does not pay for a large one.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "store/store.h"

#define INDEX_NAME "index"
/* Checking a table of this size takes about 0.1 ms, so it is done at every start. Larger ones are checked as read. */
#define ALWAYS_VERIFIED_BYTES (256 * KIB)

static const struct held_event *event_beneath(const struct held_store *store, const struct held_event *event)
{
    return event->first_indexed > 1 && event->first_indexed <= event->number ? &store->events[event->first_indexed - 2]
                                                                             : NULL;
}

static const struct held_event *top_event(const struct held_store *store)
{
    return store->count ? &store->events[store->count - 1] : NULL;
}

static void note_damage(struct held_store *store, const struct held_event *event)
{
    if (!store->first_damaged || event->number < store->first_damaged)
        store->first_damaged = event->number;
}

static long merge(struct held_view *view, bool is_bottom, int fd)
{
    struct table_writer writer = { .fd = fd };
    struct held_cursor cursor;
    struct held_entry entry;

    held_cursor_begin(&cursor, view, "", is_bottom ? HELD_DESCENDANTS : HELD_EVERY_ROW);
    while (held_cursor_next(&cursor, &entry))
        table_write(&writer, &entry, NULL);
    return table_finish(&writer);
}

/* Makes the view into one table in memory. */
static int collapse(struct held_view *view)
{
    AUTO_CLOSE int fd = host_memfd(INDEX_NAME);
    long result = fd < 0 ? fd : merge(view, false, fd);

    held_view_close(view);
    return result < 0 ? (int)result : held_view_add(view, take_fd(&fd));
}

static int reindex(struct held_store *store)
{
    struct held_view *view = &store->view;

    held_view_close(view);
    store->is_reindexed = true;
    for (size_t index = store->count; index-- > 0;) {
        int result = held_view_add(view, held_open_in_layer(store, store->events[index].layer, "table"));
        if (result < 0 && result != -ENOENT)
            return result;
        if (result == 0)
            table_verify(&view->tables[view->count - 1]);
        if (result < 0 || view->tables[view->count - 1].has_lost_rows)
            note_damage(store, &store->events[index]);
        if ((view->count == HELD_MOST_TABLES || !index) && (result = collapse(view)) < 0)
            return result;
    }
    return 0;
}

int index_load(struct held_store *store)
{
    struct held_view *view = &store->view;

    held_view_close(view);
    store->is_reindexed = false;
    for (const struct held_event *event = top_event(store); event; event = event_beneath(store, event)) {
        const char *name = event->first_indexed == event->number ? "table" : INDEX_NAME;
        int result = view->count + 2 < HELD_MOST_TABLES
                         ? held_view_add(view, held_open_in_layer(store, event->layer, name))
                         : -ENOENT;

        if (result < 0)
            return result == -ENOENT ? reindex(store) : result;
        if (view->tables[view->count - 1].size <= ALWAYS_VERIFIED_BYTES)
            table_verify(&view->tables[view->count - 1]);
    }
    return held_view_is_damaged(view) ? reindex(store) : 0;
}

int held_store_verify(struct held_store *store)
{
    for (size_t index = 0; index < store->view.count; index++)
        table_verify(&store->view.tables[index]);
    return held_view_is_damaged(&store->view) ? reindex(store) : 0;
}

int index_write(struct held_store *store, int folder, struct held_event *event, bool is_durable)
{
    CLEANUP(held_view_close) struct held_view view = { 0 };
    const struct held_event *beneath = top_event(store);
    uint64_t rows = event->indexed_rows;
    int result = held_view_add(&view, (int)host_result(openat(folder, "table", O_RDONLY | O_CLOEXEC)));

    event->first_indexed = event->number;
    for (size_t index = 0; result == 0 && beneath && index < store->view.count; index++) {
        if (!store->is_reindexed && beneath->indexed_rows > 2 * rows + 1)
            break;
        rows += beneath->indexed_rows;
        event->first_indexed = store->is_reindexed ? 1 : beneath->first_indexed;
        result = held_view_add(&view, (int)host_result(fcntl(store->view.tables[index].fd, F_DUPFD_CLOEXEC, 0)));
        beneath = event_beneath(store, beneath);
    }
    if (result < 0 || event->first_indexed == event->number)
        return result;

    AUTO_CLOSE int fd = openat(folder, INDEX_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    long count = fd < 0 ? -errno : merge(&view, event->first_indexed == 1, fd);
    if (count >= 0 && is_durable && fdatasync(fd) < 0)
        count = -errno;
    /* Without an index the view only has one more table. It must not hide damage that was met on the way. */
    if (count < 0 || held_view_is_damaged(&view)) {
        unlinkat(folder, INDEX_NAME, 0);
        event->first_indexed = event->number;
    } else {
        event->indexed_rows = (uint32_t)count;
    }
    return 0;
}

void index_clear_beneath(const struct held_store *store, const struct held_event *event)
{
    char path[2 * sizeof(struct held_name)];

    for (const struct held_event *old = top_event(store); old && old->number >= event->first_indexed;
         old = event_beneath(store, old)) {
        snprintf(path, sizeof path, "%s/" INDEX_NAME, held_layer_name(old->layer).text);
        if (old->first_indexed != old->number)
            unlinkat(store->layers, path, 0);
    }
}
