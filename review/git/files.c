/* The files of a git directory, on each side. */
#include <fcntl.h>
#include <stdio.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/git/directory.h"
#include "support/json.h"

#define LARGEST_FILE GIB

static struct git_path concatenate(const char *first, const char *second, const char *third)
{
    struct git_path path;

    if (snprintf(path.text, sizeof(path.text), "%s%s%s", first, second, third) >= (int)sizeof(path.text))
        path.text[0] = '\0';
    return path;
}

static struct git_path without_last_slash(struct git_path path)
{
    size_t length = strlen(path.text);

    if (length && path.text[length - 1] == '/')
        path.text[length - 1] = '\0';
    return path;
}

struct git_path git_join(const char *folder, const char *name)
{
    return concatenate(folder, "/", name);
}

void git_relative_path(const char *from, const char *to, struct buffer *path)
{
    struct git_path above = concatenate(from, "", "");

    while (!path_text_beneath(to, above.text) && path_text_go_up(above.text))
        buffer_append_text(path, "../");
    buffer_append_text(path, path_text_beneath(to, above.text) ?: "");
}

struct git_path git_area_path(const struct git_dir *dir, const char *name)
{
    return without_last_slash(concatenate(dir->prefix, "", name));
}

struct git_path git_shown_path(const struct git_dir *dir)
{
    return without_last_slash(concatenate(dir->area->prefix, dir->prefix, ""));
}

const char *git_name_of(const struct change *change)
{
    return change->held->path + strnlen(change->held->path, strlen(change->git_dir->prefix));
}

struct change *git_change(const struct git_dir *dir, const char *name)
{
    return dir->outer->owns_area ? NULL : area_find_change(dir->area, git_area_path(dir, name).text);
}

struct area *git_working_area(const struct git_dir *dir, const char *path, struct git_path *inside)
{
    bool lies_outside = dir->outer->owns_area || dir->area->which == HELD_AREA_GIT;
    struct area *area = lies_outside ? change_set_area(dir->set, HELD_AREA_WORKSPACE) : dir->area;
    struct git_path whole = git_join(dir->top ?: "", path);
    const char *rest = dir->top && area->root ? path_text_beneath(whole.text, area->root) : NULL;

    *inside = concatenate(rest ?: "", "", "");
    return rest && *rest ? area : NULL;
}

struct change *git_working_change(const struct git_dir *dir, const char *path)
{
    struct git_path inside;
    const struct area *area = git_working_area(dir, path, &inside);

    return area ? area_find_change(area, inside.text) : NULL;
}

int git_open_unmerged(const struct area *area, const char *path)
{
    const struct change *change = area_find_change(area, path);

    return change && change->is_merged ? open_blob(&area->set->holdings->store, &change->held->content, true)
                                       : area_open_held(area, path);
}

struct change *git_first_change(const struct git_dir *dir)
{
    return change_set_seek(dir->set, dir->area, git_area_path(dir, "").text);
}

bool git_change_is_beneath(const struct git_dir *dir, const struct change *change)
{
    size_t length = strlen(dir->prefix);

    if (change == dir->set->changes + dir->set->count || change->area != dir->area)
        return false;
    const char *path = change->held->path;
    return !length || (strncmp(path, dir->prefix, length - 1) == 0 && (!path[length - 1] || path[length - 1] == '/'));
}

static int open_base(struct git_dir *dir, const char *name)
{
    const struct change *change = git_change(dir, name);

    if (!change || change->held->kind == HELD_UNCHANGED || git_is_history(dir->set))
        return git_open(dir, GIT_HOST, name);
    if (change->held->kind == HELD_ADDED)
        return -ENOENT;
    return held_version_matches(&change->held->base, &change->host) ? change_open_old(change)
                                                                    : change_open_base(change);
}

static int open_any(struct git_dir *dir, enum git_side side, const char *name)
{
    struct git_path path = git_area_path(dir, name);

    if (dir->outer->owns_area)
        return host_tree_open_file(&dir->area->host, path.text);
    if (side == GIT_BASE)
        return open_base(dir, name);
    bool is_history = git_is_history(dir->set);
    const struct change *change = side == GIT_HOST && is_history ? git_change(dir, name) : NULL;
    if (change && change->held->kind != HELD_UNCHANGED)
        return change->host.st_mode ? change_open_old(change) : -ENOENT;
    int fd = side == GIT_GUEST || is_history ? area_open_held(dir->area, path.text) : -ENODATA;
    return fd == -ENODATA ? host_tree_open_file(&dir->area->host, path.text) : fd;
}

int git_open(struct git_dir *dir, enum git_side side, const char *name)
{
    struct stat status;
    AUTO_CLOSE int fd = open_any(dir, side, name);

    if (fd == -ENOTDIR || fd == -EISDIR || fd == -ELOOP || fd == -EINVAL || fd == -ENAMETOOLONG ||
        (fd >= 0 && (host_fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))))
        return -ENOENT;
    return take_fd(&fd);
}

int git_read(struct git_dir *dir, enum git_side side, const char *name, struct buffer *content)
{
    AUTO_CLOSE int fd = git_open(dir, side, name);

    buffer_truncate(content, 0);
    int result = fd < 0 ? fd : read_open_file(fd, LARGEST_FILE, content);
    if (result != -ENOENT && result != -ENODATA)
        git_fail(dir, result);
    return MIN(result, 0);
}

bool git_has(struct git_dir *dir, enum git_side side, const char *name)
{
    AUTO_CLOSE int fd = git_open(dir, side, name);

    return fd != -ENOENT;
}

bool git_is_held(const struct git_dir *dir, const char *name)
{
    AUTO_CLOSE int fd = dir->outer->owns_area ? -ENODATA : area_open_held(dir->area, git_area_path(dir, name).text);

    return fd != -ENODATA;
}

struct held_names {
    const struct git_dir *dir;
    struct strings *names;
};

static int add_held_name(void *context, const struct held_entry *held)
{
    const struct held_names *list = context;
    const char *name = after_prefix(held->path, list->dir->prefix);

    if (name && held->kind != HELD_UNCHANGED &&
        !S_ISDIR(held->kind == HELD_DELETED ? held->base.mode : held->node.mode))
        strings_add(list->names, name);
    return 0;
}

void git_list_held(struct git_dir *dir, const char *folder, struct strings *names)
{
    if (dir->outer->owns_area)
        return;
    git_fail(dir, area_for_each_held(dir->area, git_area_path(dir, folder).text, add_held_name,
                                     &(struct held_names){ dir, names }));
    git_fail(dir, names->failed ? -ENOMEM : 0);
}

void git_list_host(struct git_dir *dir, const char *folder, struct strings *names)
{
    AUTO_LISTING DIR *listing = opendir(git_join(dir->location, folder).text);

    for (const struct dirent *entry; (entry = listing_next(listing));)
        strings_add(names, entry->d_name);
    git_fail(dir, names->failed ? -ENOMEM : 0);
}

void git_put(struct git_dir *dir, json_t *map, const char *key, const char *value)
{
    if (json_object_set_new_nocheck(map, key, json_string_nocheck(value)) < 0)
        git_fail(dir, -ENOMEM);
}

const char *git_get(const json_t *map, const char *key)
{
    return json_text_at(map, key, "");
}
