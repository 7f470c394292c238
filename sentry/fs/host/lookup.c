/* Answers questions about names from the cache, and asks the gofer when what it knows is missing or too old. */
#include <limits.h>

#include "base/buffer.h"
#include "base/host.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"
#include "sentry/task/observe.h"

#define UNWATCHED_LIFETIME (95 * NS_PER_MS)
/* The host reports no store through a mapping, and no edit through another link or from another machine. */
#define WATCHED_LIFETIME (2 * NS_PER_SECOND)
/*
 * How much of a directory's size each look-up in it pays for, towards listing it. A listing costs a round trip for
 * every few hundred bytes. Tools sweep a workspace, so there it is bought early; of a system directory they want a few
 * names.
 */
#define LIVE_BYTES_PER_LOOKUP 2048
#define SYSTEM_BYTES_PER_LOOKUP 256
/* How many look-ups the first one of a sweep counts as, and a miss, which speaks of a search path. */
#define LOOKUPS_OF_A_SWEEP 64
#define LOOKUPS_OF_A_MISS 4

/* Until when something that was learnt of `directory` or its entries at that time counts. 0 if it does not. */
static int64_t expiry(const struct host_tree *tree, const struct host_directory *directory, int64_t learnt_at)
{
    if (!learnt_at || !tree->mount->live)
        return learnt_at ? NO_DEADLINE : 0;
    if (learnt_at <= tree->cache->kernel->host_files_stale_before)
        return 0;
    bool is_watched = directory && directory->watch && learnt_at >= directory->watched_since;
    return learnt_at + (is_watched ? WATCHED_LIFETIME : UNWATCHED_LIFETIME);
}

static bool lies_ahead(const struct host_tree *tree, int64_t time)
{
    return time == NO_DEADLINE || (time && attempt_now(tree->cache->kernel) < time);
}

bool host_tree_is_as_at(const struct host_tree *tree, int64_t time)
{
    return time > tree->changed_at && (!tree->mount->live || time > tree->cache->kernel->host_files_stale_before);
}

int64_t host_node_expiry(const struct host_node *node)
{
    if (node == node->tree->root)
        return expiry(node->tree, node->directory, node->checked_at);
    if (!node->is_attached || (node->attributes.mode & FILE_MODE_NAME_ONLY))
        return 0;
    /* Its folder's watch does not tell of a change within it, or of one through another link. */
    bool is_folder = !node->error && S_ISDIR(node->attributes.mode);
    int64_t until = expiry(node->tree, node->parent->directory, node->checked_at);
    if (is_folder || (!node->error && node->attributes.links > 1))
        return MIN(until, expiry(node->tree, is_folder ? node->directory : NULL, node->checked_at));
    return until;
}

int64_t host_entry_expiry(const struct host_node *directory, const char *name)
{
    const struct host_directory *state = directory->directory;
    const struct host_node *node = name && state ? host_node_find(directory, name) : NULL;

    if (node)
        return file_error_hides(node->error) ? 0 : host_node_expiry(node);
    return state && !(name && state->is_filtered) ? expiry(directory->tree, state, state->listed_at) : 0;
}

bool host_node_is_fresh(const struct host_node *node)
{
    return lies_ahead(node->tree, host_node_expiry(node));
}

bool host_directory_is_fresh(const struct host_directory *directory, int64_t learnt_at)
{
    return lies_ahead(directory->node->tree, expiry(directory->node->tree, directory, learnt_at));
}

static bool is_listed(const struct host_node *directory)
{
    return host_directory_is_fresh(directory->directory, directory->directory->listed_at);
}

struct host_node *host_node_record_reply(struct host_node *directory, const char *name, struct wire_reader *reply,
                                         int64_t checked_at)
{
    struct file_attributes attributes;

    read_fixed(reply, &attributes, sizeof attributes);
    const char *link_text = S_ISLNK(attributes.mode) ? read_string(reply, PATH_MAX - 1) : NULL;
    if (reply->failed)
        return NULL;
    struct host_node *known = host_node_find(directory, name);
    if (known && known->checked_at > checked_at && !(known->attributes.mode & FILE_MODE_NAME_ONLY))
        return known;
    bool is_same = known && !known->error && known->attributes.inode == attributes.inode;
    /* Its descriptor may have shown a later version than an errand did. */
    bool is_behind = is_same && known->fd >= 0 && !known->is_copy && attributes.ctime < known->attributes.ctime &&
                     !(attributes.mode & FILE_MODE_NAME_ONLY);
    if (!is_same || !(attributes.mode & FILE_MODE_NAME_ONLY)) {
        struct host_node *node = host_node_record(directory, name, &attributes, link_text, 0, checked_at);
        if (node)
            node->is_outdated |= is_behind;
        return node;
    }
    known->checked_at = checked_at;
    return known;
}

static int fetch_listing(struct host_node *directory, bool reads)
{
    return host_visit(directory, reads) ? 0 : host_listing_fetch(directory);
}

int host_list(struct host_node *directory)
{
    host_cache_trim(directory->tree->cache);
    if (!host_node_directory(directory))
        return -ENOMEM;
    directory->directory->is_read = true;
    return !directory->directory->is_ahead && is_listed(directory) ? 0 : fetch_listing(directory, true);
}

static struct host_node *record_entry(struct host_node *directory, const char *name, struct gofer_reply *reply)
{
    struct host_node *node = host_node_record_reply(directory, name, &reply->fields, reply->came_at);
    struct file_attributes opened;

    read_fixed(&reply->fields, &opened, sizeof opened);
    if (node && !reply->fields.failed && reply->fds.count)
        host_node_offer_descriptor(node, gofer_reply_take_fd(reply, 0), &opened, reply->came_at);
    return node;
}

static int fetch_entry(struct host_node *directory, const char *name, struct host_node **node)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;

    /* A system file that is looked up on its own is nearly always opened next. */
    if (!host_request(directory, name, directory->tree->mount->live ? FILE_LOOKUP : FILE_LOOKUP_OPEN, &result))
        return result;
    result = host_call(directory, &reply);
    if (result == 0)
        *node = record_entry(directory, name, &reply);
    else if (result == -ENOENT || file_error_hides(result))
        *node = host_node_record(directory, name, NULL, NULL, result, reply.came_at ?: monotonic_now());
    else
        return result;
    if (result == -ENOENT && !directory->tree->mount->live)
        directory->directory->lookups += LOOKUPS_OF_A_MISS - 1;
    return *node ? 0 : -ENOMEM;
}

static bool is_worth_listing(struct host_node *directory)
{
    bool is_live = directory->tree->mount->live;
    bool is_in_sweep = is_live && directory->is_attached && directory->parent->directory->listed_at;

    if (is_listed(directory) || directory->directory->is_slow)
        return false;
    uint64_t lookups = ++directory->directory->lookups + is_in_sweep;
    if (is_live && host_sweep_enters(directory->directory))
        lookups += LOOKUPS_OF_A_SWEEP;
    return lookups * (is_live ? LIVE_BYTES_PER_LOOKUP : SYSTEM_BYTES_PER_LOOKUP) >=
           MAX(directory->attributes.size, PAGE_BYTES);
}

/* Sets `node` to what the host has under the name now: perhaps a missing node, or NULL. */
static int find_current(struct host_node *directory, const char *name, struct host_node **node)
{
    if (directory->directory && directory->directory->is_ahead)
        host_visit(directory, false);
    *node = host_node_find(directory, name);
    if (*node && host_node_is_fresh(*node))
        return 0;
    if (!host_node_directory(directory))
        return -ENOMEM;
    /* A directory whose entries are asked for a second time is worth a watch. */
    if (*node)
        host_consider_watching(directory);
    if (is_worth_listing(directory)) {
        int result = fetch_listing(directory, false);
        /* It may be another entry that is slow. */
        if (result == -ERESTARTNOINTR)
            attempt_go_on(directory->tree->cache->kernel);
        *node = host_node_find(directory, name);
        if (result == 0 && *node && !((*node)->attributes.mode & FILE_MODE_NAME_ONLY))
            return 0;
    }
    if (!*node && is_listed(directory) && !directory->directory->is_filtered)
        return 0;
    return fetch_entry(directory, name, node);
}

static void report_denial(struct task *task, const struct host_node *node)
{
    AUTO_BUFFER struct buffer path = { 0 };
    enum denial_rule rule = node->error == -FILE_ERROR_HIDDEN ? DENIAL_HIDDEN : DENIAL_PRIVATE;

    host_node_format_guest_path(node, &path);
    observe_path_denial(task, node->error == -FILE_ERROR_SECRET ? DENIAL_SECRET : rule, buffer_text(&path));
}

int host_lookup(struct task *task, struct host_node *directory, const char *name, struct host_node **result)
{
    struct host_node *node;

    host_cache_trim(directory->tree->cache);
    int status = find_current(directory, name, &node);
    if (status < 0)
        return status;
    if (task && node && node->error && node->error != -ENOENT)
        report_denial(task, node);
    if (!node || node->error)
        return -ENOENT;
    *result = node;
    return 0;
}

int host_node_refresh_from(struct host_node *node, int fd)
{
    struct stat status;
    int result = node->is_copy ? 0 : host_fstat(fd, &status);

    if (result < 0 || node->is_copy)
        return result;
    /* Inside its user namespace, the sentry is not told who owns a file. */
    struct file_attributes attributes = file_attributes_from(&status);
    attributes.uid = node->attributes.uid;
    attributes.gid = node->attributes.gid;
    attributes.screening = node->attributes.screening;
    host_node_revise(node, &attributes);

    return 0;
}

void host_node_read_attributes(struct host_node *node, struct wire_reader *reply)
{
    struct file_attributes attributes;

    read_fixed(reply, &attributes, sizeof attributes);
    host_node_set_attributes(node, &attributes);
}

static int refresh_from_slot(struct host_node *node)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;

    if (!host_request(node, NULL, FILE_LOOKUP, &result) || (result = host_call(node, &reply)) < 0)
        return result;
    host_node_read_attributes(node, &reply.fields);
    node->checked_at = reply.came_at;
    return 0;
}

int host_node_refresh(struct host_node *node)
{
    struct host_node *current;

    if (!node->is_outdated && host_node_is_fresh(node))
        return 0;
    if (node->fd >= 0 && !node->is_copy && !(node->is_remote && node->is_attached))
        return host_node_refresh_from(node, node->fd);
    if (node == node->tree->root)
        return refresh_from_slot(node);

    int result = -ENOENT;
    if (node->is_attached) {
        node->checked_at = 0;
        result = find_current(node->parent, node->name, &current);
    }
    if (node->slot != NO_SLOT && (!node->is_attached || result == -EACCES))
        result = refresh_from_slot(node);
    /* What has gone out of reach keeps the attributes that it last had. */
    return result == -ENOENT || result == -EACCES ? 0 : result;
}
