#include "cli/oci/rootfs.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "state/personal.h"

#define PASSWD_MAX_BYTES (16 * MIB)

int rootfs_open(const char *rootfs, const char *guest_path)
{
    AUTO_CLOSE int root = open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = root < 0 ? -errno : -EAGAIN;

    /* A rename anywhere on the host can make a walk through ".." ask to be tried again. */
    for (int attempt = 0; attempt < 16 && fd == -EAGAIN; attempt++)
        fd = host_open(root, guest_path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    return fd;
}

/* The mode does not depend on the engine's umask. Another container may be making the same name. */
static int make_node(int parent, const char *name, bool is_file)
{
    mode_t mask = umask(0);
    long result = host_result(is_file ? mknodat(parent, name, S_IFREG | 0644, 0) : mkdirat(parent, name, 0755));

    umask(mask);
    return result == -EEXIST ? 0 : (int)result;
}

int rootfs_make(const char *rootfs, const char *guest_path, bool is_file)
{
    AUTO_FREE char *path = mem_strdup(guest_path);
    if (!path)
        return -ENOMEM;
    AUTO_CLOSE int parent = rootfs_open(rootfs, "/");

    for (size_t start = strspn(path, "/"); parent >= 0 && path[start]; start += strspn(path + start, "/")) {
        size_t end = start + strcspn(path + start, "/");
        path[end] = '\0';
        int folder = rootfs_open(rootfs, path);
        if (folder == -ENOENT) {
            int made = make_node(parent, path + start, is_file && !guest_path[end]);
            folder = made < 0 ? made : rootfs_open(rootfs, path);
        }
        close_variable(&parent);
        parent = folder;
        path[end] = guest_path[end];
        start = end;
    }
    return MIN(parent, 0);
}

char *rootfs_home_of(const char *rootfs, uint32_t uid)
{
    AUTO_CLOSE int fd = rootfs_open(rootfs, "/etc/passwd");
    struct stat status;
    bool is_usable = fd >= 0 && host_fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                     (size_t)status.st_size <= PASSWD_MAX_BYTES;
    const char *home = is_usable ? listed_home(path_of_fd(fd).text, uid) : NULL;

    return mem_strdup(home && *home ? home : "/");
}
