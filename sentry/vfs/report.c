/*
 * Gives the observer paths as text. They are written from the top of the tree, so that chroot disguises nothing.
 */
#include "sentry/vfs/report.h"

#include <stdio.h>

#include "policy/path_text.h"
#include "policy/policy.h"
#include "sentry/task/account.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/frozen.h"
#include "sentry/vfs/state.h"

/* A path that is too long to write out is still reported, by its last component. */
static const char *describe(const struct path *path, char text[static PATH_MAX])
{
    if (path_format(NULL, path, text, PATH_MAX) < 0)
        snprintf(text, PATH_MAX, "/.../%s", path_name(path));
    return text;
}

static void send_event(struct task *task, enum event_kind kind, const struct path *path, const struct path *second)
{
    char target[PATH_MAX], detail[PATH_MAX];
    struct event event = {
        .kind = kind,
        .target = describe(path, target),
        .detail = second ? describe(second, detail) : NULL,
    };

    observe_event_always(task, &event);
}

void report_path(struct task *task, enum event_kind kind, const struct path *path, const struct path *second)
{
    struct dentry *made = (second ?: path)->dentry;

    if (!task || !(made->was_missed || observe_is_auditing(task)) || path->mount == task->kernel->vfs->internal_mount)
        return;
    made->was_missed = false;
    send_event(task, kind, path, second);
}

static bool is_made_up(const struct task *task, const char *folder)
{
    const struct policy_mount *mount = policy_mount_of(task->kernel->policy, folder);

    return mount && (mount->kind == POLICY_MOUNT_TMPFS || mount->origin == POLICY_ORIGIN_HOME);
}

bool reports_missing_in(struct task *task, const struct path *folder)
{
    char text[PATH_MAX];

    return path_format(NULL, folder, text, sizeof text) < 0 || is_made_up(task, text);
}

void report_missing(struct task *task, const struct path *place, const char *rest)
{
    char missing[PATH_MAX], path[PATH_MAX];

    if (path_format(NULL, &(struct path){ place->mount, place->dentry->parent }, missing, sizeof(missing)) < 0)
        return;

    /* ".." stays in the path: on the host too, it leads nowhere from a folder that is missing. */
    if (!is_made_up(task, missing) || !path_text_join(missing, missing, place->dentry->name) ||
        snprintf(path, sizeof(path), "%s/%s", missing, rest) >= (int)sizeof(path))
        return;
    place->dentry->was_missed = true;
    observe_missing_path(task, path, missing);
}

void report_vanishing(struct task *task, enum vanishing_change change, const struct path *path)
{
    char target[PATH_MAX];

    if (!task || !path->mount || !path->mount->superblock->loses_changes || dentry_is_deleted(path->dentry))
        return;
    /* A socket or a FIFO holds nothing to keep. */
    const struct inode *inode = path->dentry->inode;
    if (inode && !inode_is_regular(inode) && !inode_is_directory(inode) && !inode_is_link(inode))
        return;
    uint32_t command = process_command(task->process);
    if (change == VANISHING_CHANGED && path->dentry->changed_by == command)
        return;
    path->dentry->changed_by = change == VANISHING_REMOVED ? 0 : command;
    observe_vanishing(task, change, describe(path, target), path->mount->superblock->origin->guest_path);
}

int check_writable_mount(struct task *task, const struct path *path)
{
    char target[PATH_MAX];

    if (!task || !(path_is_read_only(path) || path_is_frozen(path)))
        return 0;
    if (!path_is_read_only(path))
        observe_denial(task, DENIAL_INVENTED, "write", describe(path, target), NULL);
    else if (path->mount->locked_flags & MS_RDONLY)
        observe_denial(task, DENIAL_READ_ONLY, "write", describe(path, target), NULL);
    return -EROFS;
}
