#include "state/workspace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "state/personal.h"
#include "support/files.h"
#include "support/strings.h"

static bool can_be_workspace(const char *path)
{
    if (path_text_beneath(path, "/dev/shm"))
        return true;
    return strcmp(path, "/") != 0 && !path_text_beneath(path, "/proc") && !path_text_beneath(path, "/sys") &&
           !path_text_beneath(path, "/dev");
}

bool read_git_pointer(const char *folder, const char *name, const char *prefix, char target[static PATH_MAX])
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];
    struct stat status;

    if (!path_text_join(path, folder, name) || lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        read_whole_file(path, PATH_MAX, &content) < 0)
        return false;

    char *text = content.data;
    const char *line = next_line(&text);
    const char *named = line ? after_prefix(line, prefix) : NULL;
    return named && path_text_join(path, folder, named) && realpath(path, target);
}

static bool is_repository(const char *folder)
{
    char target[PATH_MAX];

    return folder_has(folder, ".git/HEAD") || read_git_pointer(folder, ".git", "gitdir: ", target);
}

/* Like git, it passes over a repository that another user planted above us, as in /tmp. */
static void find_repository(const char *start, char repository[static PATH_MAX])
{
    struct stat first, status;

    strcpy(repository, start);
    if (stat(start, &first) == 0) {
        do {
            char marker[PATH_MAX];

            if (path_text_join(marker, repository, ".git") && lstat(marker, &status) == 0 &&
                (status.st_uid == first.st_uid || status.st_uid == geteuid()) && is_repository(repository))
                return;
        } while (path_text_go_up(repository));
    }
    repository[0] = '\0';
}

static bool is_home(const char *path)
{
    const char *home = getenv("HOME");
    char resolved[PATH_MAX];

    return home && realpath(home, resolved) && strcmp(resolved, path) == 0;
}

static bool is_submodule_directory(const char *workspace, const char *git_directory)
{
    char above[PATH_MAX], modules[PATH_MAX];

    strcpy(above, workspace);
    while (path_text_go_up(above))
        if (path_text_join(modules, above, ".git/modules") && path_text_beneath(git_directory, modules))
            return true;
    return false;
}

/*
 * A `.git` file is the workspace's, so it may be hostile, and must not be able to name any folder that it likes. We
 * believe it only if the git directory names the workspace in turn, or belongs to a repository above.
 */
static void find_git_directory(struct workspace *workspace)
{
    char own[PATH_MAX], marker[PATH_MAX], named[PATH_MAX];

    if (!read_git_pointer(workspace->path, ".git", "gitdir: ", own) || path_text_beneath(own, workspace->path))
        return;
    if (is_submodule_directory(workspace->path, own)) {
        strcpy(workspace->git_directory, own);
        return;
    }
    if (path_text_join(marker, workspace->path, ".git") && read_git_pointer(own, "gitdir", "", named) &&
        strcmp(named, marker) == 0 && read_git_pointer(own, "commondir", "", named) && path_text_beneath(own, named))
        strcpy(workspace->git_directory, named);
}

static int take_named(struct workspace *workspace, const char *named, struct error *error)
{
    struct stat status;

    if (!realpath(named, workspace->path) || stat(workspace->path, &status) < 0)
        return error_set_errno(error, errno, "cannot use --workspace %s", named);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "cannot use --workspace %s: not a folder; grant a single file with -v", named);
    if (!can_be_workspace(workspace->path))
        return error_set(error, "cannot use --workspace %s: the sandbox has its own; name a project's folder", named);
    return 0;
}

int workspace_find(struct workspace *workspace, const char *named, struct error *error)
{
    workspace->path[0] = workspace->repository[0] = workspace->git_directory[0] = '\0';
    if (named && take_named(workspace, named, error) < 0)
        return -1;
    if (!named && !getcwd(workspace->path, sizeof(workspace->path)))
        return error_set_errno(error, errno, "cannot find the current directory (change to one, or pass --workspace)");
    if (!can_be_workspace(workspace->path)) {
        workspace->path[0] = '\0';
        return 0;
    }

    find_repository(workspace->path, workspace->repository);
    if (!workspace->repository[0])
        return 0;
    if (!named && strcmp(workspace->repository, "/") != 0 && !is_home(workspace->repository))
        strcpy(workspace->path, workspace->repository);
    find_git_directory(workspace);
    return 0;
}

int workspace_choose(struct workspace *workspace, const char *named, struct error *error)
{
    static const char *const phrases[] = {
        [PERSONAL_HOME] = "is a home folder",
        [PERSONAL_ABOVE_HOME] = "holds a home folder",
        [PERSONAL_SETTINGS] = "holds the private files of all your programs",
    };
    char current[PATH_MAX];

    if (workspace_find(workspace, named, error) < 0)
        return -1;
    if (named || !workspace->path[0] || personal_kind_of(workspace->path) == PERSONAL_NONE)
        return 0;
    if (!getcwd(current, sizeof(current)))
        return error_set_errno(error, errno, "cannot find the current directory (change to one, or pass --workspace)");

    enum personal_kind kind = personal_kind_of(current);
    if (kind == PERSONAL_NONE)
        return workspace_find(workspace, current, error);
    return error_set(error,
                     "%s %s, so it is not taken as the workspace; start in a project's folder, name the workspace with "
                     "--workspace DIR, or do without one with --workspace-mode none",
                     current, phrases[kind]);
}
