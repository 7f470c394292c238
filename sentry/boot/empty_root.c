#include "sentry/boot/empty_root.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/start.h"

/* What Linux shows for an id that has no mapping, so mapping ours to it changes nothing that the sentry sees. */
#define OVERFLOW_ID 65534

/* fsopen's, which the headers of glibc and Linux cannot both give. */
enum {
    MOUNT_CLOSE_ON_EXEC = 1,
    MOUNT_SET_FLAG = 0,
    MOUNT_CREATE = 6,
    MOUNT_RECONFIGURE = 7,
};

static void write_setting(int folder, const char *name, const char *text)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);

    host_write_all(fd, text, strlen(text));
}

/* Only ids that are mapped can make a folder. Outside a user namespace this fails, and is not needed. */
static void map_ids(int own_proc, uid_t uid, gid_t gid)
{
    char line[64];

    write_setting(own_proc, "setgroups", "deny");
    snprintf(line, sizeof line, "%d %u 1", OVERFLOW_ID, uid);
    write_setting(own_proc, "uid_map", line);
    snprintf(line, sizeof line, "%d %u 1", OVERFLOW_ID, gid);
    write_setting(own_proc, "gid_map", line);
}

static bool name_the_stub(void)
{
    return mkdir("/dev", 0700) == 0 && mkdir("/dev/fd", 0700) == 0 && mkdir(PLATFORM_STUB_PATH, 0) == 0;
}

/* The filesystem is attached nowhere, which is quicker than pivot_root. */
bool empty_root_enter(uid_t uid, gid_t gid)
{
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
        return false;
    AUTO_CLOSE int own_proc = open("/proc/self", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tmpfs", MOUNT_CLOSE_ON_EXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, MOUNT_CREATE, NULL, NULL, 0) < 0)
        return false;
    /* It stays open: closing it makes the host wait for a grace period. */
    int root = (int)syscall(SYS_fsmount, context, MOUNT_CLOSE_ON_EXEC, 0);
    if (root < 0 || fchdir(root) < 0 || chroot(".") < 0)
        return false;

    int result = platform_try_exec();
    /* TOMOYO is on in Debian's kernels, and until late 2024 it ran only a program whose name exists. */
    if (result == -ENOENT) {
        map_ids(own_proc, uid, gid);
        result = name_the_stub() ? platform_try_exec() : result;
    }
    return result == 0 && syscall(SYS_fsconfig, context, MOUNT_SET_FLAG, "ro", NULL, 0) == 0 &&
           syscall(SYS_fsconfig, context, MOUNT_RECONFIGURE, NULL, NULL, 0) == 0;
}
