#include "cli/oci/places.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/rootfs.h"
#include "policy/path_text.h"

#define MOST_LINKS 40

/* The host folder that holds a path, or NULL; `*rest` is the way from there. */
static const struct policy_mount *host_folder_of(const struct policy *policy, const char *guest_path, const char **rest)
{
    const struct policy_mount *mount = policy_mount_of(policy, guest_path);

    if (!mount || mount->kind != POLICY_MOUNT_HOST || mount->is_file)
        return NULL;
    *rest = path_text_beneath(guest_path, mount->guest_path);
    return mount;
}

int place_open(const struct policy *policy, const char *guest_path)
{
    const char *rest;
    const struct policy_mount *mount = host_folder_of(policy, guest_path, &rest);

    return mount ? rootfs_open(mount->host_path, *rest ? rest : "/") : -ENOENT;
}

static bool read_link(const struct policy *policy, const char *guest_path, char target[static PATH_MAX])
{
    char folder[PATH_MAX];

    if (!path_text_join(folder, guest_path, "..") ||
        strcmp(policy_mount_of(policy, guest_path)->guest_path, guest_path) == 0)
        return false;
    AUTO_CLOSE int parent = place_open(policy, folder);
    ssize_t length = parent < 0 ? -1 : readlinkat(parent, path_text_last_name(guest_path), target, PATH_MAX - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

int place_resolve(const struct policy *policy, const char *guest_path, char resolved[static PATH_MAX])
{
    char left[PATH_MAX], target[PATH_MAX];
    int links = 0;

    if (snprintf(left, sizeof left, "%s", guest_path) >= PATH_MAX)
        return -ENAMETOOLONG;
    strcpy(resolved, "/");
    for (char *rest = left; rest;) {
        if (!path_text_join(resolved, resolved, strsep(&rest, "/")))
            return -ENAMETOOLONG;
        if (!read_link(policy, resolved, target))
            continue;
        if (++links > MOST_LINKS)
            return -ELOOP;
        size_t length = strlen(target);
        if ((size_t)snprintf(target + length, PATH_MAX - length, "/%s", rest ? rest : "") >= PATH_MAX - length ||
            !path_text_join(resolved, resolved, target[0] == '/' ? "/" : ".."))
            return -ENAMETOOLONG;
        rest = strcpy(left, target);
    }
    return 0;
}

int place_make(const struct policy *policy, const char *guest_path, bool is_file)
{
    const char *rest;
    const struct policy_mount *mount = host_folder_of(policy, guest_path, &rest);

    if (!mount || (mount != policy->mounts && mount->writes != POLICY_WRITES_THROUGH))
        return 0;
    int result = rootfs_make(mount->host_path, rest, is_file);
    return result == -EROFS ? 0 : result;
}
