/* The guest's $HOME: empty but for copies of a few settings, and held from run to run where the sandbox lasts. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "store/entry.h"

/* It lies over no host folder, so it never lands. */
static void add_held_home(struct view_builder *builder)
{
    view_add(builder, (struct policy_mount){ .kind = POLICY_MOUNT_TMPFS,
                                             .writes = POLICY_WRITES_HELD,
                                             .origin = POLICY_ORIGIN_HOME,
                                             .area = HELD_AREA_HOME,
                                             .guest_path = builder->plan->home,
                                             .mode = 0700,
                                             .uid = builder->policy->identity.uid,
                                             .gid = builder->policy->identity.gid });
}

/* $HOME may be a folder that the sandbox has anyway, such as /tmp, or lie above one, such as /var. */
static bool would_cover_system(const struct view_builder *builder)
{
    for (size_t index = 0; index < builder->policy->mount_count; index++) {
        const struct policy_mount *mount = &builder->policy->mounts[index];

        if (mount->kind != POLICY_MOUNT_FOLDER && path_text_beneath(mount->guest_path, builder->plan->home))
            return true;
    }
    return false;
}

int view_add_home(struct view_builder *builder, struct error *error)
{
    const char *home = builder->plan->home;
    char path[PATH_MAX];

    /* Where $HOME is named through a link, the workspace and the toolchains are at the real path, so the home is too.
     */
    if (builder->host_home[0] && strcmp(home, builder->host_home) != 0 && realpath(home, path) &&
        strcmp(path, builder->host_home) == 0 && strcmp(path, "/") != 0) {
        if (!view_find_showing(builder, home) && !would_cover_system(builder))
            view_add_link(builder, home, path, POLICY_ORIGIN_HOME);
        mem_free(builder->plan->home);
        if (!(home = builder->plan->home = mem_strdup(path)))
            return error_set(error, "out of memory");
    }

    bool is_own_mount = !would_cover_system(builder);
    bool is_kept = is_own_mount && builder->holds_home;
    view_carry_git_settings(builder, is_kept);
    view_carry_trust(builder);
    view_carry_terminfo(builder);
    if (builder->failed)
        return error_set(error, "out of memory");
    if (is_kept)
        add_held_home(builder);
    else if (is_own_mount)
        view_add_tmpfs(builder, home, 0700, true);
    for (size_t index = 0; index < builder->home_names.count; index++)
        if (path_text_join(path, home, builder->home_names.items[index]))
            view_add_file(builder, path, builder->home_texts.items[index], true);
    return 0;
}
