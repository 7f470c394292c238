#include "review/attributes.h"

#include <sys/xattr.h>

#include "base/clock.h"
#include "base/host.h"

#define USER_PREFIX "user."

static bool is_held(const struct change *change, const char *name)
{
    struct wire_reader held = wire_reader_on(change->held->xattrs, change->held->xattrs_size);

    for (struct held_xattr attribute; held_next_xattr(&held, &attribute);)
        if (strcmp(attribute.name, name) == 0)
            return true;
    return false;
}

static bool file_has(int fd, const struct held_xattr *attribute)
{
    static char value[XATTR_SIZE_MAX];

    return fd >= 0 && fgetxattr(fd, attribute->name, value, sizeof value) == (ssize_t)attribute->size &&
           memcmp(value, attribute->value, attribute->size) == 0;
}

int attributes_compare(const struct change *change, int fd, attribute_visitor *visit, void *context)
{
    static char names[XATTR_LIST_MAX];
    struct wire_reader held = wire_reader_on(change->held->xattrs, change->held->xattrs_size);
    /* One that the host may have added since is not the guest's to remove. */
    bool may_remove = fd >= 0 && change->held->kind == HELD_MODIFIED &&
                      timespec_to_ns(change->host.st_ctim) <= MAX(change->held->node.ctime, change->held->base.ctime);
    ssize_t size = may_remove ? flistxattr(fd, names, sizeof names) : 0;
    int result = 0;

    for (const char *name = names; result == 0 && name - names < size; name += strlen(name) + 1)
        if (after_prefix(name, USER_PREFIX) && !is_held(change, name))
            result = visit(context, &(struct held_xattr){ name });
    for (struct held_xattr attribute; result == 0 && held_next_xattr(&held, &attribute);)
        if (after_prefix(attribute.name, USER_PREFIX) && !file_has(fd, &attribute))
            result = visit(context, &attribute);
    return result;
}

static int stop(void *context, const struct held_xattr *attribute)
{
    return 1;
}

bool attributes_differ(const struct change *change)
{
    AUTO_CLOSE int fd = S_ISREG(change->host.st_mode) || S_ISDIR(change->host.st_mode) ? change_open_old(change) : -1;

    return fd >= 0 && attributes_compare(change, fd, stop, NULL);
}

static int land(void *fd, const struct held_xattr *attribute)
{
    int result = attribute->value ? fsetxattr(*(int *)fd, attribute->name, attribute->value, attribute->size, 0)
                                  : fremovexattr(*(int *)fd, attribute->name);

    return result < 0 && errno != ENOTSUP ? -errno : 0;
}

int attributes_land(const struct change *change, int fd)
{
    return attributes_compare(change, fd, land, &fd);
}
