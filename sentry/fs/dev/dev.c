/* One table of character devices serves both to open a node and to fill /dev. */
#include "sentry/fs/dev/dev.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "sentry/fs/dev/memory_devices.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/tty/devices.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/vfs.h"

#define MEMORY_MAJOR 1

static const struct device {
    const char *name;
    unsigned major, minor;
    const struct file_ops *ops; /* of one that has no state, and so needs no `open` */
    int (*open)(struct task *task, struct inode *node, int flags, struct file **result);
} devices[] = {
    { "null", MEMORY_MAJOR, 3, &null_device_ops },
    { "zero", MEMORY_MAJOR, 5, &zero_device_ops },
    { "full", MEMORY_MAJOR, 7, &full_device_ops },
    { "random", MEMORY_MAJOR, 8, &random_device_ops },
    { "urandom", MEMORY_MAJOR, 9, &random_device_ops },
    { "tty", TTY_AUXILIARY_MAJOR, TTY_CONTROLLING_MINOR, .open = tty_open_controlling },
    { "ptmx", TTY_AUXILIARY_MAJOR, TTY_MULTIPLEXER_MINOR, .open = tty_open_master },
};

static const struct {
    const char *name;
    struct new_node node;
} other_entries[] = {
    { "fd", { .mode = S_IFLNK | 0777, .target = "/proc/self/fd" } },
    { "stdin", { .mode = S_IFLNK | 0777, .target = "/proc/self/fd/0" } },
    { "stdout", { .mode = S_IFLNK | 0777, .target = "/proc/self/fd/1" } },
    { "stderr", { .mode = S_IFLNK | 0777, .target = "/proc/self/fd/2" } },
    { "shm", { .mode = S_IFDIR | 01777 } },
};

int device_open(struct task *task, struct inode *node, int flags, struct file **result)
{
    dev_t number = node->attributes.rdev;

    if (!S_ISCHR(node->attributes.mode))
        return -ENXIO;
    for (const struct device *device = devices; device < devices + ARRAY_SIZE(devices); device++)
        if (device->major == major(number) && device->minor == minor(number))
            return device->open ? device->open(task, node, flags, result) : file_new(device->ops, node, flags, result);
    return major(number) == TTY_SLAVE_MAJOR ? tty_open_slave(task, node, flags, result) : -ENXIO;
}

static int create(struct kernel *kernel, const char *folder, const char *name, const struct new_node *node,
                  struct path *result)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
        return -ENAMETOOLONG;
    return vfs_create_as_kernel(kernel, path, node, result);
}

static int mount_tmpfs(struct kernel *kernel, const char *folder)
{
    AUTO_PATH struct path where = { 0 };
    AUTO_INODE struct inode *root = NULL;

    int result = path_resolve_as_kernel(kernel, folder, WALK_FOLLOW | WALK_DIRECTORY, &where);
    if (result == 0)
        result = tmpfs_new(kernel, &(struct tmpfs_options){ .mode = 0755 }, &root);
    return result < 0 ? result : mount_filesystem(&where, root, "tmpfs", MS_NOSUID | MOUNT_LOCKED);
}

static int mount_devpts(struct kernel *kernel, const char *folder)
{
    AUTO_PATH struct path where = { 0 };
    AUTO_INODE struct inode *root = NULL;

    int result = create(kernel, folder, "pts", &(struct new_node){ .mode = S_IFDIR | 0755 }, &where);
    if (result == 0)
        result = devpts_root(kernel, &root);
    return result < 0 ? result : mount_filesystem(&where, root, "devpts", MS_NOSUID | MS_NOEXEC | MOUNT_LOCKED);
}

int dev_mount(struct kernel *kernel, const char *guest_path)
{
    int result = mount_tmpfs(kernel, guest_path);

    for (size_t i = 0; i < ARRAY_SIZE(devices) && result == 0; i++) {
        struct new_node node = { .mode = S_IFCHR | 0666, .rdev = makedev(devices[i].major, devices[i].minor) };
        result = create(kernel, guest_path, devices[i].name, &node, NULL);
    }
    for (size_t i = 0; i < ARRAY_SIZE(other_entries) && result == 0; i++)
        result = create(kernel, guest_path, other_entries[i].name, &other_entries[i].node, NULL);
    return result < 0 ? result : mount_devpts(kernel, guest_path);
}
