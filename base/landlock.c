/* Landlock, with its own definitions, since the host may be newer than our headers. */
#include "base/confine.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

enum {
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,

    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_DIR = 1 << 4,
    FS_REMOVE_FILE = 1 << 5,
    FS_MAKE_DIR = 1 << 7,
    FS_MAKE_REG = 1 << 8,
    FS_MAKE_SOCK = 1 << 9,
    FS_MAKE_FIFO = 1 << 10,
    FS_MAKE_SYM = 1 << 12,
    FS_REFER = 1 << 13,     /* version 2 */
    FS_TRUNCATE = 1 << 14,  /* version 3 */
    FS_IOCTL_DEV = 1 << 15, /* version 5 */
    FS_FIRST_VERSION = FS_REFER - 1,

    NET_BIND_AND_CONNECT = 3,      /* version 4 */
    SCOPE_SOCKETS_AND_SIGNALS = 3, /* version 6 */

    READING = FS_READ_FILE | FS_READ_DIR,
    WRITING = FS_WRITE_FILE | FS_REMOVE_DIR | FS_REMOVE_FILE | FS_MAKE_DIR | FS_MAKE_REG | FS_MAKE_SOCK | FS_MAKE_FIFO |
              FS_MAKE_SYM | FS_REFER | FS_TRUNCATE,
    ON_A_FILE = FS_READ_FILE | FS_WRITE_FILE | FS_TRUNCATE,
};

struct ruleset {
    uint64_t handled_fs, handled_net, scoped;
};

struct __attribute__((packed)) path_rule {
    uint64_t allowed;
    int32_t fd;
};

int landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    return (int)MAX(version, 0);
}

/* An enclosing sandbox may filter any of the calls, or have used up the 16 domains that can be stacked. */
static int landlock_result(long result)
{
    return result < 0 && (errno == EPERM || errno == EACCES || errno == E2BIG) ? -ENOSYS : (int)host_result(result);
}

static int add_grant(int ruleset, const struct landlock_grant *grant, uint64_t handled)
{
    uint64_t rights = grant->only_sockets ? FS_MAKE_SOCK : READING | (grant->writable ? WRITING : 0);
    struct path_rule rule = { .allowed = rights & handled, .fd = grant->fd };
    struct stat status;
    int result = host_fstat(grant->fd, &status);

    if (result < 0)
        return result;
    if (!S_ISDIR(status.st_mode))
        rule.allowed &= ON_A_FILE;
    return landlock_result(syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0));
}

int confine_landlock(const struct landlock_grant *grants, size_t count, bool network)
{
    int version = landlock_version();

    if (version == 0)
        return -ENOSYS;
    struct ruleset handled = {
        .handled_fs = FS_FIRST_VERSION | (version >= LANDLOCK_WITH_MOVES ? FS_REFER : 0) |
                      (version >= 3 ? FS_TRUNCATE : 0) | (version >= 5 ? FS_IOCTL_DEV : 0),
        .handled_net = version >= 4 && !network ? NET_BIND_AND_CONNECT : 0,
        .scoped = version >= LANDLOCK_WITH_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0,
    };
    AUTO_CLOSE int ruleset = landlock_result(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0));
    if (ruleset < 0)
        return ruleset;
    for (size_t i = 0; i < count; i++) {
        int result = add_grant(ruleset, &grants[i], handled.handled_fs);
        if (result < 0)
            return result;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return landlock_result(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

/* It is granted one tree, as a gofer is, and tries another. */
static bool is_kept_to_one_tree(void)
{
    const struct landlock_grant grant = { .fd = open("/proc", O_PATH | O_CLOEXEC) };

    return confine_landlock(&grant, 1, false) == 0 && open("/", O_RDONLY | O_CLOEXEC) < 0 && errno == EACCES;
}

bool landlock_probe(void)
{
    return landlock_version() > 0 && host_try_in_child(is_kept_to_one_tree);
}
