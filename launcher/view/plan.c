#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "settings/seccomp_profile.h"
#include "store/entry.h"

#define FALLBACK_HOME "/home/sandbox"
#define FALLBACK_SPILL_FOLDER "/var/tmp"

static void find_home(struct view_builder *builder)
{
    const char *home = getenv("HOME");
    char named[PATH_MAX];
    bool is_usable = home && home[0] == '/' && path_text_join(named, "/", home) && strcmp(named, "/") != 0 &&
                     !path_text_beneath(named, "/dev") && !path_text_beneath(named, "/proc");

    if (!home || !realpath(home, builder->host_home))
        builder->host_home[0] = '\0';
    builder->plan->home = mem_strdup(is_usable ? named : FALLBACK_HOME);
}

static void add_workspace_tree(struct view_builder *builder, const char *path, enum held_area area)
{
    static const enum policy_writes writes[] = {
        [WORKSPACE_HOLD] = POLICY_WRITES_HELD,
        [WORKSPACE_WRITE] = POLICY_WRITES_THROUGH,
        [WORKSPACE_READ] = POLICY_WRITES_REFUSED,
    };
    const struct policy_mount mount = {
        .kind = POLICY_MOUNT_HOST,
        .area = (char)area,
        .writes = writes[builder->settings->workspace_mode],
        .origin = area == HELD_AREA_GIT ? POLICY_ORIGIN_GIT_DIRECTORY : POLICY_ORIGIN_WORKSPACE,
        .guest_path = (char *)path,
        .host_path = (char *)path,
        .live = true,
    };

    view_add(builder, mount);
}

static int add_workspace(struct view_builder *builder, struct error *error)
{
    const struct workspace *workspace = builder->workspace;

    if (!workspace->path[0])
        return 0;
    if (policy_hide_above(builder->policy, workspace->path))
        return error_set(error,
                         "%s holds credentials or our own state, so it cannot be the workspace; run somewhere "
                         "else, or grant it with -v and --workspace-mode none",
                         workspace->path);
    add_workspace_tree(builder, workspace->path, HELD_AREA_WORKSPACE);
    if (workspace->git_directory[0])
        add_workspace_tree(builder, workspace->git_directory, HELD_AREA_GIT);
    return 0;
}

/* Mounts are made in the order of their paths, so /bin/tool must become /usr/bin/tool to come after /usr. */
static void add_volume_past_links(struct view_builder *builder, struct policy_mount volume)
{
    const struct policy *policy = builder->policy;
    char path[PATH_MAX];

    for (const struct policy_mount *link = policy->mounts; link < policy->mounts + policy->mount_count; link++) {
        const char *rest = path_text_beneath(volume.guest_path, link->guest_path);

        if (link->kind == POLICY_MOUNT_SYMLINK && rest && path_text_join(path, link->guest_path, "..") &&
            path_text_join(path, path, link->text) && path_text_join(path, path, rest)) {
            volume.guest_path = path;
            break;
        }
    }
    view_add(builder, volume);
}

/* What the user named comes last, so that it replaces whatever the default view has at or beneath its path. */
static void add_volumes(struct view_builder *builder, const struct policy *volumes)
{
    struct policy *policy = builder->policy;

    for (size_t index = policy->mount_count; index-- > 0;) {
        const struct policy_mount *mount = &policy->mounts[index];
        bool is_workspace = mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_GIT_DIRECTORY;

        if (!is_workspace && policy_mount_of(volumes, mount->guest_path))
            policy_remove_mount(policy, index);
    }
    for (size_t index = 0; index < volumes->mount_count; index++)
        add_volume_past_links(builder, volumes->mounts[index]);
}

static bool covers_in_place(const struct policy_mount *inner, const struct policy_mount *outer)
{
    const char *within = path_text_beneath(inner->guest_path, outer->guest_path);

    return within && strcmp(within, path_text_beneath(inner->host_path, outer->host_path)) == 0;
}

/* Two sets of changes to one file could not both land. */
static int check_held_volumes(const struct policy *policy, struct error *error)
{
    const struct policy_mount *end = policy->mounts + policy->mount_count;

    for (const struct policy_mount *one = policy->mounts; one < end; one++)
        for (const struct policy_mount *other = policy->mounts;
             one->writes == POLICY_WRITES_HELD && one->host_path && other < end; other++)
            if (other != one && other->writes == POLICY_WRITES_HELD && other->host_path &&
                (one->origin == POLICY_ORIGIN_VOLUME || other->origin == POLICY_ORIGIN_VOLUME) &&
                path_text_beneath(one->host_path, other->host_path) && !covers_in_place(one, other))
                return error_set(error, "%s is held already, as a part of %s; hold it only once", one->host_path,
                                 other->host_path);
    return 0;
}

static void choose_directory(struct view_builder *builder)
{
    const char *asked = builder->settings->directory;
    const char *workspace = builder->workspace->path;
    char directory[PATH_MAX];

    if (!getcwd(directory, sizeof(directory)))
        strcpy(directory, "/");

    const struct policy_mount *shown = view_find_showing(builder, directory);
    if (workspace[0] && !path_text_beneath(directory, workspace))
        strcpy(directory, workspace);
    else if (!workspace[0] && (!shown || shown->origin != POLICY_ORIGIN_VOLUME))
        strcpy(directory, "/");
    builder->plan->directory = mem_strdup(!asked || path_text_join(directory, directory, asked) ? directory : asked);
    builder->failed |= !builder->plan->directory;
}

/* Servers and test suites count on the limit that their user has raised. */
static void inherit_file_limit(struct policy_limits *limits)
{
    struct policy_ulimit *files = &limits->ulimits[RLIMIT_NOFILE];
    struct rlimit callers;

    if (!files->is_set && getrlimit(RLIMIT_NOFILE, &callers) == 0)
        *files = (struct policy_ulimit){ .is_set = true, .soft = callers.rlim_cur, .hard = callers.rlim_max };
}

static int build(struct view_builder *builder, const struct policy *volumes, struct error *error)
{
    find_home(builder);
    if (!builder->plan->home)
        return error_set(error, "out of memory");
    view_hide_secrets(builder);
    if (view_choose_identity(builder, error) < 0 || view_add_system(builder, error) < 0 ||
        view_add_home(builder, error) < 0)
        return -1;
    if (builder->settings->seccomp_profile &&
        seccomp_profile_compile(builder->policy, builder->settings->seccomp_profile, error) < 0)
        return -1;

    /* The workspace is shown as it is, even where the default view would have put something of its own. */
    for (size_t index = builder->policy->mount_count; builder->workspace->path[0] && index-- > 0;)
        if (path_text_beneath(builder->policy->mounts[index].guest_path, builder->workspace->path))
            policy_remove_mount(builder->policy, index);
    if (add_workspace(builder, error) < 0)
        return -1;
    if (!builder->settings->rootfs)
        view_add_toolchains(builder);
    add_volumes(builder, volumes);
    policy_sort_mounts(builder->policy);
    if (check_held_volumes(builder->policy, error) < 0)
        return -1;

    choose_directory(builder);
    view_apply_globs(builder);
    view_set_environment(builder);
    inherit_file_limit(&builder->policy->limits);
    builder->policy->spill_directory = mem_strdup(builder->state ? builder->state->folder : FALLBACK_SPILL_FOLDER);
    return builder->failed || !builder->policy->spill_directory ? error_set(error, "out of memory") : 0;
}

int plan_build(struct plan *plan, struct settings *settings, const struct workspace *workspace,
               const struct sandbox_state *state, bool holds_home, struct error *error)
{
    struct policy *policy = &settings->policy;
    struct policy volumes = { .mount_count = policy->mount_count, .mounts = policy->mounts };
    struct view_builder builder = { .plan = plan,
                                    .settings = settings,
                                    .policy = policy,
                                    .workspace = workspace,
                                    .state = state,
                                    .holds_home = holds_home };

    *plan = (struct plan){ 0 };
    policy->mounts = NULL;
    policy->mount_count = 0;
    policy->audit = settings->audit_file || settings->learn_file;

    int result = build(&builder, &volumes, error);
    policy_destroy(&volumes);
    strings_free(&builder.home_names);
    strings_free(&builder.home_texts);
    return result;
}

void plan_free(struct plan *plan)
{
    strings_free(&plan->environment);
    mem_free(TAKE(plan->directory));
    mem_free(TAKE(plan->home));
}
