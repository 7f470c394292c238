#include "review/git/writing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "support/files.h"

/* Git passes over a name that ends in .lock. */
#define DRAFT_ENDING ".agentsentry.lock"

static struct git_path with_ending(const char *path, const char *ending)
{
    struct git_path result;

    if (snprintf(result.text, sizeof(result.text), "%s%s", path, ending) >= (int)sizeof(result.text) || !*path)
        result.text[0] = '\0';
    return result;
}

static int create(const char *path, mode_t mode)
{
    struct git_path folder = with_ending(path, "");
    int result = *path && path_text_go_up(folder.text) ? make_folders(folder.text, 0777) : -ENAMETOOLONG;

    unlink(path);
    return result ?: (int)host_result(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

static int write_draft(const char *draft, const struct buffer *content)
{
    AUTO_CLOSE int fd = content->failed ? -ENOMEM : create(draft, 0666);

    return fd < 0 ? fd : host_write_all(fd, buffer_text(content), content->size) ?: (int)host_result(fdatasync(fd));
}

static int finish(const char *draft, const char *path, int result)
{
    result = result ?: (int)host_result(rename(draft, path));
    if (result < 0)
        unlink(draft);
    return result;
}

int git_write_file(const char *path, const struct buffer *content)
{
    struct git_path draft = with_ending(path, DRAFT_ENDING);

    return finish(draft.text, path, write_draft(draft.text, content));
}

int git_write_text(const char *path, const char *text)
{
    return git_write_file(path, &(struct buffer){ (char *)text, strlen(text) });
}

int git_copy_file(int from, const char *path, mode_t mode)
{
    struct git_path draft = with_ending(path, DRAFT_ENDING);
    AUTO_CLOSE int fd = from < 0 ? from : create(draft.text, mode);
    long result = fd < 0 ? fd : 1;

    for (off_t offset = 0; result > 0;)
        result = host_result(sendfile(fd, from, &offset, GIB));
    return finish(draft.text, path, (int)result);
}

/* Our lock is a second name of our draft, by which a later call knows it. */
static bool is_ours(const char *lock, const char *draft)
{
    struct stat locked, drafted;

    return lstat(lock, &locked) == 0 && lstat(draft, &drafted) == 0 && locked.st_ino == drafted.st_ino;
}

bool git_is_locked(const struct git_dir *dir, const char *name)
{
    struct git_path path = git_join(dir->location, name), lock = with_ending(path.text, ".lock");

    return access(lock.text, F_OK) == 0 && !is_ours(lock.text, with_ending(path.text, DRAFT_ENDING).text);
}

void git_remove_draft(const struct git_dir *dir, const char *name)
{
    struct git_path path = git_join(dir->location, name), draft = with_ending(path.text, DRAFT_ENDING);

    if (!is_ours(with_ending(path.text, ".lock").text, draft.text))
        unlink(draft.text);
}

static int take_lock(const char *draft, const char *lock)
{
    int result = (int)host_result(link(draft, lock));

    return result == -EPERM ? (int)host_result(renameat2(AT_FDCWD, draft, AT_FDCWD, lock, RENAME_NOREPLACE)) : result;
}

int git_replace_locked(struct git_dir *dir, const char *name, const struct buffer *content,
                       bool (*is_expected)(struct git_dir *dir, const void *context), const void *context)
{
    struct git_path path = git_join(dir->location, name);
    struct git_path lock = with_ending(path.text, ".lock"), draft = with_ending(path.text, DRAFT_ENDING);
    struct stat status;

    if (is_ours(lock.text, draft.text))
        unlink(lock.text);
    int result = write_draft(draft.text, content ?: &(struct buffer){ 0 });
    if (result == 0 && stat(path.text, &status) == 0)
        result = (int)host_result(chmod(draft.text, status.st_mode & ACCESSPERMS));
    if ((result = result ?: take_lock(draft.text, lock.text)) == 0) {
        result = is_expected && !is_expected(dir, context) ? -ESTALE : 0;
        if (result == 0 && !content && unlink(path.text) < 0 && errno != ENOENT)
            result = -errno;
        if (content)
            result = finish(lock.text, path.text, result);
        else
            unlink(lock.text);
    }
    unlink(draft.text);
    return result == -EEXIST ? -EBUSY : result;
}
