#include "cli/oci/places.h"

#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/rootfs.h"
#include "policy/path_text.h"
#include "support/files.h"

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

static int read_link(void *policy, const char *guest_path, char target[static PATH_MAX])
{
    char folder[PATH_MAX];

    if (!path_text_join(folder, guest_path, "..") ||
        strcmp(policy_mount_of(policy, guest_path)->guest_path, guest_path) == 0)
        return 0;
    AUTO_CLOSE int parent = place_open(policy, folder);
    ssize_t length = parent < 0 ? 0 : readlinkat(parent, path_text_last_name(guest_path), target, PATH_MAX - 1);
    return (int)MAX(length, 0);
}

int place_resolve(const struct policy *policy, const char *guest_path, char resolved[static PATH_MAX])
{
    return walk_links(guest_path, resolved, read_link, (void *)policy);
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
