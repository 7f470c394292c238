#include "store/view.h"

#include <string.h>

#include "base/host.h"

int held_view_add(struct held_view *view, int fd)
{
    if (view->count == HELD_MOST_TABLES) {
        close_variable(&fd);
        return -EBADMSG;
    }
    int result = table_open(&view->tables[view->count], fd);
    if (result < 0)
        table_close(&view->tables[view->count]);
    else
        view->count++;
    return result;
}

void held_view_close(struct held_view *view)
{
    while (view->count)
        table_close(&view->tables[--view->count]);
}

bool held_view_is_damaged(const struct held_view *view)
{
    bool is_damaged = false;

    for (size_t index = 0; index < view->count; index++)
        is_damaged |= view->tables[index].has_lost_rows;
    return is_damaged;
}

struct held_entry held_view_find(struct held_view *view, const char *key)
{
    struct held_entry entry = held_nothing(key);
    struct table_row row;

    for (struct table *table = view->tables; table < view->tables + view->count; table++) {
        if (table_find(table, key, &row)) {
            table_decode(table, row, &entry, NULL);
            break;
        }
    }
    return entry;
}

static void move_lane(struct held_cursor *cursor, size_t index, uint32_t position)
{
    struct held_lane *lane = &cursor->lanes[index];

    lane->position = position;
    if (!table_read(&cursor->view->tables[index], &lane->position, &lane->row))
        lane->row.key = NULL;
}

void held_cursor_begin(struct held_cursor *cursor, struct held_view *view, const char *folder, enum held_reach reach)
{
    cursor->view = view;
    cursor->folder = folder;
    cursor->reach = reach;
    for (size_t index = 0; index < view->count; index++) {
        const struct held_lane *lane = &cursor->lanes[index];

        move_lane(cursor, index, table_seek(&view->tables[index], folder, false));
        if (lane->row.key && strcmp(lane->row.key, folder) == 0)
            move_lane(cursor, index, lane->position + 1);
    }
}

void held_cursor_pass(struct held_cursor *cursor, const char *key)
{
    for (size_t index = 0; index < cursor->view->count; index++)
        if (cursor->lanes[index].row.key && held_key_beneath(cursor->lanes[index].row.key, key))
            move_lane(cursor, index, table_seek(&cursor->view->tables[index], key, true));
}

static bool next_row(struct held_cursor *cursor, struct held_entry *entry)
{
    const struct held_lane *first = NULL, *end = cursor->lanes + cursor->view->count;

    for (const struct held_lane *lane = cursor->lanes; lane < end; lane++)
        if (lane->row.key && (!first || held_compare_paths(lane->row.key, first->row.key) < 0))
            first = lane;
    if (!first || !held_key_beneath(first->row.key, cursor->folder))
        return false;
    table_decode(&cursor->view->tables[first - cursor->lanes], first->row, entry, NULL);
    for (const struct held_lane *lane = first; lane < end; lane++)
        if (lane->row.key && strcmp(lane->row.key, entry->key) == 0)
            move_lane(cursor, (size_t)(lane - cursor->lanes), lane->position + 1);
    return true;
}

bool held_cursor_next(struct held_cursor *cursor, struct held_entry *entry)
{
    while (next_row(cursor, entry)) {
        if (cursor->reach == HELD_CHILDREN) {
            held_cursor_pass(cursor, entry->key);
            if (strchr(held_key_beneath(entry->key, cursor->folder), '/'))
                continue;
        }
        if (entry->kind != HELD_NOTHING || cursor->reach == HELD_EVERY_ROW)
            return true;
    }
    return false;
}

bool held_view_has_beneath(struct held_view *view, const char *folder)
{
    struct held_cursor cursor;
    struct held_entry entry;

    held_cursor_begin(&cursor, view, folder, HELD_CHILDREN);
    return held_cursor_next(&cursor, &entry);
}
