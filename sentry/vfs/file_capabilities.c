#include "sentry/vfs/file_capabilities.h"

#include <string.h>

#include "sentry/vfs/inode.h"

struct file_capabilities file_capabilities_parse(const void *value, size_t size)
{
    struct vfs_ns_cap_data stored = { 0 };

    if (size != XATTR_CAPS_SZ_2 && size != XATTR_CAPS_SZ_3)
        return (struct file_capabilities){ 0 };
    memcpy(&stored, value, size);
    uint32_t revision = size == XATTR_CAPS_SZ_2 ? VFS_CAP_REVISION_2 : VFS_CAP_REVISION_3;
    if ((stored.magic_etc & ~VFS_CAP_FLAGS_EFFECTIVE) != revision || stored.rootid != 0)
        return (struct file_capabilities){ 0 };
    return (struct file_capabilities){
        .is_present = true,
        .is_effective = stored.magic_etc & VFS_CAP_FLAGS_EFFECTIVE,
        .permitted = ((uint64_t)stored.data[1].permitted << 32 | stored.data[0].permitted) & CRED_ALL_CAPABILITIES,
        .inheritable = (uint64_t)stored.data[1].inheritable << 32 | stored.data[0].inheritable,
    };
}

struct file_capabilities file_capabilities_of(struct task *task, struct inode *inode)
{
    uint8_t value[XATTR_CAPS_SZ_3];
    long size =
        inode->ops->get_xattr ? inode->ops->get_xattr(task, inode, FILE_CAPABILITIES_NAME, value, sizeof(value)) : 0;

    return size > 0 ? file_capabilities_parse(value, size) : (struct file_capabilities){ 0 };
}

int file_capabilities_drop(struct task *task, struct inode *inode)
{
    if (!file_capabilities_of(task, inode).is_present)
        return 0;
    return inode->ops->remove_xattr(task, inode, FILE_CAPABILITIES_NAME);
}
