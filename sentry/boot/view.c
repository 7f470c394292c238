/* Builds the mount tree. It asks the file gofer as little as it can, so that both start up side by side. */
#include "sentry/boot/view.h"

#include <linux/magic.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/core/config.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/host/volume.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/fs/sys/sys.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/ipc/pipe.h"
#include "sentry/net/unix/host.h"
#include "sentry/vfs/frozen.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/vfs.h"

#define KERNEL_FILESYSTEM_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

struct view {
    struct host_cache cache;
};

/* Finds a place, or invents it and the folders above it for the guest's first user. */
static int find_place(struct kernel *kernel, const char *guest_path, mode_t mode, struct path *place)
{
    const struct policy_identity *identity = &kernel->policy->identity;
    const struct new_node model = { .mode = mode, .uid = identity->uid, .gid = identity->gid };

    return vfs_create_as_kernel(kernel, guest_path, &model, place);
}

static int mount_at(struct kernel *kernel, const char *guest_path, struct inode *root, unsigned long flags)
{
    AUTO_PATH struct path place = { 0 };
    bool is_top = !mount_next(kernel, NULL);
    mode_t mode = inode_is_directory(root) ? S_IFDIR | 0755 : S_IFREG | 0644;
    int result = is_top ? 0 : find_place(kernel, guest_path, mode, &place);

    if (result < 0)
        return result;
    return mount_filesystem(is_top ? NULL : &place, root, root->superblock->type, flags | MOUNT_LOCKED);
}

static int mount_root(struct kernel *kernel, const struct policy_mount *mount, struct inode *root, unsigned long flags)
{
    return mount_at(kernel, mount->guest_path, root,
                    mount->writes == POLICY_WRITES_REFUSED ? flags | MS_RDONLY : flags);
}

static int new_tmpfs(struct kernel *kernel, const struct policy_mount *mount, struct inode **root)
{
    const struct tmpfs_options options = {
        .size_limit = mount->size ? mount->size : kernel->policy->limits.disk_bytes,
        .mode = mount->mode & ALLPERMS,
        .uid = mount->uid,
        .gid = mount->gid,
    };
    return tmpfs_new(kernel, &options, root);
}

/* Every tmpfs is known to be scratch space, but for the root and $HOME. What a container keeps is its engine's affair.
 */
static bool loses_changes(const struct policy *policy, const struct policy_mount *mount)
{
    bool is_scratch =
        mount->kind == POLICY_MOUNT_TMPFS && mount != policy->mounts && mount->origin != POLICY_ORIGIN_HOME;

    return !policy->command_is_init && mount->writes == POLICY_WRITES_VANISH && !is_scratch &&
           (mount->kind == POLICY_MOUNT_HOST || mount->kind == POLICY_MOUNT_TMPFS);
}

static int add_filesystem(struct kernel *kernel, uint32_t index)
{
    const struct policy_mount *mount = &kernel->policy->mounts[index];
    struct host_cache *cache = &kernel->view->cache;
    AUTO_INODE struct inode *root = NULL;
    unsigned long flags = (mount->no_exec ? MS_NOEXEC : 0) | (mount->no_setuid ? MS_NOSUID : 0);
    int result;

    if (mount->kind == POLICY_MOUNT_HOST && mount->writes == POLICY_WRITES_THROUGH) {
        result = volume_new(cache, index, &root);
    } else if (mount->kind == POLICY_MOUNT_HOST || mount->writes == POLICY_WRITES_HELD) {
        result = overlay_new(cache, index, &root);
    } else if (mount->kind == POLICY_MOUNT_TMPFS) {
        result = new_tmpfs(kernel, mount, &root);
    } else {
        result = mount->kind == POLICY_MOUNT_PROC ? procfs_new(kernel, &root) : sysfs_new(kernel, &root);
        flags = KERNEL_FILESYSTEM_FLAGS;
    }
    if (result < 0)
        return result;
    root->superblock->origin = mount;
    root->superblock->loses_changes = loses_changes(kernel->policy, mount);
    return mount_root(kernel, mount, root, flags);
}

/* Runtimes find their limits through the cgroup filesystem's line in the mount table. */
static int add_sys(struct kernel *kernel, uint32_t index)
{
    AUTO_FREE char *path = mem_format("%s/" SYS_CGROUP_FOLDER, kernel->policy->mounts[index].guest_path);
    AUTO_INODE struct inode *root = NULL;
    int result = path ? add_filesystem(kernel, index) : -ENOMEM;

    if (result < 0 || (result = cgroupfs_new(kernel, &root)) < 0)
        return result;
    return mount_at(kernel, path, root, KERNEL_FILESYSTEM_FLAGS | MS_RDONLY);
}

static int add_devices(struct kernel *kernel, const struct policy_mount *mount)
{
    int result = find_place(kernel, mount->guest_path, S_IFDIR | 0755, NULL);
    return result < 0 ? result : dev_mount(kernel, mount->guest_path);
}

/* It is a part of the system, such as /var, and does not merely lead somewhere. */
static int add_folder(struct kernel *kernel, const struct policy_mount *mount)
{
    const struct new_node model = { .mode = S_IFDIR | (mount->mode & ALLPERMS), .uid = mount->uid, .gid = mount->gid };
    AUTO_PATH struct path place = { 0 };
    int result = vfs_create_as_kernel(kernel, mount->guest_path, &model, &place);

    if (result == 0)
        path_inode(&place)->is_invented = false;
    return result;
}

/* An overlay or a volume covers the old entry by itself. */
static int clear_name(struct inode *directory, const char *name)
{
    AUTO_INODE struct inode *old = NULL;

    if (directory->superblock->magic != TMPFS_MAGIC || directory->ops->lookup(NULL, directory, name, &old) < 0)
        return 0;
    return directory->ops->remove(NULL, directory, name, old);
}

/* Puts a node at a path in place of whatever is there. Gives -EEXIST if that is a held change. */
static int replace_node(struct kernel *kernel, const char *guest_path, const struct new_node *model,
                        struct inode **result)
{
    const char *name = strrchr(guest_path, '/') + 1;
    AUTO_FREE char *folder = mem_strndup(guest_path, MAX((size_t)(name - 1 - guest_path), 1));
    AUTO_PATH struct path place = { 0 };
    int status = folder ? find_place(kernel, folder, S_IFDIR | 0755, &place) : -ENOMEM;

    if (status < 0)
        return status;
    struct inode *directory = path_inode(&place);
    if (!inode_is_directory(directory) || !directory->ops->create || !name[0])
        return -ENOTDIR;
    inode_forget_names(directory);
    status = clear_name(directory, name);
    return status < 0 ? status : directory->ops->create(NULL, directory, name, model, result);
}

static int fill_file(struct inode *inode, const char *text)
{
    AUTO_FILE struct file *file = NULL;
    struct guest_io bytes;
    long result = inode->ops->open(NULL, inode, O_WRONLY, &file);

    guest_io_init_local(&bytes, (char *)text, strlen(text));
    if (result == 0 && text[0])
        result = file->ops->write(NULL, file, &bytes, 0);
    return result < 0 ? (int)result : guest_io_left(&bytes) ? -ENOSPC : 0;
}

/* A volume's placeholder holds nothing, so the file lives in a tmpfs of its own and is mounted on it. */
static int mount_file(struct kernel *kernel, const struct policy_mount *mount, const struct new_node *model)
{
    AUTO_INODE struct inode *root = NULL;
    AUTO_INODE struct inode *file = NULL;
    int result = tmpfs_new(kernel, &(struct tmpfs_options){ .mode = 0700 }, &root);

    if (result < 0 || (result = root->ops->create(NULL, root, "file", model, &file)) < 0)
        return result;
    result = fill_file(file, mount->text);
    return result < 0 ? result : mount_at(kernel, mount->guest_path, file, 0);
}

static int add_node(struct kernel *kernel, uint32_t index, mode_t mode)
{
    const struct policy_mount *mount = &kernel->policy->mounts[index];
    const struct new_node model = { .mode = mode, .uid = mount->uid, .gid = mount->gid, .target = mount->text };
    AUTO_INODE struct inode *inode = NULL;
    int result = replace_node(kernel, mount->guest_path, &model, &inode);

    if (result == -EEXIST && mount->origin == POLICY_ORIGIN_DECOY)
        return mount_file(kernel, mount, &model);
    if (result < 0 || S_ISLNK(mode))
        return result == -EEXIST && !S_ISSOCK(mode) ? 0 : result;
    if (S_ISSOCK(mode))
        return unix_attach_host_socket(kernel, inode, index);
    return volume_owns(inode) ? mount_file(kernel, mount, &model) : fill_file(inode, mount->text);
}

static int add_mount(struct kernel *kernel, uint32_t index)
{
    const struct policy_mount *mount = &kernel->policy->mounts[index];

    switch (mount->kind) {
    case POLICY_MOUNT_FOLDER:
        return add_folder(kernel, mount);
    case POLICY_MOUNT_SYS:
        return add_sys(kernel, index);
    case POLICY_MOUNT_DEV:
        return add_devices(kernel, mount);
    case POLICY_MOUNT_FILE:
        return add_node(kernel, index, S_IFREG | (mount->mode & ALLPERMS));
    case POLICY_MOUNT_SYMLINK:
        return add_node(kernel, index, S_IFLNK | ACCESSPERMS);
    case POLICY_MOUNT_SOCKET:
        return add_node(kernel, index, S_IFSOCK | (mount->mode ? mount->mode & ALLPERMS : DEFFILEMODE));
    default:
        return add_filesystem(kernel, index);
    }
}

static int hide_place(struct kernel *kernel, const struct path *place)
{
    AUTO_INODE struct inode *root = NULL;
    AUTO_INODE struct inode *file = NULL;
    int result = tmpfs_new(kernel, &(struct tmpfs_options){ .mode = 0555 }, &root);

    if (result == 0 && !inode_is_directory(path_inode(place)))
        result = root->ops->create(NULL, root, "file", &(struct new_node){ .mode = S_IFREG | 0444 }, &file);
    return result < 0 ? result : mount_filesystem(place, file ? file : root, "tmpfs", MS_RDONLY | MOUNT_LOCKED);
}

static int add_restriction(struct kernel *kernel, const struct policy_restriction *restriction)
{
    AUTO_PATH struct path place = { 0 };
    int result = path_resolve_as_kernel(kernel, restriction->guest_path, WALK_FOLLOW, &place);

    if (result < 0)
        return result == -ENOENT || result == -ENOTDIR ? 0 : result;
    return restriction->hides ? hide_place(kernel, &place)
                              : mount_bind(&place, &place, MS_REC | MS_RDONLY | MOUNT_LOCKED);
}

static void freeze_above_workspace(struct kernel *kernel)
{
    for (const struct mount *mount = NULL; (mount = mount_next(kernel, mount));) {
        const struct policy_mount *origin = mount->superblock->origin;

        if (origin && (origin->origin == POLICY_ORIGIN_WORKSPACE || origin->origin == POLICY_ORIGIN_GIT_DIRECTORY))
            freeze_folders_above(mount);
    }
}

static int explain_failure(const char *path, int result, struct error *error)
{
    AUTO_BUFFER struct buffer shown = { 0 };

    buffer_append_printable(&shown, path, strlen(path));
    if (result == -ENOTDIR)
        return error_set(error,
                         "cannot mount %s: a file cannot take a folder's place, nor a folder a file's; "
                         "choose another path in the sandbox",
                         buffer_text(&shown));
    return error_set_errno(error, result, "cannot mount %s", buffer_text(&shown));
}

int view_init(struct kernel *kernel, struct error *error)
{
    kernel->view = NEW(struct view);
    if (!kernel->view || host_cache_init(&kernel->view->cache, kernel, kernel->config->file_gofer_fd) < 0 ||
        holder_init(&kernel->view->cache) < 0)
        return error_set_errno(error, ENOMEM, "cannot build the sandbox's file tree");

    vfs_set_openers(kernel, fifo_open, device_open);
    for (uint32_t i = 0; i < kernel->policy->mount_count; i++) {
        int result = add_mount(kernel, i);
        if (result < 0)
            return explain_failure(kernel->policy->mounts[i].guest_path, result, error);
    }
    freeze_above_workspace(kernel);
    for (size_t i = 0; i < kernel->policy->restriction_count; i++) {
        int result = add_restriction(kernel, &kernel->policy->restrictions[i]);
        if (result < 0)
            return explain_failure(kernel->policy->restrictions[i].guest_path, result, error);
    }
    return 0;
}

void view_destroy(struct kernel *kernel)
{
    host_events_stop(&kernel->view->cache);
    holder_let_go(kernel);
    vfs_unmount_all(kernel);
    holder_destroy(kernel);
    host_cache_destroy(&kernel->view->cache);
    mem_free(TAKE(kernel->view));
}
