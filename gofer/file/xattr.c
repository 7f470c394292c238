/* Extended attributes. Only the user's namespace passes: the others hold capabilities, labels and access lists. */
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/host.h"
#include "gofer/file/server.h"

static bool is_user_attribute(const char *name)
{
    return !strncmp(name, FILE_XATTR_PREFIX, strlen(FILE_XATTR_PREFIX));
}

static int open_for_change(const struct server *server, struct target target, const char *name)
{
    struct stat status;

    if (!is_user_attribute(name))
        return -EOPNOTSUPP;
    int result = check_writable(server, target);
    return result < 0 ? result : target_open(server, target, O_PATH, &status);
}

int serve_get_xattr(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    const char *name = read_string(&exchange->request, XATTR_NAME_MAX);

    if (!read_finished(&exchange->request))
        return -BREACH;
    if (!is_user_attribute(name))
        return -ENODATA;
    struct stat status;
    AUTO_CLOSE int fd = target_open(server, target, O_PATH, &status);
    if (fd < 0)
        return fd;
    ssize_t size = MAY_STALL(getxattr(fd_name_of(fd).text, name, server->scratch, XATTR_SIZE_MAX));
    if (size < 0)
        return -errno;
    write_bytes(&exchange->reply, server->scratch, (size_t)size);
    return 0;
}

int serve_list_xattr(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    struct stat status;
    AUTO_CLOSE int fd = target_open(server, target, O_PATH, &status);
    if (fd < 0)
        return fd;
    char *names = (char *)server->scratch;
    ssize_t size = MAY_STALL(listxattr(fd_name_of(fd).text, names, XATTR_LIST_MAX));
    if (size < 0 && errno != EOPNOTSUPP)
        return -errno;

    size_t kept = 0;
    for (ssize_t position = 0; position < size;) {
        size_t name_size = strlen(names + position) + 1;
        if (is_user_attribute(names + position)) {
            memmove(names + kept, names + position, name_size);
            kept += name_size;
        }
        position += (ssize_t)name_size;
    }
    write_bytes(&exchange->reply, names, kept);
    return 0;
}

int serve_set_xattr(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    const char *name = read_string(&exchange->request, XATTR_NAME_MAX);
    size_t size;
    const void *value = read_bytes(&exchange->request, &size);
    uint32_t flags = read_u32(&exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    AUTO_CLOSE int fd = open_for_change(server, target, name);
    return fd < 0 ? fd : (int)host_result(setxattr(fd_name_of(fd).text, name, value, size, (int)flags));
}

int serve_remove_xattr(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    const char *name = read_string(&exchange->request, XATTR_NAME_MAX);

    if (!read_finished(&exchange->request))
        return -BREACH;
    AUTO_CLOSE int fd = open_for_change(server, target, name);
    return fd < 0 ? fd : (int)host_result(removexattr(fd_name_of(fd).text, name));
}
