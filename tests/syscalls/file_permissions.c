/* What one user may do to another's files. Only root can set that up, so anyone else skips these. */
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

#define USER 4001
#define OTHER_USER 4002
#define GROUP 5001
#define SECOND_GROUP 5002
#define OTHER_GROUP 5003

#define REFUSED(code, call) REQUIRE((call) == -1 && errno == (code))

static void make_owned(const char *name, mode_t mode, uid_t uid, gid_t gid)
{
    if (geteuid() != 0)
        skip();
    OK(chmod(".", 0777));
    OK(S_ISDIR(mode) ? mkdir(name, 0700) : mknod(name, 0600, 0));
    OK(chown(name, uid, gid));
    OK(chmod(name, mode & ALLPERMS));
}

static void become_user(void)
{
    REQUIRE(setgroups(1, &(gid_t){ SECOND_GROUP }) == 0 && setgid(GROUP) == 0 && setuid(USER) == 0);
}

static void try_each_class(void *argument)
{
    become_user();
    REFUSED(EACCES, open("owned", O_RDONLY));
    REQUIRE(open("shared", O_RDONLY) >= 0);
    REFUSED(EACCES, open("shared", O_WRONLY));
    REFUSED(EACCES, open("shared", O_RDONLY | O_TRUNC));
    REFUSED(EACCES, truncate("shared", 0));
    REFUSED(EACCES, setxattr("shared", "user.a", "", 0, 0));
    REQUIRE(open("foreign", O_WRONLY) >= 0);
    REFUSED(EPERM, open("foreign", O_WRONLY | O_NOATIME));
}

static void only_the_first_class_that_matches_counts(void **state)
{
    make_owned("owned", 0077, USER, GROUP);
    make_owned("shared", 0646, OTHER_USER, SECOND_GROUP);
    make_owned("foreign", 0002, OTHER_USER, OTHER_GROUP);
    in_child(try_each_class, NULL);
    OK(open("foreign", O_RDWR));
    FAILS(EACCES, access("foreign", X_OK));
}

static void try_folders(void *argument)
{
    become_user();
    REQUIRE(access("searchable/file", F_OK) == 0);
    REFUSED(EACCES, open("searchable", O_RDONLY));
    REFUSED(EACCES, unlink("searchable/file"));
    REFUSED(EACCES, mkdir("searchable/new", 0700));
    REFUSED(EEXIST, mkdir("searchable/file", 0700));
    REQUIRE(open("listable", O_RDONLY) >= 0);
    REFUSED(EACCES, access("listable/none", F_OK));
    REFUSED(EACCES, chdir("listable"));
    REQUIRE(mkdir("mine", 0700) == 0 && rename("listable", "renamed") == 0);
    REFUSED(EACCES, rename("renamed", "mine/moved"));
}

static void searching_listing_and_changing_a_folder_are_separate_rights(void **state)
{
    make_owned("searchable", S_IFDIR | 0711, 0, 0);
    make_owned("searchable/file", 0666, USER, GROUP);
    make_owned("listable", S_IFDIR | 0744, 0, 0);
    in_child(try_folders, NULL);
}

static void try_sticky_folder(void *argument)
{
    become_user();
    REFUSED(EPERM, unlink("sticky/theirs"));
    REFUSED(EPERM, rename("sticky/theirs", "sticky/taken"));
    REFUSED(EPERM, rename("sticky/mine", "sticky/theirs"));
    REQUIRE(unlink("sticky/mine") == 0);
}

static void a_sticky_folder_protects_each_users_names(void **state)
{
    make_owned("sticky", S_IFDIR | 01777, 0, 0);
    make_owned("sticky/theirs", 0666, OTHER_USER, GROUP);
    make_owned("sticky/mine", 0, USER, GROUP);
    in_child(try_sticky_folder, NULL);
}

static void try_attributes(void *argument)
{
    become_user();
    REFUSED(EPERM, chmod("theirs", 0777));
    REFUSED(EPERM, chown("theirs", -1, GROUP));
    REFUSED(EPERM, utimensat(AT_FDCWD, "theirs", (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
    REQUIRE(utimensat(AT_FDCWD, "theirs", NULL, 0) == 0);
    REFUSED(EPERM, chown("mine", OTHER_USER, -1));
    REFUSED(EPERM, chown("mine", -1, OTHER_GROUP));
    REQUIRE(chown("mine", USER, SECOND_GROUP) == 0);
    REFUSED(EPERM, setxattr("mine", "trusted.a", "", 0, 0));
    REFUSED(EPERM, mknod("device", S_IFCHR | 0600, makedev(1, 3)));
    REFUSED(EPERM, chroot("."));
}

static void only_the_owner_changes_attributes_and_only_root_gives_away(void **state)
{
    make_owned("theirs", 0666, OTHER_USER, OTHER_GROUP);
    make_owned("mine", 0600, USER, GROUP);
    in_child(try_attributes, NULL);
    assert_int_equal(status_of("mine").st_gid, SECOND_GROUP);
}

static void try_set_id_bits(void *argument)
{
    become_user();
    REQUIRE(write(open("program", O_WRONLY), "x", 1) == 1);
    REQUIRE(mkdir("project/folder", 0755) == 0 && mknod("project/file", 02755, 0) == 0);
    REQUIRE(chmod("strange", 02755) == 0);
}

static void set_id_bits_are_inherited_and_lost_as_in_linux(void **state)
{
    make_owned("program", 06777, OTHER_USER, OTHER_GROUP);
    make_owned("project", S_IFDIR | 02777, 0, OTHER_GROUP);
    make_owned("strange", 0644, USER, OTHER_GROUP);
    in_child(try_set_id_bits, NULL);
    assert_int_equal(permissions_of("program"), 0777);
    assert_int_equal(permissions_of("project/folder"), 02755);
    assert_int_equal(permissions_of("project/file"), 0755);
    assert_int_equal(status_of("project/file").st_uid, USER);
    assert_int_equal(status_of("project/file").st_gid, OTHER_GROUP);
    assert_int_equal(permissions_of("strange"), 0755);
}

static void try_with_split_ids(void *argument)
{
    REQUIRE(setresuid(USER, 0, 0) == 0);
    REFUSED(EACCES, access("secret", R_OK));
    REQUIRE(faccessat(AT_FDCWD, "secret", R_OK, AT_EACCESS) == 0 && open("secret", O_RDONLY) >= 0);
}

static void access_asks_on_behalf_of_the_real_user(void **state)
{
    make_owned("secret", 0600, 0, 0);
    in_child(try_with_split_ids, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_first_class_that_matches_counts),
        TEST(searching_listing_and_changing_a_folder_are_separate_rights),
        TEST(a_sticky_folder_protects_each_users_names),
        TEST(only_the_owner_changes_attributes_and_only_root_gives_away),
        TEST(set_id_bits_are_inherited_and_lost_as_in_linux),
        TEST(access_asks_on_behalf_of_the_real_user),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
