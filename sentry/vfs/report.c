/*
 * Gives the observer paths as text. They are written from the top of the tree, so that chroot disguises nothing.
 */
#include "sentry/vfs/report.h"

#include <stdio.h>

#include "policy/path_text.h"
#include "policy/policy.h"
#include "sentry/observe/observe.h"
#include "sentry/task/task.h"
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

    observe_event(task, &event);
}

void report_path(struct task *task, enum event_kind kind, const struct path *path, const struct path *second)
{
    if (task && observe_is_auditing(task) && path->mount != task->kernel->vfs->internal_mount)
        send_event(task, kind, path, second);
}

void report_missing(struct task *task, const struct path *folder, const char *name, const char *rest)
{
    char path[PATH_MAX];

    if (path_format(NULL, folder, path, sizeof(path)) < 0)
        return;

    const struct policy_mount *mount = policy_mount_of(task->kernel->policy, path);
    if (mount && (mount->kind == POLICY_MOUNT_TMPFS || mount->origin == POLICY_ORIGIN_HOME) &&
        path_text_join(path, path, name) && path_text_join(path, path, rest))
        observe_path_denial(task, DENIAL_NOT_MOUNTED, path);
}

int check_writable_mount(struct task *task, const struct path *path)
{
    char target[PATH_MAX];

    if (!task || !path_is_read_only(path))
        return 0;
    if (path->mount->locked_flags & MS_RDONLY)
        observe_denial(task, DENIAL_READ_ONLY, "write", describe(path, target), NULL);
    return -EROFS;
}
