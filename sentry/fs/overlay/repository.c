/*
 * Git's index and working files belong to one commit. A guest that followed the host's branch with a held index, or a
 * held file, would undo the host's commit with its next. So when the host has committed or switched branch, the held
 * changes are merged with that at once. Every git opens HEAD before it reads anything else.
 */
#include <string.h>

#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/task/account.h"
#include "sentry/task/task.h"

static struct host_node *look_afresh(struct host_node *directory, const char *name)
{
    struct host_node *found = host_node_find(directory, name);

    if (found)
        found->checked_at = 0;
    return host_lookup(NULL, directory, name, &found) == 0 ? found : NULL;
}

/* The log is preferred, since even `git status` rewrites the index. */
static int64_t time_of_last_move(struct host_node *git_directory)
{
    struct host_node *logs;
    bool has_logs = host_lookup(NULL, git_directory, "logs", &logs) == 0 && S_ISDIR(logs->attributes.mode);
    AUTO_HOST_NODE struct host_node *held = has_logs ? host_node_get(logs) : NULL;
    const struct host_node *file = (held ? look_afresh(held, "HEAD") : NULL) ?: look_afresh(git_directory, "index");

    return file ? file->attributes.ctime : 0;
}

static bool is_locked(struct overlay_node *directory)
{
    const struct overlay_entry *own = overlay_find_entry(directory, "index.lock");

    return (own && own->node) || look_afresh(directory->host, "index.lock");
}

bool repository_sees_opens_of(const struct overlay_node *node)
{
    const struct overlay_entry *entry = first_name(node);
    const char *name = entry ? entry->name : node->parent && node->host ? node->host->name : NULL;

    return name && strcmp(name, "HEAD") == 0 && keeps_content(node);
}

void repository_note_open(struct task *task, struct overlay_node *node)
{
    struct overlay_node *directory = first_name(node) ? first_name(node)->directory : node->parent;

    if (!task || !task->process->account || !repository_sees_opens_of(node) || !directory->host)
        return;

    struct holder *holder = holder_of(node);
    attempt_commit(task->kernel);
    int64_t moved_at = time_of_last_move(directory->host);
    if (moved_at <= holder->may.viewed_at || is_locked(directory))
        return;
    holder_take_turn(task->kernel, VIEW_AFTER_HOST_COMMIT, task->process->account->command);
    /* A file server's clock may be ahead. */
    holder->may.viewed_at = MAX(holder->may.viewed_at, moved_at);
}
