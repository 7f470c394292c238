#include "review/risk.h"

#include <string.h>
#include <strings.h>

#include "base/host.h"
#include "support/files.h"
#include "support/strings.h"

#define HOOK "a git hook"
#define GIT_SETTINGS "git configuration"
#define SHELL "a shell start-up file"
#define EDITOR "editor tasks or settings"
#define AGENT "an agent's hooks or servers"
#define LOGIN "run at login"
#define GIT_POINTER "a pointer to a git directory"

/* A rule matches these names at any depth and whatever their case, and all that is beneath them. */
struct rule {
    const char *names;
    const char *what;
};

static const struct rule git_rules[] = {
    { "hooks", HOOK },
    { "config", GIT_SETTINGS },
    { "config.worktree", GIT_SETTINGS },
    { "commondir", GIT_SETTINGS },
    { "info/attributes", GIT_SETTINGS },
    { "git-rebase-todo", "commands for git rebase" },
    { NULL },
};

static const struct rule workspace_rules[] = {
    { ".githooks", HOOK },
    { ".husky", HOOK },
    { ".pre-commit-config.yaml", HOOK },
    { "lefthook.yml", HOOK },
    { ".gitconfig", GIT_SETTINGS },
    { ".config/git", GIT_SETTINGS },
    { ".hg/hgrc", "Mercurial configuration" },
    { ".bashrc", SHELL },
    { ".bashrc.d", SHELL },
    { ".bash_aliases", SHELL },
    { ".bash_login", SHELL },
    { ".bash_logout", SHELL },
    { ".bash_profile", SHELL },
    { ".profile", SHELL },
    { ".zlogin", SHELL },
    { ".zlogout", SHELL },
    { ".zprofile", SHELL },
    { ".zshenv", SHELL },
    { ".zshrc", SHELL },
    { ".cshrc", SHELL },
    { ".tcshrc", SHELL },
    { ".kshrc", SHELL },
    { ".envrc", SHELL },
    { ".config/fish", SHELL },
    { ".vscode/launch.json", EDITOR },
    { ".vscode/settings.json", EDITOR },
    { ".vscode/tasks.json", EDITOR },
    { ".idea/runConfigurations", EDITOR },
    { ".idea/watcherTasks.xml", EDITOR },
    { ".idea/workspace.xml", EDITOR },
    { ".zed/settings.json", EDITOR },
    { ".zed/tasks.json", EDITOR },
    { ".devcontainer/devcontainer.json", EDITOR },
    { ".dir-locals.el", EDITOR },
    { ".exrc", EDITOR },
    { ".nvim.lua", EDITOR },
    { ".vimrc", EDITOR },
    { ".claude/hooks", AGENT },
    { ".claude/settings.json", AGENT },
    { ".claude/settings.local.json", AGENT },
    { ".cursor/mcp.json", AGENT },
    { ".vscode/mcp.json", AGENT },
    { ".mcp.json", AGENT },
    { ".config/autostart", LOGIN },
    { ".config/systemd", LOGIN },
    { ".xprofile", LOGIN },
    { ".ssh", "ssh configuration" },
    { NULL },
};

static bool starts_with_names(const char *path, const char *names)
{
    size_t length = strlen(names);
    return strncasecmp(path, names, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static const char *next_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

/* A link counts too if it takes the place of a folder that a rule leads through. */
static const char *match(const struct rule *rules, const char *path, bool is_link)
{
    for (const char *rest = path; rest; rest = next_name(rest)) {
        /* Nobody opens an editor or a shell in a package, and packages are full of their authors' settings. */
        if (rules == workspace_rules &&
            (starts_with_names(rest, "node_modules") || starts_with_names(rest, "site-packages")))
            return NULL;
        for (const struct rule *rule = rules; rule->names; rule++)
            if ((rule->names[0] | 0x20) == (rest[0] | 0x20) &&
                (starts_with_names(rest, rule->names) || (is_link && starts_with_names(rule->names, rest))))
                return rule->what;
    }
    return NULL;
}

const char *find_git_path(const char *path)
{
    for (const char *rest = path; rest; rest = next_name(rest))
        if (starts_with_names(rest, ".git"))
            return next_name(rest) ?: rest + strlen(rest);
    return NULL;
}

static const char *risk_of_path(const char *whole_path, const char *path, bool is_link)
{
    if (!path)
        return match(workspace_rules, whole_path, is_link);
    if (is_link)
        return "a link within a git directory";
    /* A branch may have any name. */
    return starts_with_names(path, "refs") || starts_with_names(path, "logs") ? NULL : match(git_rules, path, false);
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

    if (change->host.st_mode || strcmp(change->git_path, "config") != 0)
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
