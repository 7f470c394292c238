#include "review/diff/moves.h"

#include "policy/path_text.h"

#define FEWEST_IN_ONE_LINE 4

/* The text of what would run on the host is shown whole, and a conflict is about one path. */
static bool may_be_half(const struct change *change, enum change_kind kind)
{
    return change && change->kind == kind && change->is_selected && !change->is_folded && !change->moved &&
           !change->git_path && !change->masking && !change->conflict && !change->risk &&
           S_ISREG(kind == CHANGE_ADDED ? change_mode(change) : change->host.st_mode);
}

void moves_pair(struct change_set *set)
{
    for_each_change(change, set) {
        if (!may_be_half(change, CHANGE_ADDED))
            continue;
        const char *source = change->held->source;
        struct change *from = source ? area_find_change(change->area, held_nothing(source).path) : change->tied;
        bool is_copy = from && from->held->original.hash && from->held->original.hash == change->held->content.hash;
        if (may_be_half(from, CHANGE_DELETED) && from->area == change->area && (source || is_copy)) {
            change->moved = from;
            from->moved = change;
        }
    }
}

bool change_has_same_content(const struct change *change)
{
    if (change->area->set->purpose == SET_FOR_HISTORY) {
        const struct held_entry *was = (change_moved_from(change) ?: change)->was;
        if (was && held_is_file(was) &&
            !(held_borrows(was) && held_borrows(change->held) && strcmp(was->source, change->held->source) == 0))
            return false;
    }
    return change_moved_from(change) ? held_borrows(change->held)
                                     : change_keeps_content(change) && S_ISREG(change->host.st_mode);
}

static bool have_same_name(const struct change *left, const struct change *right)
{
    return strcmp(path_text_last_name(left->held->path), path_text_last_name(right->held->path)) == 0;
}

/* The topmost two folders of which one came and one went with this file, or none. */
static struct folder_move find_folders(const struct change *change)
{
    const struct change *from = change_moved_from(change), *to = change;

    if (!from || !change_has_same_content(change) || from->host.st_mode != change_mode(change))
        return (struct folder_move){ 0 };
    while (have_same_name(from, to) && from->parent && from->parent->kind == CHANGE_DELETED && to->parent &&
           to->parent->kind == CHANGE_ADDED) {
        from = from->parent;
        to = to->parent;
    }
    return (struct folder_move){ from, to, change, change, .count = to != change };
}

bool folder_move_covers(struct folder_move *move, const struct change *change)
{
    const struct change *end = change->area->set->changes + change->area->set->count;
    struct folder_move own = find_folders(change);

    if (!own.count)
        return false;
    if (move->count && change <= move->last)
        return move->count >= FEWEST_IN_ONE_LINE;
    *move = own;
    for (const struct change *next = change + 1;
         next < end && next->area == change->area && path_text_beneath(next->held->path, own.to->held->path); next++) {
        struct folder_move other = find_folders(next);
        if (other.count && (other.from != own.from || other.to != own.to))
            break;
        move->count += other.count;
        move->last = next;
    }
    return move->count >= FEWEST_IN_ONE_LINE;
}
