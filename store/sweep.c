#include "store/sweep.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"

struct blob_id {
    uint64_t layer, number;
};

static int compare_ids(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct blob_id));
}

static void mark(void *needed, const struct held_entry *entry)
{
    const struct blob_id ids[] = { { entry->content.layer, entry->content.number },
                                   { entry->original.layer, entry->original.number } };

    for (size_t index = 0; index < ARRAY_SIZE(ids); index++)
        if (ids[index].number)
            buffer_append(needed, &ids[index], sizeof *ids);
}

static int visit_layer(const struct held_store *store, const struct held_event *event, held_visitor *visit,
                       void *context)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;
    struct held_entry after, before;
    struct table_row row;
    int result = held_open_table(store, event, &table);

    for (uint32_t position = 0; result == 0 && table_read(&table, &position, &row); position++) {
        table_decode(&table, row, &after, &before);
        visit(context, &after);
        visit(context, &before);
    }
    return result == -ENOENT ? 0 : result;
}

int held_for_each_kept(struct held_store *store, uint32_t first_kept, held_visitor *visit, void *context)
{
    struct held_cursor cursor;
    struct held_entry entry;
    int result = 0;

    for (held_cursor_begin(&cursor, &store->view, "", HELD_DESCENDANTS); held_cursor_next(&cursor, &entry);)
        visit(context, &entry);
    for (size_t index = MAX(first_kept, 1) - 1; result == 0 && index < store->count; index++)
        result = visit_layer(store, &store->events[index], visit, context);
    return result;
}

static int64_t sweep_layer(const struct held_store *store, uint64_t layer, const struct buffer *needed)
{
    int fd = held_open_in_layer(store, layer, ".");
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    struct stat status;
    int64_t freed = 0;

    if (!listing)
        close_variable(&fd);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        const struct blob_id id = { layer, strtoull(entry->d_name, NULL, 10) };

        if (isdigit((unsigned char)entry->d_name[0]) &&
            !bsearch(&id, buffer_text(needed), needed->size / sizeof id, sizeof id, compare_ids) &&
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && unlinkat(fd, entry->d_name, 0) == 0)
            freed += status.st_blocks * S_BLKSIZE;
    }
    return freed;
}

int64_t held_sweep(struct held_store *store, uint32_t first_kept)
{
    AUTO_BUFFER struct buffer needed = { 0 };
    int64_t result = held_store_verify(store);

    /* The content of a lost entry may still be wanted, by hand. */
    if (result < 0 || store->first_damaged)
        return result;
    result = held_for_each_kept(store, first_kept, mark, &needed);
    if (result < 0 || needed.failed)
        return result ?: -ENOMEM;
    if (needed.size)
        qsort(needed.data, needed.size / sizeof(struct blob_id), sizeof(struct blob_id), compare_ids);
    for (size_t index = 0; index < store->count; index++)
        result += sweep_layer(store, store->events[index].layer, &needed);
    return result;
}
