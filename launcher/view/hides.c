/* What the guest does not see even within a granted tree, and where it sees secrets: our own files, --hide and --show.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "state/guest_made.h"
#include "support/files.h"
#include "support/say.h"

/* Takes a glob over host paths. Returns 0 or -ENOMEM. */
typedef int glob_taker(struct policy *policy, const char *glob);

static void hide_own_file(struct view_builder *builder, const char *named)
{
    char path[PATH_MAX];

    if (named && resolve_future_path(named, path) == 0)
        builder->failed |= policy_add_hide(builder->policy, POLICY_HIDE_OWN_FILE, false, path) < 0;
}

void view_hide_secrets(struct view_builder *builder)
{
    const struct settings *settings = builder->settings;
    char state[PATH_MAX];
    struct error ignored;

    view_hide_credentials(builder);
    if (state_root(state, &ignored) == 0)
        hide_own_file(builder, state);
    for (size_t index = 0; index < settings->policy_files.count; index++)
        hide_own_file(builder, settings->policy_files.items[index]);
    hide_own_file(builder, settings->result_file);
    hide_own_file(builder, settings->audit_file);
    hide_own_file(builder, settings->learn_file);
    hide_own_file(builder, settings->trace_file);
}

/* Adds what `glob` matches beneath `folder`, whose own name is taken literally. */
static void add_beneath(struct view_builder *builder, glob_taker *take, const char *folder, const char *between,
                        const char *glob)
{
    AUTO_BUFFER struct buffer pattern = { 0 };
    char normal[PATH_MAX];

    append_literal_glob(&pattern, folder);
    buffer_format(&pattern, "/%s%s", between, glob);
    builder->failed |=
        pattern.failed || !path_text_join(normal, "/", pattern.data) || take(builder->policy, normal) < 0;
}

/* An absolute glob may be in the host's terms or in the guest's, and may lead through a link. */
static void add_absolute(struct view_builder *builder, glob_taker *take, const char *glob)
{
    char normal[PATH_MAX], fixed[PATH_MAX], real[PATH_MAX];

    path_text_join(normal, "/", glob);
    add_beneath(builder, take, "", "", normal);

    const struct policy_mount *mount = policy_mount_of(builder->policy, normal);
    if (mount && mount->kind == POLICY_MOUNT_HOST && strcmp(mount->guest_path, mount->host_path) != 0)
        add_beneath(builder, take, mount->host_path, "", path_text_beneath(normal, mount->guest_path));

    strcpy(fixed, normal);
    while (strpbrk(fixed, "*?[") && path_text_go_up(fixed))
        continue;
    if (realpath(fixed, real) && strcmp(real, fixed) != 0)
        add_beneath(builder, take, real, "", path_text_beneath(normal, fixed));
}

/* As in .gitignore, a glob with no slash before its end matches at any depth. */
static void add_relative(struct view_builder *builder, glob_taker *take, const char *glob)
{
    const char *slash = strchr(glob, '/');
    const char *between = slash && slash[1] ? "" : "**/";
    char current[PATH_MAX];

    for (size_t index = 0; index < builder->policy->mount_count; index++) {
        const struct policy_mount *mount = &builder->policy->mounts[index];
        bool is_users = mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_VOLUME;

        if (is_users && mount->kind == POLICY_MOUNT_HOST && !mount->is_file)
            add_beneath(builder, take, mount->host_path, between, glob);
    }

    const char *workspace = builder->workspace->path;
    const char *inside =
        workspace[0] && getcwd(current, sizeof(current)) ? path_text_beneath(current, workspace) : NULL;
    if (inside && *inside && !*between)
        add_beneath(builder, take, current, "", glob);
}

static void add_globs(struct view_builder *builder, glob_taker *take, const struct strings *globs)
{
    for (size_t index = 0; index < globs->count; index++) {
        if (globs->items[index][0] == '/')
            add_absolute(builder, take, globs->items[index]);
        else
            add_relative(builder, take, globs->items[index]);
    }
}

static int take_hide(struct policy *policy, const char *glob)
{
    return policy_add_hide(policy, POLICY_HIDE_FLAG, true, glob);
}

/* To show `.env` is to show what is behind it, if it is a link. */
static void show_behind_links(struct view_builder *builder)
{
    const struct strings *globs = &builder->settings->shows;
    char path[PATH_MAX], real[PATH_MAX];

    for (size_t index = 0; index < globs->count; index++) {
        const char *folders[] = { builder->workspace->path, builder->plan->directory };
        for (size_t which = 0; which < ARRAY_SIZE(folders); which++)
            if (folders[which] && folders[which][0] && path_text_join(path, folders[which], globs->items[index]) &&
                realpath(path, real) && strcmp(real, path) != 0)
                add_beneath(builder, policy_add_show, real, "", "");
    }
}

/* A volume that names one file, or lies in a credential's folder, is a grant of the secret. An image has none of the
 * user's. */
static bool should_mask(const struct policy *policy, const struct policy_mount *mount)
{
    if (mount->kind != POLICY_MOUNT_HOST || mount->origin == POLICY_ORIGIN_HOME || mount->origin == POLICY_ORIGIN_DECOY)
        return false;
    if (mount->origin == POLICY_ORIGIN_VOLUME)
        return !mount->is_file && !policy_hide_above(policy, mount->host_path);
    return strcmp(mount->guest_path, mount->host_path) == 0 || strcmp(mount->guest_path, "/") != 0;
}

void view_apply_globs(struct view_builder *builder)
{
    struct policy *policy = builder->policy;

    for (struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        mount->masks_secrets = should_mask(policy, mount);
    guest_made_recall(policy);
    add_globs(builder, take_hide, &builder->settings->hides);
    add_globs(builder, policy_add_show, &builder->settings->shows);
    show_behind_links(builder);
}
