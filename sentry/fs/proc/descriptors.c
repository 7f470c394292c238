/* /proc/PID/fd and /proc/PID/fdinfo. */
#include "sentry/fs/proc/internal.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/mount.h"

static const struct fd_table *table_of(const struct synthetic_node *node)
{
    const struct task *task = proc_live_subject(node);
    return task ? task->fds : NULL;
}

static struct file *file_of(const struct synthetic_node *node, int fd)
{
    const struct fd_table *table = table_of(node);
    return table ? fd_table_peek(table, fd) : NULL;
}

static bool has_descriptor(const struct synthetic_node *folder, int fd)
{
    return file_of(folder, fd) != NULL;
}

static void list_descriptors(const struct synthetic_node *folder, struct synthetic_listing *listing)
{
    const struct fd_table *table = table_of(folder);

    for (int fd = table ? fd_table_next(table, 0) : -1; fd >= 0; fd = fd_table_next(table, fd + 1))
        synthetic_list(listing, fd);
}

static int follow_descriptor(struct task *viewer, const struct synthetic_node *node, struct path *result)
{
    struct file *file = file_of(node, node->keys[KEY_ITEM]);
    return file ? file_get_path(file, result) : -ENOENT;
}

static int show_target(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct file *file = file_of(node, node->keys[KEY_ITEM]);
    char name[PATH_MAX];

    return file ? proc_append_formatted(text, name, file_format_path(viewer, file, name, sizeof(name))) : -ENOENT;
}

static int show_details(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    int fd = node->keys[KEY_ITEM];
    struct file *file = file_of(node, fd);

    if (!file)
        return -ENOENT;
    int error = proc_check_guard(viewer, node);
    if (error)
        return error;
    int flags = file->flags | (fd_table_closes_on_exec(table_of(node), fd) ? O_CLOEXEC : 0);
    if (file->path.mount && !(flags & O_PATH))
        flags |= OPEN_LARGE_FILE;
    buffer_format(text, "pos:\t%ld\nflags:\t0%o\nmnt_id:\t%d\nino:\t%lu\n", file->position, flags,
                  file->path.mount ? file->path.mount->id : 0, file->inode->attributes.ino);
    if (file->ops->describe)
        file->ops->describe(file, text);
    return 0;
}

static const struct synthetic_entry target =
    SYNTHETIC_LINK("", .flags = PROC_GUARDED, .show = show_target, .follow = follow_descriptor);
static const struct synthetic_entry details = SYNTHETIC_FILE("", .flags = PROC_GUARDED, .show = show_details);

const struct synthetic_family proc_descriptors = { &target, KEY_ITEM, .has = has_descriptor, .list = list_descriptors };
const struct synthetic_family proc_descriptor_details = { &details, KEY_ITEM, .has = has_descriptor,
                                                          .list = list_descriptors };
