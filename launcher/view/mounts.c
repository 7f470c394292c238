#include <string.h>

#include "launcher/view/builder.h"
#include "policy/path_text.h"

void view_add(struct view_builder *builder, struct policy_mount mount)
{
    builder->failed |= policy_add_mount(builder->policy, &mount) < 0;
}

static void add_owned(struct view_builder *builder, struct policy_mount mount, bool is_users)
{
    if (is_users) {
        mount.origin = POLICY_ORIGIN_HOME;
        mount.uid = builder->policy->identity.uid;
        mount.gid = builder->policy->identity.gid;
    }
    mount.writes = POLICY_WRITES_VANISH;
    view_add(builder, mount);
}

void view_add_tmpfs(struct view_builder *builder, const char *path, uint32_t mode, bool is_users)
{
    struct policy_mount mount = { .kind = POLICY_MOUNT_TMPFS, .guest_path = (char *)path, .mode = mode };

    add_owned(builder, mount, is_users);
}

void view_add_file(struct view_builder *builder, const char *path, const char *text, bool is_users)
{
    struct policy_mount mount = {
        .kind = POLICY_MOUNT_FILE, .guest_path = (char *)path, .text = (char *)text, .mode = 0644
    };

    add_owned(builder, mount, is_users);
}

void view_add_link(struct view_builder *builder, const char *path, const char *target, enum policy_origin origin)
{
    struct policy_mount mount = {
        .kind = POLICY_MOUNT_SYMLINK, .origin = origin, .guest_path = (char *)path, .text = (char *)target, .mode = 0777
    };

    add_owned(builder, mount, false);
}

void view_add_vanishing(struct view_builder *builder, const char *path, enum policy_origin origin, bool is_file)
{
    struct policy_mount mount = {
        .kind = POLICY_MOUNT_HOST,
        .writes = builder->settings->read_only || is_file ? POLICY_WRITES_REFUSED : POLICY_WRITES_VANISH,
        .origin = origin,
        .guest_path = (char *)path,
        .host_path = (char *)path,
        .is_file = is_file,
        .public_only = origin == POLICY_ORIGIN_SYSTEM,
    };

    view_add(builder, mount);
}

const struct policy_mount *view_find_showing(const struct view_builder *builder, const char *path)
{
    const struct policy_mount *nearest = NULL;

    for (size_t index = 0; index < builder->policy->mount_count; index++) {
        const struct policy_mount *mount = &builder->policy->mounts[index];

        if (mount->kind != POLICY_MOUNT_FOLDER && path_text_beneath(path, mount->guest_path) &&
            (!nearest || strlen(mount->guest_path) >= strlen(nearest->guest_path)))
            nearest = mount;
    }
    bool shows = nearest && nearest->kind == POLICY_MOUNT_HOST && strcmp(nearest->guest_path, nearest->host_path) == 0;
    return shows ? nearest : NULL;
}
