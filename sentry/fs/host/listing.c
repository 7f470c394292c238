/* Brings a directory's entries into the cache. A long listing comes in parts, and the directory keeps its place. */
#include <limits.h>

#include "sentry/fs/host/cache.h"

void host_listing_prepare(struct host_directory *directory)
{
    if (directory->listed_at && directory->visited_at)
        host_consider_watching(directory->node);
    if (directory->cookie && directory->began_at > directory->node->tree->changed_at &&
        host_directory_is_fresh(directory, directory->began_at))
        return;
    directory->cookie = 0;
    directory->has_left_out = false;
    directory->began_at = monotonic_now();
}

static int take_entries(struct host_directory *directory, struct wire_reader *reply, int64_t made_at)
{
    for (const char *name; *(name = read_string(reply, NAME_MAX));) {
        struct host_node *child = host_node_record_reply(directory->node, name, reply, made_at);
        if (!child)
            return -ENOMEM;
        list_move_to_end(&directory->children, &child->sibling);
        if (S_ISDIR(child->attributes.mode) && host_node_directory(child))
            list_move_to_end(&directory->subdirectories, &child->directory->in_parent);
    }
    return 0;
}

static void complete(struct host_directory *directory)
{
    list_for_each_safe(child, &directory->children, struct host_node, sibling) {
        if (child->checked_at < directory->began_at)
            host_node_detach(child);
    }
    directory->listed_at = directory->began_at;
    directory->is_filtered = directory->has_left_out;
    directory->lookups = 0;
}

int host_listing_take(struct host_node *directory, struct wire_reader *reply, int64_t asked_at)
{
    struct host_directory *state = directory->directory;
    int result = host_note_result(directory, (int)read_u32(reply));

    state->cookie = 0;
    if (result < 0)
        return result;
    int64_t made_at = (int64_t)read_u64(reply);
    if ((result = take_entries(state, reply, MAX(made_at, asked_at))) < 0) {
        reply->failed = true;
        return result;
    }
    uint64_t cookie = read_u64(reply);
    uint32_t flags = read_u32(reply);
    if (reply->failed || !state->began_at)
        return -EIO;
    state->has_left_out |= (flags & FILE_LIST_FILTERED) != 0;
    if (flags & FILE_LIST_DONE)
        complete(state);
    else
        state->cookie = cookie;
    return 0;
}

static int fetch_part(struct host_node *directory)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int slot = host_node_bind(directory);

    if (slot < 0)
        return slot;
    struct wire_writer *request = gofer_request(&directory->tree->cache->gofer, FILE_LIST);
    write_u32(request, 1);
    write_u32(request, (uint32_t)slot);
    write_u64(request, directory->directory->cookie);
    /* A late reply is older than this listing, but not than the call that waited for it. */
    struct host_directory *state = directory->directory;
    int64_t asked_at = attempt_now(directory->tree->cache->kernel);
    int result = host_call(directory, &reply);
    state->began_at = MIN(state->began_at, asked_at);
    state->is_slow |= result == -ERESTARTNOINTR;
    return result < 0 ? result : host_listing_take(directory, &reply.fields, asked_at);
}

int host_listing_fetch(struct host_node *directory)
{
    int result;

    host_listing_prepare(directory->directory);
    do
        result = fetch_part(directory);
    while (result == 0 && directory->directory->cookie);
    return result;
}
