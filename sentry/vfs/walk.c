/*
 * Turns a name into a path, one component at a time: links, "..", mounts and the restrictions of openat2.
 */
#include "sentry/vfs/walk.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/vfs.h"

/* It also bounds the recursion through walk_whole. */
#define MAX_LINKS_FOLLOWED 40
#define WALK_SCOPED (WALK_BENEATH | WALK_IN_ROOT)

static int get_start(struct task *task, int dirfd, struct path *result)
{
    if (dirfd == AT_FDCWD) {
        *result = path_get(&task->fs->cwd);
        return 0;
    }

    struct file *file = fd_table_peek(task->fds, dirfd);
    return file ? file_get_path(file, result) : -EBADF;
}

static const char *operation_of(unsigned flags)
{
    if (flags & (WALK_TO_WRITE | WALK_TO_MODIFY))
        return flags & WALK_TO_WRITE ? "write" : "modify";
    if (flags & WALK_TO_EXECUTE)
        return "exec";
    return flags & WALK_TO_READ ? "open" : "stat";
}

int walk_begin(struct walk *walk, struct task *task, int dirfd, const char *name, unsigned flags)
{
    task->path_operation = operation_of(flags);
    walk->task = task;
    walk->flags = flags;
    if (name[0] == '\0' && !(flags & WALK_EMPTY))
        return -ENOENT;

    if (name[0] == '/' && !(flags & WALK_IN_ROOT)) {
        walk->at = path_get(&task->fs->root);
    } else {
        int status = get_start(task, dirfd, &walk->at);
        if (status < 0)
            return status;
        if (name[0] != '\0' && !inode_is_directory(path_inode(&walk->at)))
            return -ENOTDIR;
    }
    walk->root = path_get(flags & WALK_SCOPED ? &walk->at : &task->fs->root);
    return 0;
}

void walk_begin_as_kernel(struct walk *walk, struct kernel *kernel, unsigned flags)
{
    walk->flags = flags;
    walk->root = path_of_top(kernel->vfs);
    walk->at = path_get(&walk->root);
}

void walk_end(struct walk *walk)
{
    path_put(&walk->at);
    path_put(&walk->root);
}

static void teach(const struct walk *walk, const struct path *place)
{
    if (walk->task && walk->task->teaches)
        atlas_publish(walk->task, place);
}

/* Takes over `to`, unless it fails. */
static int move_to(struct walk *walk, struct path *to)
{
    if ((walk->flags & WALK_NO_MOUNT_CROSSING) && to->mount != walk->at.mount)
        return -EXDEV;
    path_put(&walk->at);
    walk->at = *to;
    *to = (struct path){ 0 };
    return 0;
}

static int move_to_root(struct walk *walk)
{
    AUTO_PATH struct path root = path_get(&walk->root);

    teach(walk, &root);
    return walk->flags & WALK_BENEATH ? -EXDEV : move_to(walk, &root);
}

static int move_up(struct walk *walk)
{
    struct path from = walk->at;

    while (!path_equal(&from, &walk->root) && from.dentry == from.mount->root && from.mount->mountpoint.mount)
        from = from.mount->mountpoint;
    if (path_equal(&from, &walk->root) || from.dentry == from.mount->root || !from.dentry->parent)
        return walk->flags & WALK_BENEATH ? -EXDEV : 0;

    /* A folder that was renamed out of a bind mount must not lead to what lies outside it. */
    if (from.mount->root->parent && !dentry_is_beneath(from.dentry, from.mount->root))
        return -ENOENT;

    AUTO_PATH struct path parent = path_get(&(struct path){ from.mount, from.dentry->parent });
    path_enter_mounts(&parent);
    teach(walk, &parent);

    return move_to(walk, &parent);
}

static int jump_through_magic_link(struct walk *walk, struct inode *link)
{
    AUTO_PATH struct path target = { 0 };
    int status = link->ops->follow_link(walk->task, link, &target);

    if (status < 0)
        return status;
    if (walk->flags & WALK_NO_MAGIC_LINKS)
        return -ELOOP;
    return walk->flags & WALK_SCOPED ? -EXDEV : move_to(walk, &target);
}

int walk_open_link(struct walk *walk, const struct path *link, char **text)
{
    struct inode *inode = path_inode(link);

    if (++walk->links_followed > MAX_LINKS_FOLLOWED || (walk->flags & WALK_NO_LINKS))
        return -ELOOP;
    if (inode->ops->follow_link)
        return jump_through_magic_link(walk, inode);

    char target[PATH_MAX];
    long length = inode->ops->read_link(walk->task, inode, target, sizeof(target) - 1);
    if (length <= 0)
        return length < 0 ? length : -ENOENT;
    *text = mem_strndup(target, length);
    return *text ? 0 : -ENOMEM;
}

static int walk_whole(struct walk *walk, const char *name, bool follow)
{
    struct component last;
    int status = walk_to_parent(walk, name, &last);

    if (status == 0)
        status = walk_step(walk, &last, follow || last.trailing_slash, "");
    if (status == 0 && last.trailing_slash && !inode_is_directory(path_inode(&walk->at)))
        return -ENOTDIR;
    return status;
}

static int follow_link(struct walk *walk, const struct path *link)
{
    AUTO_FREE char *text = NULL;
    int status = walk_open_link(walk, link, &text);

    return status == 0 && text ? walk_whole(walk, text, true) : status;
}

int walk_step(struct walk *walk, const struct component *component, bool follow, const char *rest)
{
    if (component->kind != COMPONENT_NAME)
        return component->kind == COMPONENT_DOT_DOT ? move_up(walk) : 0;

    AUTO_DENTRY struct dentry *dentry = NULL;
    int status = dentry_lookup(walk->task, walk->at.dentry, component->name, &dentry);
    if (status < 0)
        return status;

    if (!dentry->inode) {
        if (walk->task && walk->task->teaches)
            atlas_publish_missing(walk->task, &walk->at, component->name);
        if (walk->task)
            report_missing(walk->task, &(struct path){ walk->at.mount, dentry }, rest);
        return -ENOENT;
    }

    AUTO_PATH struct path child = path_get(&(struct path){ walk->at.mount, dentry });
    path_enter_mounts(&child);
    teach(walk, &child);

    return follow && inode_is_link(path_inode(&child)) ? follow_link(walk, &child) : move_to(walk, &child);
}

static const char *skip_slashes(const char *text)
{
    while (*text == '/')
        text++;
    return text;
}

/* Reads one component, and moves `*cursor` past it and the slashes that follow. */
static int take_component(const char **cursor, struct component *component)
{
    const char *end = strchrnul(*cursor, '/');
    size_t length = end - *cursor;

    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    memcpy(component->name, *cursor, length);
    component->name[length] = '\0';
    component->trailing_slash = *end == '/';
    component->kind = COMPONENT_NAME;
    if (length <= 2 && component->name[0] == '.' && component->name[length - 1] == '.')
        component->kind = length == 1 ? COMPONENT_DOT : COMPONENT_DOT_DOT;
    *cursor = skip_slashes(end);
    return 0;
}

static int check_search(struct walk *walk)
{
    struct inode *directory = path_inode(&walk->at);

    if (!inode_is_directory(directory))
        return -ENOTDIR;
    int status = inode_permit(walk->task, directory, X_OK);
    teach(walk, &walk->at);
    return status;
}

int walk_to_parent(struct walk *walk, const char *name, struct component *last)
{
    int status = name[0] == '/' ? move_to_root(walk) : 0;

    last->kind = COMPONENT_ROOT;
    last->trailing_slash = false;
    name = skip_slashes(name);
    while (status == 0 && *name != '\0') {
        status = check_search(walk);
        if (status == 0)
            status = take_component(&name, last);
        if (status == 0 && *name != '\0')
            status = walk_step(walk, last, true, name);
    }
    return status;
}

int walk_begin_at_parent(struct walk *walk, struct task *task, int dirfd, const char *name, struct component *last)
{
    int status = walk_begin(walk, task, dirfd, name, WALK_TO_MODIFY);

    return status < 0 ? status : walk_to_parent(walk, name, last);
}

int walk_look_up(const struct walk *walk, const struct component *last, struct path *result)
{
    AUTO_DENTRY struct dentry *dentry = NULL;
    int status = dentry_lookup(walk->task, walk->at.dentry, last->name, &dentry);

    if (status == 0)
        *result = path_get(&(struct path){ walk->at.mount, dentry });
    return status;
}

int walk_resolve(struct walk *walk, const char *name, struct path *result)
{
    int status = walk_whole(walk, name, walk->flags & WALK_FOLLOW);

    if (status < 0)
        return status;
    if ((walk->flags & WALK_DIRECTORY) && !inode_is_directory(path_inode(&walk->at)))
        return -ENOTDIR;
    *result = path_get(&walk->at);
    return 0;
}

int path_resolve(struct task *task, int dirfd, const char *name, unsigned flags, struct path *result)
{
    AUTO_WALK struct walk walk = { 0 };
    int status = walk_begin(&walk, task, dirfd, name, flags);

    return status < 0 ? status : walk_resolve(&walk, name, result);
}

int path_resolve_as_kernel(struct kernel *kernel, const char *name, unsigned flags, struct path *result)
{
    AUTO_WALK struct walk walk = { 0 };

    walk_begin_as_kernel(&walk, kernel, flags);
    return walk_resolve(&walk, name, result);
}
