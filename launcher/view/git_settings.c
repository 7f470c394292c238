/*
 * The caller's global git settings, so that a commit in the sandbox is the one that the host would make. Any setting
 * may hold a token, so only those listed here pass. A conditional include stays one, for the guest's git to decide.
 */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "support/git_config.h"
#include "support/say.h"

#define DEEPEST_INCLUDE 10 /* as in git */
#define MOST_FILES_READ 256

/* One of the guest's settings files, and the host's file that is being read into it. */
struct git_copy {
    struct view_builder *builder;
    struct git_config *config;
    const char *source;
    int depth;
    int *files_left;
    size_t rank; /* of the setting at hand; see git_config_set() */
};

static void read_settings(struct git_copy copy, const char *path);

static void keep(const struct git_copy *copy, const struct git_setting *setting)
{
    git_config_set(copy->config, setting, copy->rank);
}

static void keep_as(const struct git_copy *copy, const struct git_setting *setting, const char *value)
{
    keep(copy, &(struct git_setting){ setting->section, setting->key, setting->subsection, value });
}

/* Points a setting at the guest's copy of a host file. */
static void keep_with_copy(const struct git_copy *copy, const struct git_setting *setting, const char *path,
                           const struct buffer *content)
{
    char name[PATH_MAX];

    view_name_copy("~/" VIEW_GIT_FOLDER, path, name);
    view_put_in_home(copy->builder, name + strlen("~/"), content);
    keep_as(copy, setting, name);
}

static void read_patterns(struct view_builder *builder, const char *path, struct buffer *content)
{
    char real[PATH_MAX];

    if (realpath(path, real) && !view_is_off_limits(builder, real))
        view_read_callers_file(builder, real, content);
}

static void keep_patterns(const struct git_copy *copy, const struct git_setting *setting)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];

    if (!setting->value || !view_expand_callers_path(copy->builder, setting->value, path)) {
        keep(copy, setting);
        return;
    }
    read_patterns(copy->builder, path, &content);
    keep_with_copy(copy, setting, path, &content);
}

static bool find_include(const struct git_copy *copy, const char *value, char path[static PATH_MAX])
{
    return value && (view_expand_callers_path(copy->builder, value, path) ||
                     (path_text_join(path, copy->source, "..") && path_text_join(path, path, value)));
}

static void include(const struct git_copy *copy, const struct git_setting *setting)
{
    char path[PATH_MAX];

    if (find_include(copy, setting->value, path))
        read_settings(*copy, path);
}

/* The guest knows the workspace only by the path that has no link in it, and "./" would start at our copy. */
static void translate_condition(const struct git_copy *copy, const char *condition, struct buffer *translated)
{
    const char *pattern = after_prefix(condition, "gitdir:") ?: after_prefix(condition, "gitdir/i:");
    char path[PATH_MAX], fixed[PATH_MAX], real[PATH_MAX];
    bool is_anchored =
        pattern && (after_prefix(pattern, "./")
                        ? realpath(copy->source, real) && path_text_go_up(real) && path_text_join(path, real, pattern)
                        : view_expand_callers_path(copy->builder, pattern, path));

    if (!is_anchored || !path_text_join(path, "/", path)) {
        buffer_append_text(translated, condition);
        return;
    }
    strcpy(fixed, path);
    while (!realpath(fixed, real) && path_text_go_up(fixed))
        continue;
    buffer_append(translated, condition, pattern - condition);
    append_literal_glob(translated, strcmp(real, "/") == 0 ? "" : real);

    const char *rest = path_text_beneath(path, fixed);
    buffer_format(translated, "%s%s%s", *rest ? "/" : "", rest, pattern[strlen(pattern) - 1] == '/' ? "/" : "");
}

/* A token may stand where a URL has its user. "git@" and a wildcard are none. */
static bool may_hold_login(const char *text)
{
    const char *authority = strstr(text, "://");

    if (!authority)
        return false;
    authority += strlen("://");
    return authority[strcspn(authority, "@/")] == '@' && !after_prefix(authority, "git@") &&
           !after_prefix(authority, "*@");
}

static void include_if(const struct git_copy *copy, const struct git_setting *setting)
{
    AUTO_BUFFER struct buffer config = { 0 };
    AUTO_BUFFER struct buffer condition = { 0 };
    struct git_config settings = { 0 };
    struct git_copy included = *copy;
    char path[PATH_MAX];

    if (!find_include(copy, setting->value, path))
        return;
    included.config = &settings;
    read_settings(included, path);
    git_config_finish(&settings, &config);
    translate_condition(copy, setting->subsection, &condition);
    copy->builder->failed |= config.failed || condition.failed;
    if (config.size && !strchr(buffer_text(&condition), '\n'))
        keep_with_copy(copy, &(struct git_setting){ "includeif", "path", buffer_text(&condition), NULL }, path,
                       &config);
}

/* A program, and only such arguments as cannot be a password. */
static bool is_plain_command(const char *command)
{
    static const char *const arguments[] = { "",       "clean", "smudge", "filter-process", "process", "--", "%f",
                                             "--skip", "lfs",   "-m",     "nbstripout",     NULL };
    AUTO_FREE char *words = mem_strdup(command);
    char *rest = words;

    if (!words || strpbrk(strsep(&rest, " "), "=;|&<>$`\t\n"))
        return false;
    while (rest)
        if (!is_one_of(strsep(&rest, " "), arguments))
            return false;
    return true;
}

/* Where a filter that may encrypt is left out, git must refuse its files rather than commit them as they are. */
static void keep_filter(const struct git_copy *copy, const struct git_setting *setting)
{
    if (!setting->value || is_plain_command(setting->value))
        keep(copy, setting);
    else
        keep(copy, &(struct git_setting){ "filter", "required", setting->subsection, "true" });
}

/* "false" is the default, and would undo what keep_filter() has set. */
static void keep_if_true(const struct git_copy *copy, const struct git_setting *setting)
{
    if (!setting->value || !is_one_of(setting->value, (const char *[]){ "false", "no", "off", "0", "", NULL }))
        keep(copy, setting);
}

static void keep_certificates(const struct git_copy *copy, const struct git_setting *setting)
{
    char path[PATH_MAX];

    if (setting->value && view_carry_certificates(copy->builder, setting->value, path))
        keep_as(copy, setting, path);
}

static const struct rule {
    const char *section;
    enum {
        WITHOUT_SUBSECTION,
        WITH_SUBSECTION,
        WITH_OR_WITHOUT
    } form;
    const char *keys[8];
    void (*carry)(const struct git_copy *copy, const struct git_setting *setting);
} rules[] = {
    { "includeif", WITH_SUBSECTION, { "path" }, include_if }, /* first, for its rank */
    { "include", WITHOUT_SUBSECTION, { "path" }, include },
    { "user", WITHOUT_SUBSECTION, { "name", "email", "useconfigonly" }, keep },
    { "author", WITHOUT_SUBSECTION, { "name", "email" }, keep },
    { "committer", WITHOUT_SUBSECTION, { "name", "email" }, keep },
    { "core", WITHOUT_SUBSECTION, { "excludesfile", "attributesfile" }, keep_patterns },
    { "core", WITHOUT_SUBSECTION, { "autocrlf", "eol", "safecrlf", "whitespace" }, keep },
    { "init", WITHOUT_SUBSECTION, { "defaultbranch" }, keep },
    { "pull", WITHOUT_SUBSECTION, { "rebase", "ff" }, keep },
    { "merge", WITHOUT_SUBSECTION, { "ff", "conflictstyle" }, keep },
    { "filter", WITH_SUBSECTION, { "clean", "smudge", "process" }, keep_filter },
    { "filter", WITH_SUBSECTION, { "required" }, keep_if_true },
    { "http", WITH_OR_WITHOUT, { "sslcainfo", "sslcapath" }, keep_certificates },
};

static void take_setting(void *context, const struct git_setting *setting)
{
    struct git_copy *copy = context;

    if (setting->subsection && may_hold_login(setting->subsection))
        return;
    for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
        if (strcmp(rule->section, setting->section) != 0 ||
            rule->form == (setting->subsection ? WITHOUT_SUBSECTION : WITH_SUBSECTION))
            continue;
        for (size_t key = 0; rule->keys[key]; key++) {
            copy->rank = (rule - rules) * ARRAY_SIZE(rule->keys) + key;
            if (strcmp(rule->keys[key], setting->key) == 0)
                rule->carry(copy, setting);
        }
    }
}

static void read_settings(struct git_copy copy, const char *path)
{
    AUTO_BUFFER struct buffer content = { 0 };

    copy.source = path;
    if (copy.depth++ <= DEEPEST_INCLUDE && (*copy.files_left)-- > 0 &&
        view_read_callers_file(copy.builder, path, &content))
        copy.builder->failed |= git_config_parse(buffer_text(&content), take_setting, &copy) < 0;
}

static void carry_usual_patterns(struct view_builder *builder, const char *name)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];

    if (view_find_callers_file(builder, name, path))
        read_patterns(builder, path, &content);
    view_put_in_home(builder, name, &content);
}

void view_carry_git_settings(struct view_builder *builder, bool home_is_kept)
{
    static const char *const usual_files[] = { VIEW_GIT_FOLDER "/config", ".gitconfig" };
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    AUTO_BUFFER struct buffer config = { 0 };
    int files_left = MOST_FILES_READ;
    struct git_config settings = { 0 };
    struct git_copy copy = { .builder = builder, .config = &settings, .files_left = &files_left };
    char path[PATH_MAX];

    if (named && realpath(named, path))
        read_settings(copy, path);
    for (size_t index = 0; !named && index < ARRAY_SIZE(usual_files); index++)
        if (view_find_callers_file(builder, usual_files[index], path))
            read_settings(copy, path);
    git_config_finish(&settings, &config);
    view_put_in_home(builder, ".gitconfig", &config);
    /* Once a guest has edited .gitconfig, that no longer follows the host. git reads this file first. */
    if (home_is_kept)
        view_put_in_home(builder, VIEW_GIT_FOLDER "/config", &config);
    carry_usual_patterns(builder, VIEW_GIT_FOLDER "/ignore");
    carry_usual_patterns(builder, VIEW_GIT_FOLDER "/attributes");
}
