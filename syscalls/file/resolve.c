/*
 * From a call's arguments to a place in the file tree.
 */
#include "sentry/testbed/testbed.h"
#include "syscalls/file/handlers.h"

int copy_name(struct task *task, char name[static PATH_MAX], guest_addr address)
{
    long length = copy_string_from_guest(task, name, address, PATH_MAX);

    return MIN(length, 0);
}

int resolve_name(struct task *task, int dirfd, const char *name, unsigned walk_flags, struct path *result)
{
    int status = path_resolve(task, dirfd, name, walk_flags, result);

    if (status < 0)
        testbed_judge_failed_look_up(task, name, status);
    return status;
}

int resolve_guest_name(struct task *task, int dirfd, guest_addr name, int at_flags, struct path *result)
{
    char text[PATH_MAX];
    int status = copy_name(task, text, name);

    return status < 0 ? status : resolve_name(task, dirfd, text, walk_flags_of(at_flags), result);
}

int resolve_descriptor(struct task *task, int fd, struct path *result)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, fd);

    return file ? file_get_path(file, result) : -EBADF;
}
