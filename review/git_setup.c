#include "review/git_setup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/path_text.h"
#include "review/future.h"
#include "secrets/text/slice.h"
#include "support/strings.h"

#define SETTINGS_MAX (4 * MIB)
#define DEEPEST_INCLUDE 10 /* as in git */
#define MOST_FILES_READ 100

struct reading {
    const struct git_place *place;
    const struct git_setup_visitor *visitor;
    const char *file;
    int depth;
    bool is_in_force;
    int *files_left, *result;
};

static int open_in(const struct change_set *set, const char *folder, const char *name)
{
    char path[PATH_MAX];

    if (!path_text_join(path, folder, name))
        return -ENAMETOOLONG;
    return set ? future_open(set, path, 0) : present_open(path, 0);
}

/* Leaves `target` as it is unless the file names a path after `prefix`. */
static void follow_pointer(const struct change_set *set, const char *folder, const char *name, const char *prefix,
                           char target[static PATH_MAX])
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (read_and_close(open_in(set, folder, name), PATH_MAX, &text) < 0)
        return;
    buffer_truncate(&text, strcspn(buffer_text(&text), LINE_ENDS));
    const char *named = after_prefix(buffer_text(&text), prefix);
    if (named && !path_text_join(target, folder, named))
        *target = '\0';
}

bool git_place_find(struct git_place *place, const char *top, const struct change_set *set)
{
    AUTO_BUFFER struct buffer head = { 0 };

    *place->common = '\0';
    if (path_text_join(place->top, "/", top) && path_text_join(place->own, top, ".git")) {
        follow_pointer(set, top, ".git", "gitdir: ", place->own);
        if (read_and_close(open_in(set, place->own, "HEAD"), PATH_MAX, &head) == 0) {
            follow_pointer(set, place->own, "commondir", "", strcpy(place->common, place->own));
            return true;
        }
    }
    *place->own = '\0';
    return false;
}

bool expand_path(char path[static PATH_MAX], const char *base, const char *value)
{
    if (after_prefix(value, "~/")) {
        base = getenv("HOME");
        value += strlen("~/");
    }
    if (*value == '/')
        return snprintf(path, PATH_MAX, "%s", value) < PATH_MAX;
    return *value && base && *base == '/' && snprintf(path, PATH_MAX, "%s/%s", base, value) < PATH_MAX;
}

bool users_config_path(char path[static PATH_MAX], const char *name)
{
    const char *named = getenv("XDG_CONFIG_HOME");
    char folder[PATH_MAX];

    return expand_path(folder, NULL, named && *named == '/' ? named : "~/.config") && expand_path(path, folder, name);
}

static bool condition_holds(const struct reading *reading, const char *folder, const char *condition)
{
    const char *pattern = after_prefix(condition, "gitdir:") ?: after_prefix(condition, "gitdir/i:");
    char path[PATH_MAX], glob[PATH_MAX];

    if (!pattern || !*reading->place->own ||
        !expand_path(path, after_prefix(pattern, "./") ? folder : "/**", pattern) || !path_text_join(glob, "/", path))
        return false;
    if (pattern[strlen(pattern) - 1] == '/' && !path_text_join(glob, glob, "**"))
        return false;
    return path_text_matches(glob, reading->place->own);
}

static void read_settings(struct reading reading, const char *path);

static void take_setting(void *context, const struct git_setting *setting)
{
    struct reading reading = *(struct reading *)context;
    bool is_conditional = strcmp(setting->section, "includeif") == 0 && setting->subsection;
    char folder[PATH_MAX], path[PATH_MAX];

    reading.visitor->take(reading.visitor->context, setting, reading.is_in_force);
    if ((!is_conditional && strcmp(setting->section, "include") != 0) || strcmp(setting->key, "path") != 0 ||
        !setting->value)
        return;
    snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(reading.file, '/') - reading.file), reading.file);
    reading.is_in_force &= !is_conditional || condition_holds(&reading, folder, setting->subsection);
    if (expand_path(path, folder, setting->value))
        read_settings(reading, path);
}

static void read_settings(struct reading reading, const char *path)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (reading.depth++ > DEEPEST_INCLUDE || (*reading.files_left)-- <= 0)
        return;
    reading.file = path;
    if (reading.visitor->take_file)
        reading.visitor->take_file(reading.visitor->context, path);
    int result = read_and_close(present_open(path, 0), SETTINGS_MAX, &text);
    if (result == 0)
        result = git_config_parse(slice_after_mark(buffer_slice(&text)).start, take_setting, &reading);
    if (result == -ENOMEM)
        *reading.result = result;
}

int git_setup_visit(const struct git_place *place, const struct git_setup_visitor *visitor)
{
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    int files_left = MOST_FILES_READ, result = 0;
    const struct reading reading = { place, visitor, .is_in_force = true, &files_left, &result };
    char path[PATH_MAX];

    if (!getenv("GIT_CONFIG_NOSYSTEM") && expand_path(path, NULL, getenv("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig"))
        read_settings(reading, path);
    if (!global && users_config_path(path, "git/config"))
        read_settings(reading, path);
    if (expand_path(path, NULL, global ?: "~/.gitconfig"))
        read_settings(reading, path);
    if (expand_path(path, place->common, "config"))
        read_settings(reading, path);
    if (expand_path(path, place->own, "config.worktree"))
        read_settings(reading, path);
    return result;
}
