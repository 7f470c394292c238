/* Brings a part of a toolchain into view, at the path that it has on the host. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "state/personal.h"
#include "support/files.h"

bool view_is_off_limits(const struct view_builder *builder, const char *path)
{
    return path_text_beneath(path, "/proc") || path_text_beneath(path, "/sys") || path_text_beneath(path, "/dev") ||
           policy_hide_above(builder->policy, path);
}

void view_show(struct view_builder *builder, const char *path, bool is_file)
{
    struct policy *policy = builder->policy;

    if (view_find_showing(builder, path) || folder_is_broad(path) || view_is_off_limits(builder, path))
        return;
    for (size_t index = policy->mount_count; index-- > 0;)
        if (policy->mounts[index].origin == POLICY_ORIGIN_TOOLCHAIN &&
            path_text_beneath(policy->mounts[index].guest_path, path))
            policy_remove_mount(policy, index);
    view_add_vanishing(builder, path, POLICY_ORIGIN_TOOLCHAIN, is_file);
}

static int show_link(void *context, const char *path, char target[static PATH_MAX])
{
    struct view_builder *builder = context;
    ssize_t length = readlink(path, target, PATH_MAX - 1);

    if (length <= 0)
        return 0;
    target[length] = '\0';
    if (view_is_off_limits(builder, path))
        return -EACCES;

    const struct policy_mount *same = policy_mount_of(builder->policy, path);
    if (!view_find_showing(builder, path) && !(same && strcmp(same->guest_path, path) == 0))
        view_add_link(builder, path, target, POLICY_ORIGIN_TOOLCHAIN);
    return (int)length;
}

void view_show_links(struct view_builder *builder, const char *path)
{
    char resolved[PATH_MAX];

    walk_links(path, resolved, show_link, builder);
}

void view_show_part(struct view_builder *builder, const char *folder, const char *part)
{
    char named[PATH_MAX], real[PATH_MAX];
    struct stat status;

    if (!path_text_join(named, folder, part) || stat(named, &status) < 0 ||
        !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) || !realpath(named, real))
        return;
    view_show(builder, real, S_ISREG(status.st_mode));
    if (strcmp(named, real) != 0)
        view_show_links(builder, named);
}
