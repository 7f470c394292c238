#include "review/host_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"

int host_tree_open(struct host_tree *tree, const char *root)
{
    *tree = (struct host_tree){ .root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .folder = -1 };
    return tree->root < 0 ? -errno : 0;
}

void host_tree_close(struct host_tree *tree)
{
    close_variable(&tree->root);
    close_variable(&tree->folder);
    buffer_free(&tree->folder_path);
}

/* Cuts `names` up as it goes. */
static int descend(int root, char *names)
{
    AUTO_CLOSE int folder = -1;

    for (const char *name; (name = strsep(&names, "/"));) {
        int next = openat(folder < 0 ? root : folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return -errno;
        close_variable(&folder);
        folder = next;
    }
    return take_fd(&folder);
}

int host_tree_parent(struct host_tree *tree, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');

    *name = slash ? slash + 1 : path;
    if (!slash)
        return tree->root;
    size_t length = slash - path;
    if (tree->folder >= 0 && tree->folder_path.size == length && memcmp(tree->folder_path.data, path, length) == 0)
        return tree->folder;

    close_variable(&tree->folder);
    buffer_truncate(&tree->folder_path, 0);
    buffer_append(&tree->folder_path, path, length);
    if (tree->folder_path.failed)
        return -ENOMEM;
    tree->folder = descend(tree->root, tree->folder_path.data);
    memcpy(tree->folder_path.data, path, length);
    return tree->folder;
}

int host_tree_status(struct host_tree *tree, const char *path, struct stat *status)
{
    const char *name;

    int result = host_tree_parent(tree, path, &name);
    if (result >= 0)
        result = (int)host_result(fstatat(result, name, status, AT_SYMLINK_NOFOLLOW));
    if (result < 0)
        *status = (struct stat){ 0 };
    return result == -ENOENT || result == -ENOTDIR ? 0 : result;
}

int host_tree_open_file(struct host_tree *tree, const char *path)
{
    const char *name;

    int folder = host_tree_parent(tree, path, &name);
    return folder < 0 ? folder : (int)host_result(openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

int host_tree_read_link(struct host_tree *tree, const char *path, struct buffer *text)
{
    char target[PATH_MAX];
    const char *name;

    int folder = host_tree_parent(tree, path, &name);
    long size = folder < 0 ? folder : host_result(readlinkat(folder, name, target, sizeof(target)));
    if (size < 0)
        return (int)size;
    buffer_append(text, target, size);
    return text->failed ? -ENOMEM : 0;
}

int read_open_file(int fd, size_t most, struct buffer *content)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if ((size_t)status.st_size > most)
        return -EFBIG;
    if (!buffer_extend(content, 0))
        return -ENOMEM;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : buffer_read(content, fd, content->size + status.st_size);
}
