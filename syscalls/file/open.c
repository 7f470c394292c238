/*
 * open, creat, openat and openat2. The older calls ignore flags that they do not know; openat2 refuses them.
 */
#include <linux/openat2.h>

#include "sentry/task/guest.h"
#include "sentry/testbed/testbed.h"
#include "syscalls/file/handlers.h"

#define KNOWN_FLAGS                                                                                            \
    (O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_ASYNC | O_DIRECT | \
     OPEN_LARGE_FILE | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_PATH | O_TMPFILE)
#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define NAMELESS (O_TMPFILE & ~O_DIRECTORY)

static const struct {
    uint64_t resolve;
    unsigned walk;
} restrictions[] = {
    { RESOLVE_NO_XDEV, WALK_NO_MOUNT_CROSSING }, { RESOLVE_NO_MAGICLINKS, WALK_NO_MAGIC_LINKS },
    { RESOLVE_NO_SYMLINKS, WALK_NO_LINKS },      { RESOLVE_BENEATH, WALK_BENEATH },
    { RESOLVE_IN_ROOT, WALK_IN_ROOT },           { RESOLVE_CACHED, 0 }, /* no walk of ours waits */
};

static bool flags_agree(int flags)
{
    if ((flags & O_CREAT) && (flags & O_DIRECTORY))
        return false;
    return !(flags & NAMELESS) || ((flags & O_DIRECTORY) && (flags & O_ACCMODE) != O_RDONLY);
}

static long open_and_install(struct task *task, int dirfd, guest_addr address, struct open_request request)
{
    AUTO_FILE struct file *file = NULL;
    char name[PATH_MAX];

    if (!flags_agree(request.flags))
        return -EINVAL;
    int status = copy_name(task, name, address);
    if (status < 0)
        return status;
    if (name[0] != '\0' && !fd_available(task))
        return -EMFILE;
    if (request.flags & (O_SYNC & ~O_DSYNC))
        request.flags |= O_DSYNC;

    status = vfs_open(task, dirfd, name, &request, &file);
    if (status < 0) {

        testbed_judge_failed_open(task, name, request.flags, status);
        return status;
    }
    testbed_judge_open(task, file, request.flags);
    return fd_install(task, file, request.flags & O_CLOEXEC);
}

static long open_leniently(struct task *task, int dirfd, guest_addr name, int flags, uint32_t mode)
{
    flags &= flags & O_PATH ? PATH_FLAGS : KNOWN_FLAGS;
    return open_and_install(task, dirfd, name, (struct open_request){ .flags = flags, .mode = mode });
}

long sys_open(struct task *task, const struct syscall_args *args)
{
    return open_leniently(task, AT_FDCWD, arg_addr(args, 0), arg_int(args, 1), arg_u32(args, 2));
}

long sys_creat(struct task *task, const struct syscall_args *args)
{
    return open_leniently(task, AT_FDCWD, arg_addr(args, 0), O_CREAT | O_WRONLY | O_TRUNC, arg_u32(args, 1));
}

long sys_openat(struct task *task, const struct syscall_args *args)
{
    return open_leniently(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), arg_u32(args, 3));
}

static int decode_how(const struct open_how *how, struct open_request *request)
{
    uint64_t allowed_flags = how->flags & O_PATH ? PATH_FLAGS : KNOWN_FLAGS;
    uint64_t allowed_mode = how->flags & (O_CREAT | NAMELESS) ? ALLPERMS : 0;
    uint64_t unknown = how->resolve;

    *request = (struct open_request){ .flags = how->flags, .mode = how->mode };
    for (size_t i = 0; i < ARRAY_SIZE(restrictions); i++) {
        if (how->resolve & restrictions[i].resolve)
            request->walk_flags |= restrictions[i].walk;
        unknown &= ~restrictions[i].resolve;
    }
    if (unknown || (how->flags & ~allowed_flags) || (how->mode & ~allowed_mode))
        return -EINVAL;
    if ((how->resolve & RESOLVE_BENEATH) && (how->resolve & RESOLVE_IN_ROOT))
        return -EINVAL;
    return (how->resolve & RESOLVE_CACHED) && (how->flags & (O_TRUNC | O_CREAT | NAMELESS)) ? -EAGAIN : 0;
}

long sys_openat2(struct task *task, const struct syscall_args *args)
{
    struct open_how how;
    struct open_request request = { 0 };
    size_t size = arg_u64(args, 3);
    int status =
        size < sizeof(how) ? -EINVAL : copy_extensible_from_guest(task, &how, sizeof(how), arg_addr(args, 2), size);

    if (status == 0)
        status = decode_how(&how, &request);
    return status < 0 ? status : open_and_install(task, arg_int(args, 0), arg_addr(args, 1), request);
}
