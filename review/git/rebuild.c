#include "review/git/rebuild.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/git/command.h"
#include "review/git/moves.h"
#include "review/git/settings.h"
#include "review/git/writing.h"
#include "support/files.h"

struct git_value git_first_head(struct git_dir *dir)
{
    const struct git_move *move = git_find_move(dir, "HEAD");

    if (git_format_of(dir->common).uses_reftable)
        return git_value_of("");
    return git_value_of(move ? move->to : GIT_SYMBOLIC "refs/heads/main");
}

static int write_line(const struct git_dir *dir, const char *name, const char *text, const char *more)
{
    AUTO_BUFFER struct buffer line = { 0 };

    buffer_format(&line, "%s%s\n", text, more);
    return git_write_file(git_join(dir->location, name).text, &line);
}

static int lay_out_repository(const struct git_edit *edit)
{
    const char *location = edit->dir->location;

    for (const char *const *name = WORDS("objects/info", "objects/pack", "refs"); *name; name++) {
        int result = make_folders(git_join(location, *name).text, 0777);
        if (result < 0)
            return result;
    }
    return folder_has(location, "config") ? 0 : git_write_file(git_join(location, "config").text, &edit->config);
}

/* No folder on the way may be a link, which a guest's may have landed as. */
static int check_way(struct git_dir *dir)
{
    struct git_path path = git_area_path(dir, "HEAD");
    const char *name;

    host_tree_close(&dir->area->host);
    int result =
        host_tree_open(&dir->area->host, dir->area->root) ?: host_tree_parent(&dir->area->host, path.text, &name);
    return result == -ENOENT ? 0 : MIN(result, 0);
}

/* HEAD comes last, since it is what makes a folder a repository. */
int git_rebuild(const struct git_edit *edit)
{
    struct git_dir *dir = edit->dir;
    struct git_value head = git_first_head(dir);
    int result = check_way(dir);

    if (result == 0)
        result = git_is_repository(dir) ? lay_out_repository(edit)
                                        : write_line(dir, "commondir", "../..", "") ?: write_line(dir, "gitdir", dir->top, "/.git");
    if (result == 0 && !*head.text)
        result = git_write_text(git_join(dir->location, GIT_TABLE_LIST).text, "")
                     ?: write_line(dir, "refs/heads", "this repository uses the reftable format", "");
    return result ?: write_line(dir, "HEAD", *head.text ? head.text : GIT_SYMBOLIC "refs/heads/.invalid", "");
}

int git_dismantle(const struct git_edit *edit)
{
    struct git_dir *dir = edit->dir;
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_BUFFER struct buffer config = { 0 };
    struct git_path folder = git_join(dir->location, "HEAD");

    git_read(dir, GIT_HOST, "config", &config);
    if (unlink(folder.text) < 0 && errno != ENOENT)
        return -errno;
    git_list_host(dir, "", &names);
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        bool stays = strcmp(name, "config") == 0
                         ? !slice_equals(buffer_slice(&config), buffer_slice(&edit->config))
                         : is_one_of(name, WORDS("hooks", "info", "config.worktree", "modules", "worktrees"));
        int result = stays ? 0 : remove_tree(AT_FDCWD, git_join(dir->location, name).text);
        if (result < 0)
            return result;
    }
    /* Then the folders that are empty, up to the one named .git. */
    while (path_text_go_up(folder.text) && rmdir(folder.text) == 0 &&
           strcmp(path_text_last_name(folder.text), ".git") != 0)
        continue;
    return 0;
}
