/* Where the content on each side of a change is. */
#include "review/changes.h"

int change_open_old(const struct change *change)
{
    return host_tree_open_file(&change->area->host, change->held->path);
}

int change_open_new(const struct change *change)
{
    return held_open_content(&change->area->store, change->held);
}

int change_read_old_link(const struct change *change, struct buffer *text)
{
    return host_tree_read_link(&change->area->host, change->held->path, text);
}
