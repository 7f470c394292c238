/*
 * Paths as values, their text, and each task's root and working directory.
 */
#include "sentry/vfs/path.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/vfs.h"

struct path path_get(const struct path *path)
{
    if (path->mount) {
        path->mount->references++;
        dentry_get(path->dentry);
    }
    return *path;
}

void path_put(struct path *path)
{
    dentry_put(TAKE(path->dentry));
    mount_put(TAKE(path->mount));
}

struct inode *path_inode(const struct path *path)
{
    return path->dentry->inode;
}

const char *path_name(const struct path *path)
{
    return path->dentry->name;
}

/* Moves a borrowed path one dentry or one mount upwards. False at the top. */
static bool climb(struct path *path)
{
    if (path->dentry == path->mount->root) {
        if (!path->mount->mountpoint.mount)
            return false;
        *path = path->mount->mountpoint;
        return true;
    }
    if (!path->dentry->parent)
        return false;
    path->dentry = path->dentry->parent;
    return true;
}

/* Whether `path` is `root` or lies beneath it. */
static bool path_is_beneath(const struct path *path, const struct path *root)
{
    struct path at = *path;

    while (!path_equal(&at, root)) {
        if (!climb(&at))
            return false;
    }
    return true;
}

/* Text that grows from the end of a buffer towards its start. */
struct backward_text {
    char *buffer;
    size_t size, start;
    bool overflowed;
};

static void prepend(struct backward_text *text, const char *piece)
{
    size_t length = strlen(piece);

    if (length >= text->start) {
        text->overflowed = true;
        return;
    }
    text->start -= length;
    memcpy(text->buffer + text->start - 1, piece, length);
}

static void prepend_name(struct backward_text *text, const struct dentry *dentry)
{
    prepend(text, dentry->name);
    prepend(text, "/");
}

static long finish(struct backward_text *text)
{
    size_t length = text->size - text->start;

    if (text->overflowed)
        return -ENAMETOOLONG;
    memmove(text->buffer, text->buffer + text->start - 1, length);
    text->buffer[length] = '\0';
    return length;
}

static void prepend_path(struct backward_text *text, struct task *task, const struct path *path)
{
    struct path at = *path;
    size_t end = text->start;

    while (!text->overflowed && !(task && task->fs && path_equal(&at, &task->fs->root))) {
        if (at.dentry != at.mount->root && at.dentry->parent)
            prepend_name(text, at.dentry);
        if (!climb(&at))
            break;
    }
    if (text->start == end)
        prepend(text, "/");
}

long path_format(struct task *task, const struct path *path, char *buffer, size_t size)
{
    struct backward_text text = { buffer, size, size, false };

    if (path->mount == path->mount->superblock->kernel->vfs->internal_mount) {
        prepend(&text, path->dentry->name);
        return finish(&text);
    }
    if (dentry_is_deleted(path->dentry))
        prepend(&text, " (deleted)");
    prepend_path(&text, task, path);
    return finish(&text);
}

long mount_format_point(struct task *task, struct mount *mount, char *buffer, size_t size)
{
    struct backward_text text = { buffer, size, size, false };
    struct path root = { mount, mount->root };

    if (task && task->fs && !path_is_beneath(&root, &task->fs->root))
        return -ENOENT;
    prepend_path(&text, task, &root);
    return finish(&text);
}

long mount_format_root(const struct mount *mount, char *buffer, size_t size)
{
    struct backward_text text = { buffer, size, size, false };

    if (!mount->root->parent)
        prepend(&text, "/");
    for (const struct dentry *dentry = mount->root; dentry->parent; dentry = dentry->parent)
        prepend_name(&text, dentry);
    return finish(&text);
}

struct fs_context *fs_context_copy(const struct fs_context *context)
{
    struct fs_context *copy = NEW(struct fs_context);

    if (copy)
        *copy = (struct fs_context){ 1, context->umask, path_get(&context->root), path_get(&context->cwd) };
    return copy;
}

struct fs_context *fs_context_new(struct kernel *kernel)
{
    AUTO_PATH struct path top = path_of_top(kernel->vfs);

    return fs_context_copy(&(struct fs_context){ .umask = 022, .root = top, .cwd = top });
}

struct fs_context *fs_context_share(struct fs_context *context)
{
    context->references++;
    return context;
}

void fs_context_put(struct fs_context *context)
{
    if (!context || --context->references > 0)
        return;
    path_put(&context->root);
    path_put(&context->cwd);
    mem_free(context);
}

static int check_searchable(struct task *task, const struct path *path)
{
    return inode_is_directory(path_inode(path)) ? inode_permit(task, path_inode(path), X_OK) : -ENOTDIR;
}

static void replace(struct path *place, const struct path *path)
{
    struct path old = *place;

    *place = path_get(path);
    path_put(&old);
}

int fs_change_directory(struct task *task, const struct path *path)
{
    int status = check_searchable(task, path);

    if (status == 0)
        replace(&task->fs->cwd, path);
    return status;
}

int fs_change_root(struct task *task, const struct path *path)
{
    int status = check_searchable(task, path);

    if (status < 0)
        return status;
    if (!task_has_capability(task, CAP_SYS_CHROOT))
        return -EPERM;

    replace(&task->fs->root, path);
    return 0;
}

long fs_format_cwd(struct task *task, char *buffer, size_t size)
{
    struct backward_text text = { buffer, size, size, false };
    const struct path *cwd = &task->fs->cwd;

    if (dentry_is_deleted(cwd->dentry))
        return -ENOENT;
    prepend_path(&text, task, cwd);
    if (!path_is_beneath(cwd, &task->fs->root))
        prepend(&text, "(unreachable)");
    return finish(&text);
}
