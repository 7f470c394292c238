/* Modes, owners, times and extended attributes, as one user sees them. */
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

#include "tests/syscalls/support/files.h"

#define NUMBER_OF_FCHMODAT2 452

static void every_form_of_stat_agrees(void **state)
{
    int fd = open_with_text("file", "text");
    struct stat by_name, other;
    struct statx extended;

    OK(symlink("file", "link"));
    OK(syscall(SYS_stat, "link", &by_name));
    OK(syscall(SYS_fstat, fd, &other));
    assert_memory_equal(&by_name, &other, sizeof(other));
    OK(fstatat(fd, "", &other, AT_EMPTY_PATH));
    assert_memory_equal(&by_name, &other, sizeof(other));
    OK(syscall(SYS_lstat, "link", &other));
    assert_true(S_ISLNK(other.st_mode));

    OK(statx(AT_FDCWD, "link", 0, STATX_BASIC_STATS, &extended));
    assert_int_equal(extended.stx_ino, by_name.st_ino);
    assert_int_equal(extended.stx_size, 4);
    assert_int_equal(extended.stx_mtime.tv_nsec, by_name.st_mtim.tv_nsec);
    assert_int_equal(makedev(extended.stx_dev_major, extended.stx_dev_minor), by_name.st_dev);
    FAILS(EINVAL, statx(AT_FDCWD, "file", 0, STATX__RESERVED, &extended));
    FAILS(EINVAL, fstatat(AT_FDCWD, "file", &other, 1));
    FAILS(ENOENT, fstatat(fd, "", &other, 0));
    FAILS(EFAULT, syscall(SYS_stat, "file", 1));
}

static void statfs_names_the_filesystem(void **state)
{
    struct statfs result;
    int ends[2];

    OK(statfs(".", &result));
    assert_true(result.f_bavail > 0 && result.f_namelen == 255);
    OK(statfs("/proc/self", &result));
    assert_int_equal(result.f_type, PROC_SUPER_MAGIC);
    OK(pipe(ends));
    OK(fstatfs(ends[0], &result));
    assert_int_equal(result.f_type, PIPEFS_MAGIC);
    FAILS(ENOENT, statfs("none", &result));
}

static void the_umask_shapes_new_modes_but_not_the_open_that_creates(void **state)
{
    assert_int_equal(umask(0277), 022);
    int fd = OK(open("file", O_CREAT | O_RDWR, 0666));
    OK(mkdir("folder", 07777));
    OK(symlink("file", "link"));
    assert_int_equal(umask(022), 0277);
    assert_int_equal(write(fd, "x", 1), 1);
    assert_int_equal(permissions_of("file"), 0400);
    assert_int_equal(permissions_of("folder"), 01500);
    assert_int_equal(permissions_of("link"), 0777);
}

static void every_form_of_chmod_changes_the_mode(void **state)
{
    int fd = open_with_text("file", "");

    OK(symlink("file", "link"));
    OK(chmod("link", S_IFDIR | 0700));
    assert_int_equal(status_of("file").st_mode, S_IFREG | 0700);
    OK(access("file", X_OK));
    OK(fchmod(fd, 0640));
    FAILS(EACCES, syscall(SYS_faccessat, AT_FDCWD, "file", X_OK));
    OK(syscall(SYS_faccessat2, AT_FDCWD, "link", X_OK, AT_SYMLINK_NOFOLLOW));
    FAILS(EINVAL, access("file", 8));
    OK(syscall(SYS_fchmodat, AT_FDCWD, "file", 0604));
    assert_int_equal(permissions_of("file"), 0604);
}

static void fchmodat2_cannot_change_a_link(void **state)
{
    int fd = open_with_text("file", "");

    if (syscall(NUMBER_OF_FCHMODAT2, fd, "", 0600, AT_EMPTY_PATH) < 0 && errno == ENOSYS && !in_sandbox())
        skip();
    assert_int_equal(permissions_of("file"), 0600);
    OK(symlink("file", "link"));
    FAILS(EOPNOTSUPP, syscall(NUMBER_OF_FCHMODAT2, AT_FDCWD, "link", 0600, AT_SYMLINK_NOFOLLOW));
}

static void every_form_of_chown_clears_the_set_user_id_bit(void **state)
{
    int fd = open_with_text("file", "");

    OK(fchmod(fd, 04755));
    OK(chown("file", getuid(), -1));
    assert_int_equal(permissions_of("file"), 0755);
    OK(fchmod(fd, 06755));
    OK(fchown(fd, -1, getgid()));
    assert_int_equal(permissions_of("file"), 0755);
    OK(symlink("none", "link"));
    OK(lchown("link", getuid(), getgid()));
    FAILS(ENOENT, fchownat(AT_FDCWD, "link", -1, -1, 0));
    FAILS(EINVAL, fchownat(AT_FDCWD, "file", -1, -1, 1));
}

static void times_are_set_to_the_precision_of_each_call(void **state)
{
    int fd = open_with_text("file", "");

    OK(syscall(SYS_utime, "file", &(struct utimbuf){ 1, 2 }));
    assert_int_equal(status_of("file").st_mtime, 2);
    OK(syscall(SYS_utimes, "file", (struct timeval[]){ { 3, 4 }, { 5, 6 } }));
    assert_int_equal(status_of("file").st_mtim.tv_nsec, 6000);
    OK(syscall(SYS_futimesat, AT_FDCWD, "file", (struct timeval[]){ { 7, 0 }, { 8, 0 } }));
    OK(futimens(fd, (struct timespec[]){ { 0, UTIME_OMIT }, { 9, 10 } }));
    assert_int_equal(status_of("file").st_atime, 7);
    assert_int_equal(status_of("file").st_mtim.tv_nsec, 10);
    FAILS(EINVAL, futimens(fd, (struct timespec[]){ { 0, 1000000000 }, { 0, 0 } }));
    FAILS(EINVAL, syscall(SYS_utimes, "file", (struct timeval[]){ { 0, 1000000 }, { 0, 0 } }));
    OK(utimensat(AT_FDCWD, "none", (struct timespec[]){ { 0, UTIME_OMIT }, { 0, UTIME_OMIT } }, 0));
    OK(utimensat(AT_FDCWD, "file", NULL, 0));
    assert_true(status_of("file").st_atime > 1000);
}

static void assert_stamps(const char *name, long (*change)(int fd), int fd)
{
    OK(utimensat(AT_FDCWD, name, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
    OK(change(fd));
    assert_true(status_of(name).st_mtime > 1);
}

static long write_a_byte(int fd)
{
    return write(fd, "x", 1);
}

static long open_truncating(int fd)
{
    return open("file", O_WRONLY | O_TRUNC);
}

static long remove_the_file(int fd)
{
    return unlink("file");
}

static void changes_stamp_the_file_or_its_folder(void **state)
{
    int fd = open_with_text("file", "");

    assert_stamps("file", open_truncating, fd);
    assert_stamps("file", write_a_byte, fd);
    assert_stamps(".", remove_the_file, fd);
}

/* A tmpfs has had user attributes only since Linux 6.6. */
static int open_with_attribute(void)
{
    int fd = open_with_text("file", "");

    if (fsetxattr(fd, "user.a", "x\0y", 3, 0) < 0 && errno == EOPNOTSUPP && !in_sandbox())
        skip();
    return fd;
}

static void extended_attributes_are_stored_listed_and_removed(void **state)
{
    int fd = open_with_attribute();
    char bytes[256];

    OK(lsetxattr("file", "user.b", "", 0, XATTR_CREATE));
    assert_int_equal(getxattr("file", "user.a", NULL, 0), 3);
    assert_int_equal(fgetxattr(fd, "user.a", bytes, sizeof(bytes)), 3);
    assert_memory_equal(bytes, "x\0y", 3);
    assert_int_equal(lgetxattr("file", "user.b", bytes, sizeof(bytes)), 0);

    long size = OK(listxattr("file", bytes, sizeof(bytes)));
    assert_non_null(memmem(bytes, size, "user.b", sizeof("user.b")));
    assert_int_equal(llistxattr("file", NULL, 0), size);
    OK(removexattr("file", "user.a"));
    OK(fremovexattr(fd, "user.b"));
    assert_int_equal(flistxattr(fd, NULL, 0), size - 2 * sizeof("user.a"));
    FAILS(ENODATA, lremovexattr("file", "user.a"));
}

static void extended_attributes_refuse_bad_requests(void **state)
{
    char byte = 0;

    open_with_attribute();
    OK(symlink("file", "link"));
    FAILS(EEXIST, setxattr("link", "user.a", "", 0, XATTR_CREATE));
    FAILS(ENODATA, setxattr("file", "user.none", "", 0, XATTR_REPLACE));
    FAILS(ERANGE, getxattr("file", "user.a", &byte, 1));
    FAILS(ERANGE, listxattr("file", &byte, 1));
    FAILS(ERANGE, setxattr("file", "", "", 0, 0));
    FAILS(E2BIG, syscall(SYS_setxattr, "file", "user.big", &byte, 65537, 0));
    FAILS(EINVAL, setxattr("file", "user.a", "", 0, 4));
    FAILS(EOPNOTSUPP, setxattr("file", "unknown.a", "", 0, 0));
    FAILS(EPERM, lsetxattr("link", "user.a", "", 0, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_form_of_stat_agrees),
        TEST(statfs_names_the_filesystem),
        TEST(the_umask_shapes_new_modes_but_not_the_open_that_creates),
        TEST(every_form_of_chmod_changes_the_mode),
        TEST(fchmodat2_cannot_change_a_link),
        TEST(every_form_of_chown_clears_the_set_user_id_bit),
        TEST(times_are_set_to_the_precision_of_each_call),
        TEST(changes_stamp_the_file_or_its_folder),
        TEST(extended_attributes_are_stored_listed_and_removed),
        TEST(extended_attributes_refuse_bad_requests),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
