/*
 * Makes and frees the VFS, and keeps the filesystems that hold pipes, sockets and other files without a name.
 */
#include "sentry/vfs/state.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"

static const struct {
    const char *type;
    uint64_t magic;
} anonymous_kinds[ANONYMOUS_COUNT] = {
    [ANONYMOUS_PIPES] = { "pipefs", PIPEFS_MAGIC },
    [ANONYMOUS_SOCKETS] = { "sockfs", SOCKFS_MAGIC },
    [ANONYMOUS_MEMORY] = { "tmpfs", TMPFS_MAGIC },
    [ANONYMOUS_OTHER] = { "anon_inodefs", ANON_INODE_FS_MAGIC },
};

static const struct superblock_ops anonymous_superblock_ops = { 0 };
static const struct inode_ops plain_inode_ops = { .change = inode_change_in_memory, .vouch = inode_vouch_for_good };
static const struct inode_ops shared_inode_ops = { 0 };

struct superblock *anonymous_superblock(struct kernel *kernel, enum anonymous_filesystem which)
{
    return &kernel->vfs->anonymous[which];
}

struct inode *anonymous_inode_new(struct task *task, enum anonymous_filesystem which, uint32_t mode)
{
    struct inode *inode = NEW(struct inode);

    if (inode)
        inode_init(inode, &plain_inode_ops, anonymous_superblock(task->kernel, which), mode, task->cred->uid.fs,
                   task->cred->gid.fs);
    return inode;
}

uint64_t vfs_new_device_number(struct kernel *kernel)
{
    return makedev(0, ++kernel->vfs->last_device);
}

static int make_internal_mount(struct vfs *vfs)
{
    vfs->shared_inode = NEW(struct inode);
    if (!vfs->shared_inode)
        return -ENOMEM;
    inode_init(vfs->shared_inode, &shared_inode_ops, &vfs->anonymous[ANONYMOUS_OTHER], 0600, 0, 0);

    AUTO_DENTRY struct dentry *root = dentry_new_detached(NULL, "", vfs->shared_inode);
    vfs->internal_mount = root ? mount_new(root, "none", 0) : NULL;
    return vfs->internal_mount ? 0 : -ENOMEM;
}

int vfs_init(struct kernel *kernel, struct error *error)
{
    struct vfs *vfs = NEW(struct vfs);

    if (!vfs)
        return error_set_errno(error, ENOMEM, "cannot set up the file tree");
    kernel->vfs = vfs;
    vfs->kernel = kernel;

    for (size_t i = 0; i < ANONYMOUS_COUNT; i++)
        superblock_init(&vfs->anonymous[i], &anonymous_superblock_ops, kernel, anonymous_kinds[i].type,
                        anonymous_kinds[i].magic);
    if (make_internal_mount(vfs) < 0) {
        vfs_destroy(kernel);
        return error_set_errno(error, ENOMEM, "cannot set up the file tree");
    }
    return 0;
}

void vfs_destroy(struct kernel *kernel)
{
    struct vfs *vfs = kernel->vfs;

    vfs_unmount_all(kernel);
    mount_put(vfs->internal_mount);
    inode_put(vfs->shared_inode);
    hash_destroy(&vfs->dentries);
    mem_free(TAKE(kernel->vfs));
}

void vfs_set_openers(struct kernel *kernel, MAY_WAIT special_opener *open_fifo, special_opener *open_device)
{
    kernel->vfs->open_fifo = open_fifo;
    kernel->vfs->open_device = open_device;
}
