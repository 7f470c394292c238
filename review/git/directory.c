/* Finds the git directories among a set's changes, and the working tree of each. */
#include "review/git/directory.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/git/git.h"
#include "review/git/moves.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/risk/risk.h"

/* A worktree's record names the `.git` file in it, and a submodule's settings name its folder. */
static bool find_top(struct git_dir *dir, char top[static PATH_MAX])
{
    AUTO_BUFFER struct buffer named = { 0 };
    enum git_side side = dir->is_on_host ? GIT_HOST : GIT_GUEST;

    if (!git_is_repository(dir)) {
        if (git_read(dir, side, "gitdir", &named) < 0)
            return false;
        buffer_truncate(&named, strcspn(buffer_text(&named), "\r\n"));
        return path_text_join(top, dir->location, buffer_text(&named)) &&
               strcmp(path_text_last_name(top), ".git") == 0 && path_text_go_up(top);
    }
    if (dir->outer == dir && *dir->prefix)
        return path_text_join(top, dir->location, "..");
    git_read_setting(dir, side, "core", "worktree", &named);
    return named.size && path_text_join(top, dir->location, buffer_text(&named));
}

/* A new directory's word for its working tree counts only if the guest has a `.git` file there. */
static bool has_pointer(struct git_dir *dir, const char *top)
{
    struct area *area = dir->area->which == HELD_AREA_GIT ? change_set_area(dir->set, HELD_AREA_WORKSPACE) : dir->area;
    struct git_path pointer = git_join(top, ".git");
    const char *inside = area->root ? path_text_beneath(pointer.text, area->root) : NULL;
    struct stat status;

    if (!inside || strcmp(find_git_path(inside), "") != 0)
        return false;
    if (dir->is_on_host)
        return true;
    AUTO_CLOSE int fd = area_open_held(area, inside);
    return fd >= 0 ||
           (fd == -ENODATA && host_tree_status(&area->host, inside, &status) == 0 && S_ISREG(status.st_mode));
}

static struct git_dir *add_dir(struct change_set *set, struct area *area, const char *prefix, struct git_dir *above,
                               bool is_worktree)
{
    struct git_dir **end = &set->git_dirs, *dir;
    char top[PATH_MAX];

    for (; (dir = *end); end = &dir->next)
        if (dir->area == area && strcmp(dir->prefix, prefix) == 0)
            return dir;
    if (!(dir = *end = NEW(struct git_dir)))
        return NULL;
    *dir = (struct git_dir){
        .common = is_worktree ? above : dir,
        .outer = above ? above->outer : dir,
        .set = set,
        .area = area,
        .prefix = mem_strdup(prefix),
        .location = path_text_join(top, area->root, prefix) ? mem_strdup(top) : NULL,
    };
    if (!dir->prefix || !dir->location)
        return NULL;
    dir->is_on_host = git_has(dir, GIT_HOST, "HEAD");
    dir->is_in_guest = git_has(dir, GIT_GUEST, "HEAD");
    if (!dir->outer->owns_area && find_top(dir, top) && ((!above && *prefix) || has_pointer(dir, top)) &&
        !(dir->top = mem_strdup(top)))
        return NULL;
    return dir;
}

struct git_dir *git_repository_at(struct change_set *set, const char *location)
{
    struct git_dir **end = &set->git_dirs;

    for (; *end; end = &(*end)->next)
        if (strcmp((*end)->location, location) == 0)
            return *end;
    struct area *area = NEW(struct area);
    struct git_dir *dir = area ? NEW(struct git_dir) : NULL;
    if (!dir) {
        mem_free(area);
        return NULL;
    }
    *end = dir;
    *dir = (struct git_dir){ NULL, dir, dir, set, area, mem_strdup(""), mem_strdup(location), .owns_area = true };
    area->root = dir->location;
    area->prefix = mem_format("%s/", location);
    if (host_tree_open(&area->host, location) < 0 || !dir->prefix || !dir->location || !area->prefix)
        return NULL;
    dir->is_on_host = dir->is_in_guest = git_has(dir, GIT_HOST, "HEAD");
    return dir;
}

struct git_dir *git_worktree_dir(struct git_dir *repository, const char *name)
{
    AUTO_FREE char *prefix = mem_format("%sworktrees/%s/", repository->prefix, name);

    return prefix ? add_dir(repository->set, repository->area, prefix, repository, true) : NULL;
}

/* How much of `name` is a submodule's git directory, or 0. A submodule's name may have slashes. */
static size_t measure_submodule(struct git_dir *dir, const char *name)
{
    AUTO_BUFFER struct buffer head = { 0 };
    const char *end = after_prefix(name, "modules/");

    for (; end && *end; end += *end == '/') {
        end = strchrnul(end, '/');
        buffer_truncate(&head, 0);
        buffer_format(&head, "%.*s/HEAD", (int)(end - name), name);
        if (git_has(dir, GIT_HOST, buffer_text(&head)) || git_has(dir, GIT_GUEST, buffer_text(&head)))
            return end - name;
    }
    return 0;
}

static struct git_dir *find_dir(struct change_set *set, struct change *change)
{
    const char *path = change->held->path;
    struct git_dir *dir = change->parent ? change->parent->git_dir : NULL;
    size_t length = change->git_path - path;

    if (!dir) {
        AUTO_FREE char *prefix = mem_format("%.*s%s", (int)length, path, *change->git_path || !length ? "" : "/");
        dir = prefix ? add_dir(set, change->area, prefix, NULL, false) : NULL;
    }
    while (dir) {
        const char *name = path + strnlen(path, strlen(dir->prefix));
        const char *worktree = git_is_repository(dir) ? after_prefix(name, "worktrees/") : NULL;

        length = worktree ? (size_t)(strchrnul(worktree, '/') - name) : measure_submodule(dir, name);
        if (!length)
            break;
        AUTO_FREE char *prefix = mem_format("%s%.*s/", dir->prefix, (int)length, name);
        dir = prefix ? add_dir(set, change->area, prefix, dir, worktree != NULL) : NULL;
    }
    return dir;
}

int git_find_dirs(struct change_set *set)
{
    for_each_change(change, set)
        if (change->git_path && !change->git_dir && !(change->git_dir = find_dir(set, change)))
            return -ENOMEM;
    return 0;
}

void git_close(struct change_set *set)
{
    for (struct git_dir *dir; (dir = set->git_dirs); mem_free(dir)) {
        set->git_dirs = dir->next;
        for (int side = 0; side < GIT_SIDES; side++)
            json_decref(dir->tables[side]);
        git_moves_free(dir->moves);
        git_staging_free(dir->staging);
        git_quarantine_free(dir->quarantine);
        if (dir->owns_area) {
            host_tree_close(&dir->area->host);
            mem_free(dir->area->prefix);
            mem_free(dir->area);
        }
        mem_free(dir->prefix);
        mem_free(dir->location);
        mem_free(dir->top);
        mem_free(dir->refusal);
    }
}
