/* /proc/PID/mounts and mountinfo: the sandbox's own mount tree. */
#include <sys/sysmacros.h>

#include "sentry/fs/proc/internal.h"
#include "sentry/vfs/mount.h"

#define FIELD_SPECIALS " \t\n\\"

static void append_field(struct buffer *text, const char *field)
{
    proc_append_escaped(text, field, FIELD_SPECIALS);
    buffer_append_char(text, ' ');
}

static const char *access_of(const struct mount *mount)
{
    return mount->flags & MS_RDONLY ? "ro" : "rw";
}

static void append_options(struct buffer *text, const struct mount *mount)
{
    buffer_format(text, "%s%s%s%s,relatime ", access_of(mount), mount->flags & MS_NOSUID ? ",nosuid" : "",
                  mount->flags & MS_NODEV ? ",nodev" : "", mount->flags & MS_NOEXEC ? ",noexec" : "");
}

static void append_table_line(struct buffer *text, const struct mount *mount, const char *point)
{
    append_field(text, mount->source);
    append_field(text, point);
    append_field(text, mount->superblock->type);
    append_options(text, mount);
    buffer_append_text(text, "0 0\n");
}

static void append_info_line(struct buffer *text, const struct mount *mount, const char *point)
{
    const struct path top = { (struct mount *)mount, mount->root };
    const struct mount *parent = mount->mountpoint.mount;
    uint64_t dev = path_inode(&top)->attributes.dev;
    char root[PATH_MAX];

    buffer_format(text, "%d %d %u:%u ", mount->id, parent ? parent->id : mount->id, major(dev), minor(dev));
    append_field(text, mount_format_root(mount, root, sizeof(root)) < 0 ? "/" : root);
    append_field(text, point);
    append_options(text, mount);
    buffer_append_text(text, "- ");
    append_field(text, mount->superblock->type);
    append_field(text, mount->source);
    buffer_format(text, "%s\n", access_of(mount));
}

static int show_each(const struct synthetic_node *node, struct buffer *text,
                     void (*append_line)(struct buffer *text, const struct mount *mount, const char *point))
{
    struct task *task = proc_live_subject(node);
    const struct task *subject = proc_subject(node);
    char point[PATH_MAX];

    /* The reaper has no root of its own, and sees the whole tree. */
    if (!task && !(subject && process_is_reaper(subject->process)))
        return -EINVAL;
    for (struct mount *mount = mount_next(node->kernel, NULL); mount; mount = mount_next(node->kernel, mount)) {
        if (mount_format_point(task, mount, point, sizeof(point)) >= 0)
            append_line(text, mount, point);
    }
    return 0;
}

int proc_show_mounts(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    return show_each(node, text, append_table_line);
}

int proc_show_mountinfo(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    return show_each(node, text, append_info_line);
}
