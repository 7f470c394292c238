/* How names resolve: links, dots, trailing slashes, O_PATH, openat2 and the working directory. */
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static long open_restricted(int dirfd, const char *name, uint64_t flags, uint64_t resolve)
{
    struct open_how how = { .flags = flags, .resolve = resolve };

    return syscall(SYS_openat2, dirfd, name, &how, sizeof(how));
}

static void only_a_folder_takes_a_slash_or_dots(void **state)
{
    put_file("file", "");
    FAILS(ENOTDIR, access("file/", F_OK));
    FAILS(ENOTDIR, access("file/.", F_OK));
    FAILS(ENOTDIR, access("file/..", F_OK));
    FAILS(ENOENT, access("none/../file", F_OK));
    FAILS(ENOTDIR, open("file", O_RDONLY | O_DIRECTORY));
    FAILS(EISDIR, open("new/", O_CREAT | O_WRONLY, 0600));
    OK(access(".///./file", F_OK));
}

static void bad_names_are_told_apart(void **state)
{
    char name[PATH_MAX + 1] = "";

    FAILS(ENOENT, open("", O_RDONLY));
    FAILS(EFAULT, syscall(SYS_open, 1, O_RDONLY));
    FAILS(EBADF, openat(999, "x", O_RDONLY));
    FAILS(ENOTDIR, openat(open_with_text("file", ""), "x", O_RDONLY));
    OK(openat(999, "/", O_RDONLY));
    OK(mkdir(memset(name, 'n', NAME_MAX), 0700));
    FAILS(ENAMETOOLONG, mkdir(memset(name, 'n', NAME_MAX + 1), 0700));
    OK(access(memset(name, '/', PATH_MAX - 1), F_OK));
    FAILS(ENAMETOOLONG, access(memset(name, '/', PATH_MAX), F_OK));
}

static void dot_dot_leaves_where_a_link_led(void **state)
{
    OK(mkdir("real", 0700));
    OK(mkdir("real/inner", 0700));
    put_file("real/file", "found");
    OK(symlink("real/inner", "link"));
    assert_file_holds("link/../file", "found");
    assert_true(S_ISDIR(status_of("link/").st_mode));
    assert_int_equal(status_of("/..").st_ino, status_of("/").st_ino);
    assert_int_equal(status_of("/proc/..").st_ino, status_of("/").st_ino);
}

static void forty_links_are_followed_and_no_more(void **state)
{
    char name[16], target[16];

    put_file("0", "end");
    for (int i = 1; i <= 41; i++) {
        snprintf(name, sizeof(name), "%d", i);
        snprintf(target, sizeof(target), "%d", i - 1);
        OK(symlink(target, name));
    }
    assert_file_holds("40", "end");
    FAILS(ELOOP, open("41", O_RDONLY));
    FAILS(ELOOP, open("41", O_WRONLY | O_CREAT, 0600));
    FAILS(ELOOP, open("1", O_RDONLY | O_NOFOLLOW));
}

static void creating_follows_a_dangling_link_unless_exclusive(void **state)
{
    OK(symlink("made", "link"));
    FAILS(EEXIST, open("link", O_CREAT | O_EXCL | O_WRONLY, 0600));
    FAILS(ELOOP, open("link", O_CREAT | O_NOFOLLOW | O_WRONLY, 0600));
    FAILS(EEXIST, mkdir("link", 0700));
    FAILS(ENOENT, access("made", F_OK));
    OK(syscall(SYS_creat, "link", 0600));
    assert_true(S_ISREG(status_of("made").st_mode));
}

static void readlink_cuts_the_target_to_fit(void **state)
{
    char text[8] = "-------";

    OK(symlinkat("target", AT_FDCWD, "link"));
    assert_int_equal(readlinkat(AT_FDCWD, "link", text, 3), 3);
    assert_string_equal(text, "tar----");
    assert_int_equal(status_of("link").st_size, 6);
    FAILS(EINVAL, syscall(SYS_readlink, "link", text, 0));
    FAILS(EINVAL, readlink(".", text, sizeof(text)));
    FAILS(ENOENT, symlink("", "empty"));
}

static void a_path_descriptor_names_a_file_without_opening_it(void **state)
{
    char text[8] = "", name[32];

    put_file("file", "text");
    OK(symlink("file", "link"));
    int link = OK(open("link", O_PATH | O_NOFOLLOW)), file = OK(open("link", O_PATH | O_RDWR | O_TRUNC));

    assert_true(S_ISLNK(status_of_fd(link).st_mode));
    assert_int_equal(readlinkat(link, "", text, sizeof(text)), 4);
    assert_int_equal(fcntl(file, F_GETFL), O_PATH);
    FAILS(EBADF, read(file, text, 1));
    FAILS(EBADF, fchmod(file, 0600));
    FAILS(EBADF, fcntl(file, F_SETFL, O_APPEND));
    snprintf(name, sizeof(name), "/proc/self/fd/%d", file);
    assert_file_holds(name, "text");
}

static void openat2_keeps_a_walk_within_bounds(void **state)
{
    OK(mkdir("top", 0700));
    put_file("top/file", "");
    OK(symlink("/file", "top/absolute"));
    OK(symlink("../top/file", "top/roundabout"));
    int top = OK(open("top", O_PATH));

    OK(open_restricted(top, "file", O_RDONLY, RESOLVE_BENEATH));
    FAILS(EXDEV, open_restricted(top, "roundabout", O_RDONLY, RESOLVE_BENEATH));
    FAILS(EXDEV, open_restricted(top, "absolute", O_RDONLY, RESOLVE_BENEATH));
    FAILS(EXDEV, open_restricted(top, "/", O_RDONLY, RESOLVE_BENEATH));
    OK(open_restricted(top, "absolute", O_RDONLY, RESOLVE_IN_ROOT));
    FAILS(ELOOP, open_restricted(top, "roundabout", O_RDONLY, RESOLVE_NO_SYMLINKS));
    FAILS(ELOOP, open_restricted(top, "/proc/self/cwd", O_RDONLY, RESOLVE_NO_MAGICLINKS));
    FAILS(EXDEV, open_restricted(AT_FDCWD, "/proc/self", O_RDONLY, RESOLVE_NO_XDEV));
}

static void openat2_refuses_what_open_ignores(void **state)
{
    uint64_t longer[4] = { O_RDONLY, 0, 0, 0 };

    FAILS(EINVAL, open_restricted(AT_FDCWD, ".", 1ULL << 40, 0));
    FAILS(EINVAL, open_restricted(AT_FDCWD, ".", O_PATH | O_RDWR, 0));
    FAILS(EINVAL, open_restricted(AT_FDCWD, ".", O_RDONLY, RESOLVE_BENEATH | RESOLVE_IN_ROOT));
    FAILS(EINVAL, syscall(SYS_openat2, AT_FDCWD, ".", longer, 8));
    OK(syscall(SYS_openat2, AT_FDCWD, ".", longer, sizeof(longer)));
    longer[3] = 1;
    FAILS(E2BIG, syscall(SYS_openat2, AT_FDCWD, ".", longer, sizeof(longer)));
    OK(open(".", O_RDONLY | (1 << 28)));
}

static void the_working_directory_follows_a_rename_and_outlives_removal(void **state)
{
    char cwd[PATH_MAX];
    int start = OK(open(".", O_PATH));

    OK(mkdir("old", 0700));
    OK(chdir("old"));
    OK(renameat(start, "old", start, "new"));
    assert_string_equal(strrchr(getcwd(cwd, sizeof(cwd)), '/'), "/new");
    FAILS(ERANGE, syscall(SYS_getcwd, cwd, strlen(cwd)));
    OK(unlinkat(start, "new", AT_REMOVEDIR));
    FAILS(ENOENT, syscall(SYS_getcwd, cwd, sizeof(cwd)));
    FAILS(ENOENT, mkdir("inside", 0700));
    assert_int_equal(status_of(".").st_nlink, 0);
    assert_int_equal(status_of("..").st_ino, status_of_fd(start).st_ino);
    OK(fchdir(start));
    FAILS(ENOTDIR, fchdir(open_with_text("file", "")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_a_folder_takes_a_slash_or_dots),
        TEST(bad_names_are_told_apart),
        TEST(dot_dot_leaves_where_a_link_led),
        TEST(forty_links_are_followed_and_no_more),
        TEST(creating_follows_a_dangling_link_unless_exclusive),
        TEST(readlink_cuts_the_target_to_fit),
        TEST(a_path_descriptor_names_a_file_without_opening_it),
        TEST(openat2_keeps_a_walk_within_bounds),
        TEST(openat2_refuses_what_open_ignores),
        TEST(the_working_directory_follows_a_rename_and_outlives_removal),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
