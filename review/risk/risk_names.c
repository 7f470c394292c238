#include "review/risk/risk_names.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

static const struct risky_names git_names[] = {
    { RISK_HOOK, true, { "hooks" } },
    { RISK_GIT_SETTINGS, false, { "config", "config.worktree", "commondir", "info/attributes" } },
    { "commands for git rebase", true, { "git-rebase-todo" } },
    { NULL },
};

// clang-format off
const struct risky_names risky_names[] = {
    { RISK_HOOK, true, {
        ".githooks", ".git-hooks", ".husky", ".huskyrc", ".huskyrc.*", "husky.config.*", ".config/husky",
        ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", "lefthook.yml", "lefthook.yaml",
        "lefthook.toml", "lefthook.json*", "lefthook-local.*", ".lefthook", ".lefthook.*", ".lefthook-local", ".lefthook-local.*", ".config/lefthook*",
        ".overcommit.yml", ".simple-git-hooks.*", "simple-git-hooks.*", ".lintstagedrc", ".lintstagedrc.*",
        "lint-staged.config.*", "captainhook.json", "grumphp.yml", ".cargo-husky", "hk.pkl" } },
    { RISK_GIT_SETTINGS, false, { ".gitconfig", ".config/git" } },
    { "a version control tool's configuration", false, { ".hg/hgrc", ".hgrc", ".jj/repo/config.toml", ".config/jj", ".sl/config" } },
    { RISK_SHELL, true, {
        ".bashrc", ".bashrc.d", ".bash_aliases", ".bash_completion", ".bash_login", ".bash_logout", ".bash_profile",
        ".profile", ".zlogin", ".zlogout", ".zprofile", ".zshenv", ".zshrc", ".cshrc", ".tcshrc", ".login", ".kshrc",
        ".mkshrc", ".xonshrc", ".config/fish", ".config/nushell", ".config/powershell", ".config/zsh",
        ".oh-my-zsh/custom", ".tmux.conf", ".config/tmux", ".screenrc" } },
    { "run on entering its folder", true, {
        ".envrc", ".envrc.*", ".direnv", ".direnvrc", ".config/direnv", ".autoenv", ".autoenv.zsh",
        ".autoenv_leave.zsh", ".rvmrc", ".shadowenv.d", "mise.toml", "mise.*.toml", ".mise.toml", ".mise.*.toml",
        "mise/config*.toml", "mise/conf.d", ".mise/config*.toml", ".mise/conf.d", ".config/mise", ".config/mise.*",
        ".rtx.toml" } },
    { "editor tasks or settings", false, {
        ".vscode/launch.json", ".vscode/settings.json", ".vscode/tasks.json", "*.code-workspace",
        ".config/Code/User/settings.json", ".idea/runConfigurations", ".idea/startup.xml", ".idea/tools",
        ".idea/watcherTasks.xml", ".idea/workspace.xml", ".run/*.run.xml", ".zed/debug.json", ".zed/settings.json",
        ".zed/tasks.json", ".config/zed", ".helix/config.toml", ".helix/languages.toml", "*.sublime-project",
        ".externalToolBuilders", ".fleet/run.json", ".theia/settings.json", ".theia/tasks.json" } },
    { "an editor's start-up file", false, {
        ".dir-locals.el", ".dir-locals-2.el", ".emacs", ".emacs.d/init.el", ".emacs.d/early-init.el",
        ".config/emacs/init.el", ".exrc", ".vimrc", ".gvimrc", ".lvimrc", ".vim/vimrc", ".vim/plugin",
        ".vim/coc-settings.json", ".nvimrc", ".nvim.lua", ".lazy.lua", ".neoconf.json", ".config/nvim",
        ".ycm_extra_conf.py" } },
    { "a development container's commands", false, {
        ".devcontainer.json", ".devcontainer/devcontainer.json", ".devcontainer/*/devcontainer.json", ".gitpod.yml" } },
    { "an agent's hooks or servers", true, {
        ".mcp.json", ".claude/hooks", ".claude/settings.json", ".claude/settings.local.json", ".cursor/cli.json",
        ".cursor/environment.json", ".cursor/hooks", ".cursor/hooks.json", ".cursor/mcp.json", ".vscode/mcp.json",
        ".github/hooks", ".gemini/settings.json", ".qwen/settings.json", ".codex/config.toml", ".codex/hooks.json",
        "opencode.json", "opencode.jsonc", ".opencode/opencode.json*", ".opencode/plugin*", ".opencode/tool*" } },
    { "an agent's hooks or servers", true, {
        ".aider.conf.yml", ".amazonq/mcp.json", ".clinerules/hooks", ".continue/config.*", ".continue/mcpServers",
        ".crush.json", "crush.json", ".junie/mcp", ".kilocode/mcp.json", ".kiro/hooks", ".kiro/settings/mcp.json",
        ".roo/mcp.json", ".windsurf/hooks.json" } },
    { "a debugger's or an interpreter's start-up file", false, {
        ".gdbinit", ".lldbinit", ".pdbrc", ".Rprofile", ".irbrc", ".pryrc", ".ghci", ".iex.exs", ".psqlrc" } },
    { "run at login", true, {
        ".config/autostart", ".config/environment.d", ".config/systemd", ".pam_environment", ".xinitrc", ".xprofile",
        ".xsession", ".xsessionrc" } },
    { "ssh configuration", false, { ".ssh" } },
    { NULL },
};
// clang-format on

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

static bool matches(const char *names, const char *path, bool is_link)
{
    if (*names != '*' && (*names | 0x20) != (*path | 0x20))
        return false;
    return fnmatch(names, path, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD) == 0 ||
           (is_link && starts_with_names(names, path));
}

static const char *match_start(const struct risky_names *rows, const char *path, bool is_link)
{
    for (const struct risky_names *row = rows; row->what; row++)
        for (const char *const *names = row->names; *names; names++)
            if (matches(*names, path, is_link))
                return row->what;
    return NULL;
}

const char *risky_names_match_at_top(const char *path, bool is_link)
{
    return match_start(risky_names, path, is_link);
}

const char *risky_names_match(const char *path, bool is_link)
{
    const char *what = NULL;

    /* Nobody opens an editor or a shell in a package, and packages are full of their authors' settings. */
    for (; path && !what && !starts_with_names(path, "node_modules") && !starts_with_names(path, "site-packages");
         path = next_name(path))
        what = match_start(risky_names, path, is_link);
    return what;
}

const char *risky_names_match_in_git(const char *git_path)
{
    const char *what = NULL;

    /* A branch may have any name. */
    if (starts_with_names(git_path, "refs") || starts_with_names(git_path, "logs"))
        return NULL;
    for (; git_path && !what; git_path = next_name(git_path))
        what = match_start(git_names, git_path, false);
    return what;
}

const char *find_git_path(const char *path)
{
    for (const char *rest = path; rest; rest = next_name(rest))
        if (starts_with_names(rest, ".git"))
            return next_name(rest) ?: rest + strlen(rest);
    return NULL;
}
