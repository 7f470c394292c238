#include "policy/path_text.h"

#include <fnmatch.h>
#include <string.h>

static bool append_names(char *joined, size_t *length, const char *path)
{
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        size_t size = strcspn(path, "/");

        if (size == 2 && path[0] == '.' && path[1] == '.') {
            const char *slash = memrchr(joined, '/', *length);
            *length = slash ? (size_t)(slash - joined) : 0;
        } else if (size != 1 || path[0] != '.') {
            if (*length + 1 + size >= PATH_MAX)
                return false;
            joined[*length] = '/';
            memcpy(joined + *length + 1, path, size);
            *length += 1 + size;
        }
        path += size;
    }
    return true;
}

bool path_text_join(char result[static PATH_MAX], const char *base, const char *path)
{
    char joined[PATH_MAX];
    size_t length = 0;

    joined[0] = '/';
    if ((path[0] != '/' && !append_names(joined, &length, base)) || !append_names(joined, &length, path))
        return false;
    length += length == 0;
    memcpy(result, joined, length);
    result[length] = '\0';
    return true;
}

const char *path_text_beneath(const char *path, const char *folder)
{
    if (folder[0] == '/' && !folder[1])
        return path[0] == '/' ? path + 1 : NULL;
    while (*folder && *folder == *path) {
        folder++;
        path++;
    }
    if (*folder || (*path && *path != '/'))
        return NULL;
    return *path ? path + 1 : path;
}

bool path_text_go_up(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

const char *path_text_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static const char *after_name(const char *path)
{
    path += strcspn(path, "/");
    return path + strspn(path, "/");
}

static bool is_any_depth(const char *glob)
{
    return glob[0] == '*' && glob[1] == '*' && (glob[2] == '/' || !glob[2]);
}

static bool copy_name(char *name, size_t capacity, const char *path)
{
    size_t length = strcspn(path, "/");

    if (length >= capacity)
        return false;
    memcpy(name, path, length);
    name[length] = '\0';
    return true;
}

static bool first_name_matches(const char *glob, const char *path)
{
    char pattern[2 * NAME_MAX + 1];
    char name[NAME_MAX + 1];

    return copy_name(pattern, sizeof(pattern), glob) && copy_name(name, sizeof(name), path) &&
           fnmatch(pattern, name, 0) == 0;
}

/* A mismatch only ever widens the latest `**`, so the cost is bounded by names in the glob times names in the path. */
bool path_text_matches(const char *glob, const char *path)
{
    const char *retry_glob = NULL;
    const char *retry_path = NULL;

    glob += strspn(glob, "/");
    path += strspn(path, "/");
    while (*path) {
        if (is_any_depth(glob)) {
            retry_glob = glob = after_name(glob);
            retry_path = path;
            if (!*glob)
                return true;
        } else if (*glob && first_name_matches(glob, path)) {
            glob = after_name(glob);
            path = after_name(path);
        } else if (retry_glob) {
            glob = retry_glob;
            path = retry_path = after_name(retry_path);
        } else {
            return false;
        }
    }
    return !*glob;
}

bool path_text_may_match_in(const char *glob, const char *folder)
{
    glob += strspn(glob, "/");
    for (folder += strspn(folder, "/"); *folder; folder = after_name(folder), glob = after_name(glob)) {
        if (is_any_depth(glob))
            return true;
        if (!*glob || !first_name_matches(glob, folder))
            return false;
    }
    return *glob && (is_any_depth(glob) || !*after_name(glob));
}
