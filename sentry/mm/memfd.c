/* A memfd is an inode round a memory file. It can be opened again through /proc/PID/fd, and run. */
#include "sentry/mm/memfd.h"

#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/mm/memory_file.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"

#define EXECUTE_BITS 0111

struct memfd {
    struct inode inode;
    struct memory_file content;
    char label[MEMFD_NAME_SIZE + sizeof("/memfd: (deleted)")];
};

static struct memfd *memfd_of(struct inode *inode)
{
    return container_of(inode, struct memfd, inode);
}

static struct memory_file *content_of(struct file *file)
{
    return &memfd_of(file->inode)->content;
}

static void note_change(struct inode *inode)
{
    inode->attributes.size = memfd_of(inode)->content.size;
    inode_touch(inode);
}

static long memfd_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return memory_file_read(content_of(file), to, offset);
}

static long memfd_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    long written = memory_file_write(content_of(file), from, offset);
    if (written > 0)
        note_change(file->inode);
    return written;
}

static int64_t memfd_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    if (whence == SEEK_DATA || whence == SEEK_HOLE)
        return memory_file_seek(content_of(file), offset, whence);
    return file_seek_plain(task, file, offset, whence);
}

static long memfd_control(struct task *task, struct file *file, int command, uint64_t argument)
{
    unsigned seals = (unsigned)argument;

    if (command == F_GET_SEALS)
        return content_of(file)->seals;
    if (command != F_ADD_SEALS)
        return -EINVAL;
    if (!file_is_writable(file))
        return -EPERM;
    /* A file that is sealed as executable can no longer be written. */
    if ((seals & F_SEAL_EXEC) && (file->inode->attributes.mode & EXECUTE_BITS))
        seals |= F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
    return memory_file_add_seals(content_of(file), seals);
}

static int memfd_map_source(struct task *task, struct file *file, bool writable)
{
    return memory_file_map_source(content_of(file), writable);
}

static int memfd_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
    int error = memory_file_allocate(content_of(file), mode, offset, length);
    if (!error)
        note_change(file->inode);
    return error;
}

static const struct file_ops memfd_file_ops = {
    .read = memfd_read,
    .write = memfd_write,
    .seekable = true,
    .seek = memfd_seek,
    .control = memfd_control,
    .map_source = memfd_map_source,
    .allocate = memfd_allocate,
};

static int memfd_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    if (file_new(&memfd_file_ops, inode, flags, result) < 0)
        return -ENOMEM;
    (*result)->label = memfd_of(inode)->label;
    return 0;
}

static int memfd_refresh(struct task *task, struct inode *inode)
{
    inode->attributes.blocks = memory_file_allocated_bytes(&memfd_of(inode)->content) / 512;
    return 0;
}

static int memfd_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    struct memory_file *content = &memfd_of(inode)->content;

    if ((change->mask & CHANGE_MODE) && (content->seals & F_SEAL_EXEC) &&
        ((change->mode ^ inode->attributes.mode) & EXECUTE_BITS))
        return -EPERM;
    if (change->mask & CHANGE_SIZE) {
        int error = memory_file_truncate(content, change->size);
        if (error)
            return error;
        note_change(inode);
    }
    return inode_change_in_memory(task, inode, change);
}

static void memfd_destroy(struct inode *inode)
{
    memory_file_destroy(&memfd_of(inode)->content);
}

static const struct inode_ops memfd_inode_ops = {
    .open = memfd_open,
    .refresh = memfd_refresh,
    .change = memfd_change,
    .destroy = memfd_destroy,
};

int memfd_new(struct task *task, const char *name, unsigned flags, struct file **result)
{
    struct memfd *memfd = NEW(struct memfd);
    if (!memfd)
        return -ENOMEM;
    AUTO_INODE struct inode *inode = &memfd->inode;
    inode_init(inode, &memfd_inode_ops, anonymous_superblock(task->kernel, ANONYMOUS_MEMORY),
               S_IFREG | (flags & MFD_NOEXEC_SEAL ? 0666 : 0777), task->cred->uid.fs, task->cred->gid.fs);
    inode->attributes.nlink = 0;
    snprintf(memfd->label, sizeof(memfd->label), "/memfd:%s (deleted)", name);

    memory_file_init(&memfd->content, task->kernel);
    if (flags & MFD_NOEXEC_SEAL)
        memfd->content.seals = F_SEAL_EXEC;
    else if (flags & MFD_ALLOW_SEALING)
        memfd->content.seals = 0;
    return memfd_open(task, inode, O_RDWR, result);
}
