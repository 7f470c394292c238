/* Making, linking, removing, renaming and listing names. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static int count_entries(DIR *folder)
{
    int count = 0;

    while (readdir(folder))
        count++;
    return count;
}

static void make_numbered_files(int count)
{
    char name[16];

    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof(name), "%d", i);
        OK(mknod(name, 0600, 0));
    }
}

static void removal_checks_the_type_and_the_shape_of_the_name(void **state)
{
    OK(mkdirat(AT_FDCWD, "folder/", 0700));
    put_file("folder/file", "");
    FAILS(EISDIR, unlink("folder"));
    FAILS(ENOTDIR, unlink("folder/file/"));
    FAILS(ENOTDIR, rmdir("folder/file"));
    FAILS(ENOTEMPTY, rmdir("folder"));
    FAILS(EINVAL, rmdir("folder/."));
    FAILS(ENOTEMPTY, rmdir("folder/.."));
    FAILS(EBUSY, rmdir("/"));
    FAILS(EINVAL, unlinkat(AT_FDCWD, "folder", 1));
    OK(unlink("folder/file"));
    FAILS(ENOENT, unlink("folder/file"));
    OK(rmdir("folder/"));
}

static void mknod_makes_each_harmless_type(void **state)
{
    OK(syscall(SYS_mknod, "file", 0666, 0));
    OK(syscall(SYS_mknodat, AT_FDCWD, "fifo", S_IFIFO | 0600, 0));
    OK(mknod("socket", S_IFSOCK | 0600, 0));
    assert_int_equal(status_of("file").st_mode, S_IFREG | 0644);
    assert_int_equal(status_of("fifo").st_mode, S_IFIFO | 0600);
    FAILS(ENXIO, open("socket", O_RDONLY));
    FAILS(EEXIST, mknod("file", 0600, 0));
    FAILS(EPERM, mknod("folder", S_IFDIR | 0700, 0));
    FAILS(EINVAL, mknod("link", S_IFLNK | 0700, 0));
    FAILS(ENOENT, mknod("slash/", 0600, 0));
}

static void hard_links_share_one_file(void **state)
{
    put_file("first", "old");
    OK(link("first", "second"));
    put_file("second", "new");
    assert_file_holds("first", "new");
    assert_int_equal(status_of("first").st_nlink, 2);
    assert_int_equal(status_of("first").st_ino, status_of("second").st_ino);
    FAILS(EEXIST, link("first", "second"));
    FAILS(EPERM, link(".", "folder"));
    FAILS(EXDEV, link("/proc/self/status", "status"));
    OK(rename("first", "second"));
    OK(unlink("first"));
    assert_int_equal(status_of("second").st_nlink, 1);
}

static void linkat_follows_a_link_only_when_asked(void **state)
{
    put_file("file", "");
    OK(symlink("file", "link"));
    OK(linkat(AT_FDCWD, "link", AT_FDCWD, "plain", 0));
    OK(linkat(AT_FDCWD, "link", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW));
    assert_link_reads("plain", "file");
    assert_true(S_ISREG(status_of("followed").st_mode));
    FAILS(EINVAL, linkat(AT_FDCWD, "link", AT_FDCWD, "other", AT_SYMLINK_NOFOLLOW));
}

static int link_descriptor(int fd, const char *name)
{
    char source[32];

    snprintf(source, sizeof(source), "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static void a_nameless_file_can_be_named_unless_exclusive(void **state)
{
    int fd = OK(open(".", O_TMPFILE | O_WRONLY, 0600));

    assert_int_equal(write(fd, "whole", 5), 5);
    assert_int_equal(status_of_fd(fd).st_nlink, 0);
    OK(link_descriptor(fd, "named"));
    assert_file_holds("named", "whole");
    OK(unlink("named"));
    FAILS(ENOENT, link_descriptor(fd, "again"));
    FAILS(ENOENT, link_descriptor(OK(open(".", O_TMPFILE | O_WRONLY | O_EXCL, 0600)), "never"));
    FAILS(EINVAL, open(".", O_TMPFILE | O_RDONLY, 0600));
}

static void an_open_file_outlives_its_name(void **state)
{
    char text[4] = "";
    int fd = open_with_text("file", "old");

    put_file("next", "new");
    OK(rename("next", "file"));
    assert_int_equal(read(fd, text, 3), 3);
    assert_string_equal(text, "old");
    assert_int_equal(status_of_fd(fd).st_nlink, 0);
    assert_file_holds("file", "new");
    FAILS(ENOENT, access("next", F_OK));
}

static void rename_refuses_mismatched_ends(void **state)
{
    OK(mkdir("full", 0700));
    OK(mkdir("full/inner", 0700));
    OK(mkdir("empty", 0700));
    put_file("file", "");
    FAILS(ENOENT, rename("none", "file"));
    FAILS(EISDIR, rename("file", "empty"));
    FAILS(ENOTDIR, rename("empty", "file"));
    FAILS(ENOTDIR, rename("file", "other/"));
    FAILS(ENOTEMPTY, rename("empty", "full"));
    FAILS(ENOTEMPTY, rename("full/inner", "full"));
    FAILS(EINVAL, rename("full", "full/inner/deeper"));
    FAILS(EBUSY, rename("full/.", "other"));
    FAILS(EXDEV, rename("file", "/proc/file"));
    OK(rename("full", "empty"));
    OK(access("empty/inner", F_OK));
}

static void renameat2_keeps_or_swaps_the_target(void **state)
{
    OK(mkdir("folder", 0700));
    put_file("folder/inner", "inner");
    put_file("file", "file");
    FAILS(EEXIST, renameat2(AT_FDCWD, "file", AT_FDCWD, "folder/inner", RENAME_NOREPLACE));
    FAILS(ENOENT, renameat2(AT_FDCWD, "file", AT_FDCWD, "none", RENAME_EXCHANGE));
    FAILS(EINVAL, renameat2(AT_FDCWD, "file", AT_FDCWD, "folder", RENAME_EXCHANGE | RENAME_NOREPLACE));
    FAILS(EINVAL, renameat2(AT_FDCWD, "folder/inner", AT_FDCWD, "folder", RENAME_EXCHANGE));
    OK(renameat2(AT_FDCWD, "file", AT_FDCWD, "folder", RENAME_EXCHANGE));
    assert_file_holds("folder", "file");
    assert_file_holds("file/inner", "inner");
}

static void removing_while_listing_misses_nothing(void **state)
{
    char records[128];
    int removed = 0, fd = OK(open(".", O_RDONLY));

    make_numbered_files(100);
    for (long size; (size = OK(getdents64(fd, records, sizeof(records)))) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(records + at))->d_reclen)
            removed += unlink(((struct dirent64 *)(records + at))->d_name) == 0;
    }
    assert_int_equal(removed, 100);
}

static void a_listing_resumes_where_told_and_rewinds_to_new_names(void **state)
{
    make_numbered_files(10);
    DIR *folder = opendir(".");

    for (int i = 0; i < 5; i++)
        assert_non_null(readdir(folder));
    long middle = telldir(folder);
    assert_int_equal(count_entries(folder), 7);
    seekdir(folder, middle);
    assert_int_equal(count_entries(folder), 7);
    put_file("late", "");
    rewinddir(folder);
    assert_int_equal(count_entries(folder), 13);
    closedir(folder);
}

static void old_getdents_puts_the_type_last(void **state)
{
    struct old_record {
        uint64_t ino, offset;
        uint16_t length;
        char name[];
    };
    _Alignas(uint64_t) char records[256];
    int found = 0;

    OK(symlink("nowhere", "link"));
    long size = OK(syscall(SYS_getdents, OK(open(".", O_RDONLY)), records, sizeof(records)));
    for (long at = 0; at < size;) {
        const struct old_record *record = (const void *)(records + at);

        at += record->length;
        if (strcmp(record->name, "link") == 0) {
            assert_int_equal(record->ino, status_of("link").st_ino);
            assert_int_equal(records[at - 1], DT_LNK);
            found++;
        }
    }
    assert_int_equal(found, 1);
}

static void listing_needs_a_live_folder_and_room_for_one_entry(void **state)
{
    char records[256];

    OK(mkdir("folder", 0700));
    int fd = OK(open("folder", O_RDONLY));
    FAILS(EINVAL, getdents64(fd, records, 8));
    FAILS(EFAULT, syscall(SYS_getdents64, fd, 1, sizeof(records)));
    FAILS(EISDIR, read(fd, records, 1));
    FAILS(EISDIR, open("folder", O_WRONLY));
    FAILS(ENOTDIR, getdents64(open_with_text("file", ""), records, sizeof(records)));
    OK(rmdir("folder"));
    FAILS(ENOENT, getdents64(fd, records, sizeof(records)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(removal_checks_the_type_and_the_shape_of_the_name),
        TEST(mknod_makes_each_harmless_type),
        TEST(hard_links_share_one_file),
        TEST(linkat_follows_a_link_only_when_asked),
        TEST(a_nameless_file_can_be_named_unless_exclusive),
        TEST(an_open_file_outlives_its_name),
        TEST(rename_refuses_mismatched_ends),
        TEST(renameat2_keeps_or_swaps_the_target),
        TEST(removing_while_listing_misses_nothing),
        TEST(a_listing_resumes_where_told_and_rewinds_to_new_names),
        TEST(old_getdents_puts_the_type_last),
        TEST(listing_needs_a_live_folder_and_room_for_one_entry),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
