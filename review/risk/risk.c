#include "review/risk/risk.h"

#include <string.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/future.h"
#include "review/risk/host_setup.h"
#include "review/risk/links_out.h"
#include "support/files.h"
#include "support/strings.h"

#define GIT_POINTER "a pointer to a git directory"

static const char *risk_of_path(const char *whole_path, const char *path, bool is_link)
{
    if (!path)
        return risky_names_match(whole_path, is_link);
    return is_link ? "a link within a git directory" : risky_names_match_in_git(path);
}

bool path_is_risky(const struct change *change)
{
    return risk_of_path(change->held->path, change->git_path, false);
}

static bool is_harmless_setting(const char *line)
{
    static const char *const whole_lines[] = { "", "[core]", "[user]", NULL };
    static const char *const starts[] = {
        "\trepositoryformatversion = ", "\tfilemode = ",   "\tbare = ", "\tsymlinks = ",
        "\tlogallrefupdates = ",        "\tignorecase = ", "\tname = ", "\temail = "
    };

    for (size_t index = 0; index < ARRAY_SIZE(starts); index++)
        if (after_prefix(line, starts[index]))
            return !strpbrk(line, "\\\r");
    return is_one_of(line, whole_lines);
}

/* What `git init` writes, without which a new repository would land incomplete. */
static bool is_fresh_git_config(const struct change *change)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (change->host.st_mode || strcmp(change->git_path ?: path_text_last_name(change->held->path), "config") != 0)
        return false;
    AUTO_CLOSE int fd = change_open_new(change);
    if (fd < 0 || read_open_file(fd, PAGE_BYTES, &content) < 0 || strlen(buffer_text(&content)) != content.size)
        return false;
    char *text = content.data;
    for (const char *line; (line = next_line(&text));)
        if (!is_harmless_setting(line))
            return false;
    return true;
}

static bool is_sample_hook(const char *git_path)
{
    const char *extension = strrchr(git_path, '.');
    return extension && strcmp(extension, ".sample") == 0;
}

const char *risk_of_change(const struct change *change)
{
    mode_t mode = change_mode(change);

    if (mode == 0 || S_ISDIR(mode))
        return NULL;
    if (change->git_path && !*change->git_path)
        return GIT_POINTER;
    if (change->git_path && S_ISREG(mode) && (is_sample_hook(change->git_path) || is_fresh_git_config(change)))
        return NULL;
    return risk_of_path(change->held->path, change->git_path, S_ISLNK(mode));
}

const char *risk_of_name(const char *path, bool is_link)
{
    const char *git_path = find_git_path(path);

    return git_path && !*git_path ? GIT_POINTER : risk_of_path(path, git_path, is_link);
}

/* git takes any folder with the right files in it for a bare repository, and obeys its settings when run there. */
static bool is_bare_config(const struct change_set *set, const struct change *change)
{
    char path[PATH_MAX];

    if (strcmp(path_text_last_name(change->held->path), "config") != 0 ||
        !path_text_join(path, change->area->root, change->held->path) || !path_text_join(path, path, "../HEAD"))
        return false;
    AUTO_CLOSE int head = future_open(set, path, 0);
    return head >= 0 && !is_fresh_git_config(change);
}

int risks_mark(struct change_set *set)
{
    bool puts_any = false;

    for_each_change(change, set) {
        mode_t mode = change_mode(change);
        if (!change_is_real(change) || !mode || S_ISDIR(mode) || change->risk)
            continue;
        puts_any = true;
        if (change->git_path)
            continue;
        if (S_ISLNK(mode))
            change->risk = link_leads_astray(set, change);
        if (!change->risk && is_bare_config(set, change))
            change->risk = RISK_GIT_SETTINGS;
    }
    return puts_any ? host_setup_mark(set) : 0;
}

const char *risk_effect(const struct change *change)
{
    return is_about_stray_link(change->risk) ? "redirect the host's programs" : "run on the host";
}
