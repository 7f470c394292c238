/* mount, umount2 and chroot. On the host they run in a mount namespace of their own, and are skipped without one. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static bool has_private_mounts;

static void mount_tmpfs(const char *name, unsigned long flags, const char *options)
{
    if (!has_private_mounts)
        skip();
    OK(mkdir(name, 0755));
    if (mount("none", name, "tmpfs", flags, options) < 0) {
        assert_int_equal(errno, EPERM);
        skip();
    }
}

static void a_mount_covers_a_folder_until_it_is_removed(void **state)
{
    mount_tmpfs("place", 0, "mode=700");
    assert_int_equal(permissions_of("place"), 0700);
    assert_int_not_equal(status_of("place").st_dev, status_of(".").st_dev);
    assert_int_equal(status_of("place/..").st_ino, status_of(".").st_ino);
    FAILS(EBUSY, rmdir("place"));
    FAILS(EBUSY, rename("place", "other"));
    FAILS(ENODEV, mount("none", "place", "unheard-of", 0, NULL));
    FAILS(EINVAL, mount("none", "place", "tmpfs", 0, "size=lots"));

    int fd = open_with_text("place/file", "text");
    FAILS(EBUSY, umount("place"));
    OK(umount2("place", MNT_DETACH));
    FAILS(ENOENT, access("place/file", F_OK));
    FAILS(EINVAL, umount("place"));
    assert_int_equal(status_of_fd(fd).st_size, 4);
}

static void a_full_tmpfs_takes_what_fits_and_frees_what_is_removed(void **state)
{
    static const char bytes[3 * 4096];
    struct statvfs usage;

    mount_tmpfs("small", 0, "size=8k");
    int fd = open_with_text("small/file", "");
    assert_int_equal(write(fd, bytes, sizeof(bytes)), 8192);
    FAILS(ENOSPC, write(fd, bytes, 1));
    assert_int_equal(pwrite(fd, bytes, 100, 4090), 100);
    OK(close(fd));
    OK(unlink("small/file"));
    OK(statvfs("small", &usage));
    assert_int_equal(usage.f_bfree * usage.f_bsize, 8192);
    OK(umount("small"));
}

static void a_read_only_bind_refuses_changes_that_its_source_allows(void **state)
{
    mount_tmpfs("source", MS_NOEXEC, NULL);
    put_file("source/file", "old");
    OK(chmod("source/file", 0755));
    OK(mkdir("view", 0755));
    OK(mount("source", "view", NULL, MS_BIND, NULL));
    FAILS(EACCES, access("view/file", X_OK));
    int writer = OK(open("view/file", O_WRONLY));
    FAILS(EBUSY, mount(NULL, "view", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
    OK(close(writer));
    OK(mount(NULL, "view", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));

    FAILS(EROFS, open("view/file", O_WRONLY));
    FAILS(EROFS, access("view/file", W_OK));
    FAILS(EROFS, chmod("view/file", 0600));
    FAILS(EROFS, unlink("view/file"));
    FAILS(EROFS, mkdir("view/new", 0700));
    FAILS(EEXIST, mkdir("view/file", 0700));
    FAILS(EXDEV, link("view/file", "source/link"));
    put_file("source/file", "new");
    assert_file_holds("view/file", "new");
    OK(umount("view"));
    OK(umount("source"));
}

static void only_a_recursive_bind_brings_the_mounts_beneath(void **state)
{
    mount_tmpfs("outer", 0, NULL);
    mount_tmpfs("outer/inner", 0, NULL);
    put_file("outer/inner/file", "deep");
    OK(mkdir("view", 0755));
    OK(mount("outer", "view", NULL, MS_BIND, NULL));
    FAILS(ENOENT, access("view/inner/file", F_OK));
    OK(umount("view"));
    OK(mount("outer", "view", NULL, MS_BIND | MS_REC, NULL));
    assert_file_holds("view/inner/file", "deep");
    FAILS(EBUSY, umount("view"));
    OK(umount2("view", MNT_DETACH));
    OK(umount2("outer", MNT_DETACH));
}

static void a_folder_moved_out_of_a_bind_does_not_lead_outside_it(void **state)
{
    mount_tmpfs("all", 0, NULL);
    OK(mkdir("all/part", 0755));
    OK(mkdir("all/part/inner", 0755));
    OK(mkdir("view", 0755));
    OK(mount("all/part", "view", NULL, MS_BIND, NULL));
    int inner = OK(open("view/inner", O_PATH));
    OK(rename("all/part/inner", "all/inner"));
    FAILS(ENOENT, openat(inner, "..", O_PATH));
    OK(umount2("view", MNT_DETACH));
    OK(umount2("all", MNT_DETACH));
}

static void look_around_a_new_root(void *argument)
{
    char cwd[PATH_MAX];

    REQUIRE(chroot("jail") == 0 && chdir("/../..") == 0);
    REQUIRE(getcwd(cwd, sizeof(cwd)) && strcmp(cwd, "/") == 0);
    REQUIRE(access("link", F_OK) == 0 && access("/proc", F_OK) == -1);
}

static void chroot_bounds_absolute_names_and_dot_dot(void **state)
{
    if (geteuid() != 0)
        skip();
    OK(mkdir("jail", 0755));
    put_file("jail/file", "");
    OK(symlink("/file", "jail/link"));
    in_child(look_around_a_new_root, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_mount_covers_a_folder_until_it_is_removed),
        TEST(a_full_tmpfs_takes_what_fits_and_frees_what_is_removed),
        TEST(a_read_only_bind_refuses_changes_that_its_source_allows),
        TEST(only_a_recursive_bind_brings_the_mounts_beneath),
        TEST(a_folder_moved_out_of_a_bind_does_not_lead_outside_it),
        TEST(chroot_bounds_absolute_names_and_dot_dot),
    };

    umask(022);
    has_private_mounts =
        in_sandbox() || (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
