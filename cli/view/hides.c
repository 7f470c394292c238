/* What the guest does not see even within a granted tree: credentials, our own files, and --hide. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/support/files.h"
#include "cli/view/builder.h"
#include "policy/credentials.h"
#include "policy/path_text.h"

static void hide(struct view_builder *builder, enum policy_hide_reason reason, bool is_glob, const char *pattern)
{
    builder->failed |= policy_add_hide(builder->policy, reason, is_glob, pattern) < 0;
}

/* The file may be a link into the workspace, as in a repository of dotfiles, so its real place is hidden too. */
static void hide_credential(struct view_builder *builder, const char *folder, const char *name)
{
    char path[PATH_MAX], real[PATH_MAX];

    if (!folder || folder[0] != '/' || !path_text_join(path, folder, name))
        return;
    hide(builder, POLICY_HIDE_CREDENTIAL, false, path);
    if (access(path, F_OK) == 0 && realpath(path, real) && strcmp(real, path) != 0)
        hide(builder, POLICY_HIDE_CREDENTIAL, false, real);
}

static void hide_own_file(struct view_builder *builder, const char *named)
{
    char path[PATH_MAX];

    if (named && resolve_future_path(named, path) == 0)
        hide(builder, POLICY_HIDE_OWN_FILE, false, path);
}

void view_hide_secrets(struct view_builder *builder)
{
    const struct settings *settings = builder->settings;
    const char *config_home = getenv("XDG_CONFIG_HOME");
    char state[PATH_MAX];
    struct error ignored;

    for (const struct credential_file *file = credential_files; file->path; file++) {
        hide_credential(builder, builder->host_home, file->path);
        if (after_prefix(file->path, ".config/"))
            hide_credential(builder, config_home, after_prefix(file->path, ".config/"));
        if (after_prefix(file->path, ".cargo/"))
            hide_credential(builder, getenv("CARGO_HOME"), after_prefix(file->path, ".cargo/"));
    }

    if (state_root(state, &ignored) == 0)
        hide_own_file(builder, state);
    for (size_t index = 0; index < settings->policy_files.count; index++)
        hide_own_file(builder, settings->policy_files.items[index]);
    hide_own_file(builder, settings->result_file);
    hide_own_file(builder, settings->audit_file);
    hide_own_file(builder, settings->learn_file);
    hide_own_file(builder, settings->trace_file);
}

/* Hides what `glob` matches beneath `folder`, whose own name is taken literally. */
static void hide_beneath(struct view_builder *builder, const char *folder, const char *between, const char *glob)
{
    AUTO_BUFFER struct buffer pattern = { 0 };
    char normal[PATH_MAX];

    for (; *folder; folder++) {
        if (strchr("*?[\\", *folder))
            buffer_append_char(&pattern, '\\');
        buffer_append_char(&pattern, *folder);
    }
    buffer_format(&pattern, "/%s%s", between, glob);
    if (pattern.failed || !path_text_join(normal, "/", pattern.data))
        builder->failed = true;
    else
        hide(builder, POLICY_HIDE_FLAG, true, normal);
}

/* An absolute glob may be in the host's terms or in the guest's, and may lead through a link. */
static void hide_absolute(struct view_builder *builder, const char *glob)
{
    char normal[PATH_MAX], fixed[PATH_MAX], real[PATH_MAX];

    path_text_join(normal, "/", glob);
    hide_beneath(builder, "", "", normal);

    const struct policy_mount *mount = policy_mount_of(builder->policy, normal);
    if (mount && mount->kind == POLICY_MOUNT_HOST && strcmp(mount->guest_path, mount->host_path) != 0)
        hide_beneath(builder, mount->host_path, "", path_text_beneath(normal, mount->guest_path));

    strcpy(fixed, normal);
    while (strpbrk(fixed, "*?[") && path_text_go_up(fixed))
        continue;
    if (realpath(fixed, real) && strcmp(real, fixed) != 0)
        hide_beneath(builder, real, "", path_text_beneath(normal, fixed));
}

/* As in .gitignore, a glob with no slash before its end matches at any depth. */
static void hide_relative(struct view_builder *builder, const char *glob)
{
    const char *slash = strchr(glob, '/');
    const char *between = slash && slash[1] ? "" : "**/";
    char current[PATH_MAX];

    for (size_t index = 0; index < builder->policy->mount_count; index++) {
        const struct policy_mount *mount = &builder->policy->mounts[index];
        bool is_users = mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_VOLUME;

        if (is_users && mount->kind == POLICY_MOUNT_HOST && !mount->is_file)
            hide_beneath(builder, mount->host_path, between, glob);
    }

    const char *workspace = builder->workspace->path;
    const char *inside =
        workspace[0] && getcwd(current, sizeof(current)) ? path_text_beneath(current, workspace) : NULL;
    if (inside && *inside && !*between)
        hide_beneath(builder, current, "", glob);
}

void view_hide_globs(struct view_builder *builder)
{
    const struct strings *globs = &builder->settings->hides;

    for (size_t index = 0; index < globs->count; index++) {
        if (globs->items[index][0] == '/')
            hide_absolute(builder, globs->items[index]);
        else
            hide_relative(builder, globs->items[index]);
    }
}
