#include "review/git/large_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/git/hashing.h"
#include "review/git/writing.h"

static bool is_large_file(const struct change *change)
{
    return change->kind == CHANGE_ADDED && S_ISREG(change_mode(change)) &&
           git_file_kind(git_name_of(change)) == GIT_FILE_LFS;
}

int git_check_large_files(struct git_dir *repository, struct error *error)
{
    for_each_git_change(change, repository) {
        const char *name = path_text_last_name(change->held->path);
        AUTO_CLOSE int fd = is_large_file(change) ? change_open_new(change) : -1;

        if (is_large_file(change) && strcmp(git_sha256_of_file(fd).text, name) != 0)
            return error_set(error, "its LFS object %.12s is not what its name says", name);
    }
    return 0;
}

static int store(struct git_dir *repository, int fd, const char *hash, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/lfs/objects/%.2s/%.2s/%s", repository->location, hash, hash + 2, hash);
    int result = !path ? -ENOMEM : access(path, F_OK) == 0 ? 0 : git_copy_file(fd, path, 0666);
    AUTO_CLOSE int copy = result < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

    if (result == 0 && fdatasync(copy) < 0)
        result = -errno;
    return result < 0 ? error_set_errno(error, result, "cannot write the LFS object %.12s", hash) : 0;
}

int git_land_large_files(struct git_dir *repository, struct error *error)
{
    for_each_git_change(change, repository) {
        if (!is_large_file(change))
            continue;
        AUTO_CLOSE int fd = change_open_new(change);
        if (store(repository, fd, path_text_last_name(change->held->path), error) < 0)
            return -1;
    }
    return 0;
}

bool git_is_pointer(int fd)
{
    static const char start[] = "version https://git-lfs.";
    char text[sizeof start] = "";

    return pread(fd, text, sizeof text - 1, 0) > 0 && strcmp(text, start) == 0;
}

static bool append_pointer(int fd, const char *hash, struct buffer *pointer)
{
    struct stat status;

    if (!*hash || host_fstat(fd, &status) < 0)
        return false;
    if (status.st_size)
        buffer_format(pointer, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %ld\n", hash,
                      status.st_size);
    return !pointer->failed;
}

bool git_append_pointer(int fd, struct buffer *pointer)
{
    return append_pointer(fd, git_sha256_of_file(fd).text, pointer);
}

int git_store_large_file(struct git_dir *repository, int fd, struct buffer *pointer, struct error *error)
{
    struct git_value hash = git_sha256_of_file(fd);

    if (!append_pointer(fd, hash.text, pointer))
        return error_set(error, "cannot read a file for LFS");
    return pointer->size ? store(repository, fd, hash.text, error) : 0;
}
