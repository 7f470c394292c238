/*
 * Listing folders, and a task's working directory, root and umask.
 */
#include <string.h>

#include "base/memory.h"
#include "sentry/vfs/directory.h"
#include "syscalls/file/handlers.h"

/* The old record has the same length, but its name starts where the type now is, and its type is its last byte. */
static void rewrite_as_old_records(char *records, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        struct directory_record *record = (struct directory_record *)(records + offset);
        uint8_t type = record->type;

        memmove(records + offset + offsetof(struct directory_record, type), record->name, strlen(record->name) + 1);
        offset += record->length;
        records[offset - 1] = (char)type;
    }
}

static long list_directory(struct task *task, const struct syscall_args *args, bool old_layout)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FREE char *rewritten = NULL;
    const char *records = NULL;
    long size = file ? directory_peek(task, file, arg_u32(args, 2), &records) : -EBADF;

    if (size <= 0)
        return size;
    if (old_layout) {
        records = rewritten = mem_copy(records, size);
        if (!rewritten)
            return -ENOMEM;
        rewrite_as_old_records(rewritten, size);
    }
    if (copy_to_guest(task, arg_addr(args, 1), records, size) < 0)
        return -EFAULT;
    directory_advance(file, size);
    return size;
}

long sys_getdents(struct task *task, const struct syscall_args *args)
{
    return list_directory(task, args, true);
}

long sys_getdents64(struct task *task, const struct syscall_args *args)
{
    return list_directory(task, args, false);
}

long sys_getcwd(struct task *task, const struct syscall_args *args)
{
    char text[PATH_MAX];
    long length = fs_format_cwd(task, text, sizeof(text));

    if (length < 0)
        return length;
    if ((uint64_t)length >= arg_u64(args, 1))
        return -ERANGE;
    return copy_to_guest(task, arg_addr(args, 0), text, length + 1) < 0 ? -EFAULT : length + 1;
}

long sys_chdir(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), 0, &path);

    return status < 0 ? status : fs_change_directory(task, &path);
}

long sys_fchdir(struct task *task, const struct syscall_args *args)
{
    struct file *file = fd_table_peek(task->fds, arg_int(args, 0));
    AUTO_PATH struct path path = { 0 };
    int status = file ? file_get_path(file, &path) : -EBADF;

    return status < 0 ? status : fs_change_directory(task, &path);
}

long sys_chroot(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), 0, &path);

    return status < 0 ? status : fs_change_root(task, &path);
}

long sys_umask(struct task *task, const struct syscall_args *args)
{
    uint32_t old = task->fs->umask;

    task->fs->umask = arg_u32(args, 0) & ACCESSPERMS;
    return old;
}
