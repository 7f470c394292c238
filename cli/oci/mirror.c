#include "cli/oci/mirror.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/rootfs.h"

/* <sys/mount.h> has it, but cannot be included beside <linux/mount.h>. */
#define UNMOUNT_LAZILY 2

static int clone_host_tree(const struct policy_mount *mount)
{
    struct mount_attr limits = { .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV };
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, AT_FDCWD, mount->host_path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);

    if (mount->writes != POLICY_WRITES_THROUGH)
        limits.attr_set |= MOUNT_ATTR_RDONLY;
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &limits, sizeof limits) < 0)
        return -errno;
    return take_fd(&tree);
}

static int attach_host_tree(const struct policy_mount *mount, int place)
{
    AUTO_CLOSE int tree = clone_host_tree(mount);

    if (tree < 0)
        return tree;
    return (int)host_result(
        syscall(SYS_move_mount, tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

/* What only the sentry has is shown empty and read-only, so that a copy into it fails rather than gets lost. */
static int add_mount(const char *rootfs, const struct policy_mount *mount)
{
    AUTO_CLOSE int place = rootfs_open(rootfs, mount->guest_path);

    if (place == -ENOENT || mount->kind == POLICY_MOUNT_FILE)
        return 0;
    if (place < 0)
        return place;
    if (mount->host_path)
        return attach_host_tree(mount, place);
    return (int)host_result(syscall(SYS_mount, "none", path_of_fd(place).text, "tmpfs", MS_RDONLY, NULL));
}

/* A host whose root is its initial RAM disk cannot pivot. */
static int make_root(const char *rootfs)
{
    if (chdir(rootfs) < 0)
        return -errno;
    if (syscall(SYS_pivot_root, ".", ".") == 0)
        return (int)host_result(syscall(SYS_umount2, ".", UNMOUNT_LAZILY));
    return syscall(SYS_mount, ".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ? -errno : 0;
}

int mirror_enter(const struct policy *policy, struct error *error)
{
    const char *rootfs = policy->mounts[0].host_path;

    if (unshare(CLONE_NEWNS) < 0 || syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_set_errno(error, errno, "cannot make a mount namespace (that takes root, or a user namespace)");
    for (size_t i = 0; i < policy->mount_count; i++) {
        int result = add_mount(rootfs, &policy->mounts[i]);
        if (result < 0)
            return error_set_errno(error, result, "cannot mount %s", policy->mounts[i].guest_path);
    }
    int result = make_root(rootfs);
    return result < 0 ? error_set_errno(error, result, "cannot enter %s", rootfs) : 0;
}
