/* The guest's $HOME: empty but for git's user name and email, and kept from run to run under --name. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/support/files.h"
#include "cli/view/builder.h"
#include "policy/path_text.h"

#define LARGEST_GIT_CONFIG MIB
#define DEEPEST_INCLUDE 4

/* Values as the file spells them, quotes and all. */
struct git_user {
    char *name, *email;
};

static void read_git_config(const struct view_builder *builder, const char *folder, const char *name, int depth,
                            struct git_user *user);

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static void follow_include(const struct view_builder *builder, const char *from, char *value, int depth,
                           struct git_user *user)
{
    char folder[PATH_MAX];

    value += *value == '"';
    value[strcspn(value, "\"#;")] = '\0';
    value = trim(value);
    if (after_prefix(value, "~/"))
        read_git_config(builder, builder->host_home, value + 2, depth + 1, user);
    else if (path_text_join(folder, from, ".."))
        read_git_config(builder, folder, value, depth + 1, user);
}

static void keep_value(char **field, const char *value)
{
    mem_free(*field);
    *field = mem_strdup(value);
}

/* Knows [include], but not [includeIf]. */
static void read_git_config(const struct view_builder *builder, const char *folder, const char *name, int depth,
                            struct git_user *user)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];
    const char *section = "";

    if (depth > DEEPEST_INCLUDE || !path_text_join(path, folder, name) ||
        read_text_file(path, LARGEST_GIT_CONFIG, &content) < 0)
        return;
    for (char *text = content.data, *line; (line = next_line(&text));) {
        line = trim(line);
        if (*line == '[') {
            line++;
            section = strsep(&line, "]");
        }

        const char *key = line ? trim(strsep(&line, "=")) : NULL;
        if (!line)
            continue;
        if (strcasecmp(section, "include") == 0 && strcasecmp(key, "path") == 0)
            follow_include(builder, path, trim(line), depth, user);
        else if (strcasecmp(section, "user") == 0 && strcasecmp(key, "name") == 0)
            keep_value(&user->name, trim(line));
        else if (strcasecmp(section, "user") == 0 && strcasecmp(key, "email") == 0)
            keep_value(&user->email, trim(line));
    }
}

/* Leaves `config` empty if git knows no user. */
static void compose_git_config(struct view_builder *builder, struct buffer *config)
{
    const char *config_home = getenv("XDG_CONFIG_HOME");
    struct git_user user = { 0 };

    if (!builder->host_home[0])
        return;
    if (config_home && config_home[0] == '/')
        read_git_config(builder, config_home, "git/config", 0, &user);
    else
        read_git_config(builder, builder->host_home, ".config/git/config", 0, &user);
    read_git_config(builder, builder->host_home, ".gitconfig", 0, &user);

    if (user.name || user.email)
        buffer_append_text(config, "[user]\n");
    if (user.name)
        buffer_format(config, "\tname = %s\n", user.name);
    if (user.email)
        buffer_format(config, "\temail = %s\n", user.email);
    builder->failed |= config->failed;
    mem_free(user.name);
    mem_free(user.email);
}

/* The guest's writes are held over a folder of ours that has only .gitconfig, so that its own edits to that last. */
static int add_kept_home(struct view_builder *builder, const struct buffer *git_config, struct error *error)
{
    char named[PATH_MAX], base[PATH_MAX], store[PATH_MAX];

    path_text_join(named, builder->state->folder, "home-base");
    int result = make_folders(named, 0700);
    if (result == 0 && !realpath(named, base))
        result = -errno;
    if (result == 0 && git_config->size && path_text_join(named, base, ".gitconfig") && access(named, F_OK) < 0)
        result = replace_file(named, git_config->data, git_config->size);
    if (result < 0)
        return error_set_errno(error, result, "cannot keep the sandbox's home in %s", builder->state->folder);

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
    AUTO_BUFFER struct buffer git_config = { 0 };
    const char *home = builder->plan->home;
    char path[PATH_MAX];

    /* Where $HOME is named through a link, the workspace and the toolchains are at the real path, so the home is too.
     */
    if (builder->host_home[0] && strcmp(home, builder->host_home) != 0 && realpath(home, path) &&
        strcmp(path, builder->host_home) == 0 && strcmp(path, "/") != 0) {
        if (!view_find_showing(builder, home) && !would_cover_system(builder))
            view_add_link(builder, home, path, POLICY_ORIGIN_HOME);
        keep_value(&builder->plan->home, path);
        if (!(home = builder->plan->home))
            return error_set(error, "out of memory");
    }

    compose_git_config(builder, &git_config);
    if (!would_cover_system(builder)) {
        if (builder->state && builder->state->named)
            return add_kept_home(builder, &git_config, error);
        view_add_tmpfs(builder, home, 0700, true);
    }
    if (git_config.size && path_text_join(path, home, ".gitconfig"))
        view_add_file(builder, path, git_config.data, true);
    return 0;
}
