/* The guest's $HOME: empty but for copies of a few settings, and kept from run to run under --name. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "support/files.h"

/* An unchanged file keeps its inode and its times, by which the store knows the file that a guest has changed. */
static int refresh_file(const char *base, const char *name, const char *text)
{
    AUTO_BUFFER struct buffer old = { 0 };
    char path[PATH_MAX], folder[PATH_MAX];

    if (!path_text_join(path, base, name) || !path_text_join(folder, path, ".."))
        return -ENAMETOOLONG;
    if (read_whole_file(path, strlen(text), &old) == 0 && strcmp(buffer_text(&old), text) == 0)
        return 0;

    int result = make_folders(folder, 0700);
    return result < 0 ? result : replace_file(path, text, strlen(text));
}

static void remove_stale_files(const struct view_builder *builder, const char *base, const char *name)
{
    char folder[PATH_MAX], path[PATH_MAX];
    AUTO_LISTING DIR *listing = path_text_join(folder, base, name) ? opendir(folder) : NULL;

    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (entry->d_type != DT_DIR && path_text_join(path, folder, entry->d_name) &&
            !strings_contain(&builder->home_names, path_text_beneath(path, base) ?: ""))
            unlinkat(dirfd(listing), entry->d_name, 0);
}

/* The guest's writes are held over a folder of ours that has only the copies, so that its own edits last. */
static int add_kept_home(struct view_builder *builder, struct error *error)
{
    char named[PATH_MAX], base[PATH_MAX], store[PATH_MAX];

    path_text_join(named, builder->state->folder, "home-base");
    int result = make_folders(named, 0700);
    if (result == 0 && !realpath(named, base))
        result = -errno;
    for (size_t index = 0; result == 0 && index < builder->home_names.count; index++)
        result = refresh_file(base, builder->home_names.items[index], builder->home_texts.items[index]);
    if (result < 0)
        return error_set_errno(error, result, "cannot keep the sandbox's home in %s", builder->state->folder);

    remove_stale_files(builder, base, ".");
    remove_stale_files(builder, base, VIEW_GIT_FOLDER);
    state_store_path(builder->state, HELD_AREA_HOME, store);
    view_add(builder, (struct policy_mount){ .kind = POLICY_MOUNT_HOST,
                                             .writes = POLICY_WRITES_HELD,
                                             .origin = POLICY_ORIGIN_HOME,
                                             .guest_path = builder->plan->home,
                                             .host_path = base,
                                             .held_directory = store });
    return 0;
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
    bool is_kept = is_own_mount && builder->state && builder->state->named;
    view_carry_git_settings(builder, is_kept);
    view_carry_trust(builder);
    view_carry_terminfo(builder);
    if (builder->failed)
        return error_set(error, "out of memory");
    if (is_kept)
        return add_kept_home(builder, error);
    if (is_own_mount)
        view_add_tmpfs(builder, home, 0700, true);
    for (size_t index = 0; index < builder->home_names.count; index++)
        if (path_text_join(path, home, builder->home_names.items[index]))
            view_add_file(builder, path, builder->home_texts.items[index], true);
    return 0;
}
