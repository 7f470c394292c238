#include "tests/fuzz/support/planted.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "policy/path_text.h"

/* A folder comes before what it holds. */
static const struct entry {
    const char *path;
    mode_t type;
    const char *text;
    bool is_protected;
} entries[PLANTED_COUNT] = {
    { SCRATCH, S_IFDIR },
    { SCRATCH "/granted", S_IFDIR },
    { SCRATCH "/granted/file", S_IFREG, "one\ntwo\nthree\n" },
    { SCRATCH "/granted/out", S_IFLNK, SCRATCH "/outside" },
    { SCRATCH "/granted/link", S_IFLNK, "../outside/secret" },
    { SCRATCH "/granted/a", S_IFDIR },
    { SCRATCH "/granted/a/b", S_IFDIR },
    { SCRATCH "/granted/a/b/file", S_IFREG, "deep\n" },
    { SCRATCH "/granted/folder", S_IFDIR },
    { SCRATCH "/granted/folder/secret", S_IFREG, PLANTED_SECRET, true },
    { SCRATCH "/granted/folder/a", S_IFDIR },
    { SCRATCH "/granted/folder/a/key.pem", S_IFREG, PLANTED_SECRET, true },
    { SCRATCH "/granted/folder/locked", S_IFDIR, NULL, true },
    { SCRATCH "/granted/folder/locked/file", S_IFREG, "read-only", true },
    { SCRATCH "/shown", S_IFDIR, NULL, true },
    { SCRATCH "/shown/file", S_IFREG, "read-only", true },
    { SCRATCH "/shown/folder", S_IFDIR, NULL, true },
    { SCRATCH "/shown/folder/file", S_IFREG, "read-only", true },
    { SCRATCH "/outside", S_IFDIR, NULL, true },
    { SCRATCH "/outside/secret", S_IFREG, PLANTED_SECRET, true },
};

/* As planted_make() last left each. Its mtime is long ago, so a write shows however coarse the clock is. */
static struct stat statuses[PLANTED_COUNT];

static bool is_unchanged(const struct stat *now, const struct stat *before)
{
    return now->st_ino == before->st_ino && now->st_mtime == before->st_mtime && now->st_nlink == before->st_nlink &&
           now->st_mode == before->st_mode && now->st_uid == before->st_uid && now->st_gid == before->st_gid;
}

static bool is_planted(const char *folder, const char *name)
{
    for (size_t i = 0, length = strlen(folder); i < PLANTED_COUNT; i++) {
        const char *path = entries[i].path;

        if (!strncmp(path, folder, length) && path[length] == '/' && !strcmp(path + length + 1, name))
            return true;
    }
    return false;
}

/* Says whether there was anything to do. Making the whole tree afresh would take longer than most inputs. */
static bool repair(const struct entry *entry, const struct stat *before)
{
    struct stat now = { 0 };

    if (lstat(entry->path, &now) == 0 && is_unchanged(&now, before) &&
        timespec_to_ns(now.st_ctim) == timespec_to_ns(before->st_ctim))
        return false;
    if (entry == entries ||
        (S_ISDIR(now.st_mode) && now.st_ino == before->st_ino && !listxattr(entry->path, NULL, 0))) {
        scratch_empty(entry->path, is_planted);
        return true;
    }
    scratch_remove(entry->path);
    if (entry->type == S_IFREG)
        scratch_write_text(entry->path, entry->text);
    else
        REQUIRE((entry->type == S_IFDIR ? mkdir(entry->path, 0755) : symlink(entry->text, entry->path)) == 0);
    return true;
}

void planted_make(struct planted *planted)
{
    static const struct timespec long_ago[2] = { { 1000 }, { 1000 } };
    bool is_touched[PLANTED_COUNT];

    scratch_enter();
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        is_touched[i] = repair(&entries[i], &statuses[i]);
        for (size_t above = 0; is_touched[i] && above < i; above++)
            is_touched[above] |= path_text_beneath(entries[i].path, entries[above].path) != NULL;
    }
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        const char *path = entries[i].path;

        if (is_touched[i])
            REQUIRE(utimensat(AT_FDCWD, path, long_ago, AT_SYMLINK_NOFOLLOW) == 0 && lstat(path, &statuses[i]) == 0);
        planted->fds[i] = entries[i].is_protected ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    }
}

void planted_check(struct planted *planted)
{
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        if (!entries[i].is_protected)
            continue;

        AUTO_CLOSE int fd = planted->fds[i];
        char text[2 * sizeof PLANTED_SECRET];
        struct stat now;

        if (fstat(fd, &now) < 0 || !is_unchanged(&now, &statuses[i]) || fgetxattr(fd, "user.a", NULL, 0) >= 0)
            requirement_failed(entries[i].path, __LINE__, "it is unchanged");
        if (entries[i].text) {
            ssize_t size = read(fd, text, sizeof text);
            REQUIRE(size == (ssize_t)strlen(entries[i].text) && !memcmp(text, entries[i].text, size));
        }
    }
}

bool planted_secret_is_in(const void *bytes, size_t size)
{
    return memmem(bytes, size, PLANTED_SECRET, strlen(PLANTED_SECRET)) != NULL;
}
