#include "tests/fuzz/support/planted.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/host.h"

static const struct {
    const char *path, *text; /* a folder has no text */
} protected[PLANTED_COUNT] = {
    { "granted/folder/secret", (PLANTED_SECRET) },
    { "granted/folder/a/key.pem", (PLANTED_SECRET) },
    { "outside/secret", (PLANTED_SECRET) },
    { "granted/folder/locked/file", "read-only" },
    { "shown/file", "read-only" },
    { "shown/folder/file", "read-only" },
    { "granted/folder/locked" },
    { "shown" },
    { "outside" },
};

void planted_make(struct planted *planted)
{
    static const struct timespec long_ago[2] = { { 1000 }, { 1000 } };

    scratch_reset();
    scratch_write_text("granted/file", "one\ntwo\nthree\n");
    scratch_write_text("granted/a/b/file", "deep\n");
    REQUIRE(symlink(SCRATCH "/outside", "granted/out") == 0 && symlink("../outside/secret", "granted/link") == 0);
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        if (protected[i].text)
            scratch_write_text(protected[i].path, protected[i].text);
        int fd = planted->fds[i] = open(protected[i].path, O_RDONLY | O_CLOEXEC);
        REQUIRE(futimens(fd, long_ago) == 0 && fstat(fd, &planted->statuses[i]) == 0);
    }
}

void planted_check(struct planted *planted)
{
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        const struct stat *before = &planted->statuses[i];
        AUTO_CLOSE int fd = planted->fds[i];
        char text[2 * sizeof PLANTED_SECRET] = "";
        struct stat now;

        REQUIRE(fstat(fd, &now) == 0 && now.st_mtime == before->st_mtime && now.st_nlink == before->st_nlink);
        REQUIRE(now.st_mode == before->st_mode && now.st_uid == before->st_uid && now.st_gid == before->st_gid);
        REQUIRE(fgetxattr(fd, "user.a", NULL, 0) < 0);
        REQUIRE(!protected[i].text || (read(fd, text, sizeof text - 1) > 0 && !strcmp(text, protected[i].text)));
    }
}

bool planted_secret_is_in(const void *bytes, size_t size)
{
    return memmem(bytes, size, PLANTED_SECRET, strlen(PLANTED_SECRET)) != NULL;
}
