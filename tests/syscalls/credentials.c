/* User and group ids and capabilities. What needs root is skipped for an ordinary user. */
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define ALICE 2001
#define BOB 2002
#define CAROL 2003
#define KEEP ((uid_t)-1)

static struct __user_cap_data_struct capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[2];

    REQUIRE(syscall(SYS_capget, &header, data) == 0);
    return data[0];
}

static long set_capabilities(uint32_t effective, uint32_t permitted, uint32_t inheritable)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[2] = { { effective, permitted, inheritable } };

    return syscall(SYS_capset, &header, data);
}

static void as_root(void (*body)(void *argument))
{
    if (geteuid() != 0)
        skip();
    in_child(body, NULL);
}

static bool user_ids_are(uid_t real, uid_t effective, uid_t saved)
{
    uid_t ids[3];
    return getresuid(ids, ids + 1, ids + 2) == 0 && ids[0] == real && ids[1] == effective && ids[2] == saved &&
           getuid() == real && geteuid() == effective;
}

static bool group_ids_are(gid_t real, gid_t effective, gid_t saved)
{
    gid_t ids[3];
    return getresgid(ids, ids + 1, ids + 2) == 0 && ids[0] == real && ids[1] == effective && ids[2] == saved &&
           getgid() == real && getegid() == effective;
}

static bool refused(long result)
{
    return result == -1 && errno == EPERM;
}

static void try_to_gain(void *unused)
{
    (void)unused;
    REQUIRE(geteuid() != 0 || (setgid(ALICE) == 0 && setuid(ALICE) == 0));
    uid_t uid = getuid();
    gid_t gid = getgid();

    REQUIRE(refused(setuid(0)) && refused(setreuid(KEEP, 0)) && refused(setresuid(KEEP, KEEP, 0)));
    REQUIRE(refused(setgid(BOB)) && refused(setregid(BOB, KEEP)) && refused(setresgid(KEEP, BOB, KEEP)));
    REQUIRE(refused(setgroups(0, NULL)) && refused(set_capabilities(1, 1, 0)));
    REQUIRE(refused(prctl(PR_CAPBSET_DROP, CAP_CHOWN)) && refused(prctl(PR_SET_SECUREBITS, 0)));
    REQUIRE((uid_t)setfsuid(0) == uid && (uid_t)setfsuid(0) == uid);
    REQUIRE((gid_t)setfsgid(BOB) == gid && (gid_t)setfsgid(BOB) == gid);
    REQUIRE(setuid(uid) == 0 && setgid(gid) == 0 && user_ids_are(uid, uid, uid) && group_ids_are(gid, gid, gid));
}

static void ordinary_user_gains_nothing(void **state)
{
    in_child(try_to_gain, NULL);
}

static void move_among_ids(void *unused)
{
    (void)unused;
    REQUIRE(setresgid(ALICE, BOB, CAROL) == 0 && setresuid(ALICE, BOB, CAROL) == 0);
    REQUIRE(setuid(CAROL) == 0 && user_ids_are(ALICE, CAROL, CAROL) && refused(setuid(BOB)));
    REQUIRE(setreuid(CAROL, ALICE) == 0 && user_ids_are(CAROL, ALICE, ALICE));
    REQUIRE(setregid(KEEP, ALICE) == 0 && group_ids_are(ALICE, ALICE, CAROL));
    REQUIRE(setuid(KEEP) < 0 && errno == EINVAL);
}

static void task_moves_among_its_three_ids(void **state)
{
    as_root(move_among_ids);
}

static void lose_and_regain(void *unused)
{
    (void)unused;
    uint32_t all = capabilities().permitted;

    REQUIRE(seteuid(ALICE) == 0 && capabilities().effective == 0 && capabilities().permitted == all);
    REQUIRE(prctl(PR_GET_DUMPABLE) != 1);
    REQUIRE(seteuid(0) == 0 && capabilities().effective == all);
    REQUIRE(setfsuid(ALICE) == 0 && !(capabilities().effective & 1 << CAP_CHOWN) &&
            capabilities().effective & 1 << CAP_KILL);
    REQUIRE(setfsuid(0) == ALICE && capabilities().effective == all);
    REQUIRE(setuid(ALICE) == 0 && capabilities().permitted == 0);
}

static void capabilities_follow_the_user_id(void **state)
{
    as_root(lose_and_regain);
}

static void carry_ambient_capability(void *unused)
{
    (void)unused;
    const uint32_t kill_bit = 1 << CAP_KILL;

    REQUIRE(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(ALICE) == 0 && capabilities().permitted & kill_bit);
    REQUIRE(refused(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0)));
    REQUIRE(set_capabilities(0, kill_bit, kill_bit) == 0);
    REQUIRE(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0) == 0);
    REQUIRE(execl("/bin/grep", "grep", "-q", "^CapEff:.00*20$", "/proc/self/status", NULL) == 0);
}

static void ambient_capability_survives_exec(void **state)
{
    as_root(carry_ambient_capability);
}

static void exec_with_smaller_bounds(void *unused)
{
    (void)unused;
    for (int capability = 1; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        REQUIRE(prctl(PR_CAPBSET_DROP, capability) == 0 && prctl(PR_CAPBSET_READ, capability) == 0);
    REQUIRE(set_capabilities(0, 0, 0) == 0);
    REQUIRE(execl("/bin/grep", "grep", "-q", "^CapEff:.00*1$", "/proc/self/status", NULL) == 0);
}

static void root_regains_only_the_bounding_set_at_exec(void **state)
{
    as_root(exec_with_smaller_bounds);
}

static void lock_securebits(void *unused)
{
    (void)unused;
    const int bits = SECBIT_NO_SETUID_FIXUP | SECBIT_NO_SETUID_FIXUP_LOCKED;

    REQUIRE(prctl(PR_SET_SECUREBITS, bits) == 0 && prctl(PR_GET_SECUREBITS) == bits);
    REQUIRE(refused(prctl(PR_SET_SECUREBITS, 0)));
    REQUIRE(setuid(ALICE) == 0 && capabilities().effective != 0);
}

static void locked_securebits_stay(void **state)
{
    as_root(lock_securebits);
}

static void use_supplementary_group(void *unused)
{
    (void)unused;
    gid_t groups[4] = { CAROL, ALICE, BOB };

    REQUIRE(chmod(".", 0755) == 0 && close(creat("shared", 0040)) == 0 && chown("shared", 0, BOB) == 0);
    REQUIRE(setgroups(3, groups) == 0 && getgroups(0, NULL) == 3 && getgroups(2, groups) < 0 && errno == EINVAL);
    REQUIRE(getgroups(4, groups) == 3 && groups[0] == ALICE && groups[1] == BOB && groups[2] == CAROL);
    REQUIRE(seteuid(ALICE) == 0 && open("shared", O_RDONLY) >= 0);
    REQUIRE(seteuid(0) == 0 && setgroups(1, groups) == 0 && seteuid(ALICE) == 0);
    REQUIRE(open("shared", O_RDONLY) < 0 && errno == EACCES);
}

static void supplementary_groups_are_sorted_and_grant_access(void **state)
{
    as_root(use_supplementary_group);
}

static void meddle_with_parent(void *unused)
{
    (void)unused;
    struct rlimit limit;

    REQUIRE(setuid(ALICE) == 0);
    REQUIRE(refused(kill(getppid(), 0)) && refused(prlimit(getppid(), RLIMIT_CORE, NULL, &limit)));
    REQUIRE(refused(setpriority(PRIO_PROCESS, (id_t)getppid(), 19)));
    REQUIRE(refused(syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getppid(), 0), 0, 0)));
}

static void another_users_process_is_out_of_reach(void **state)
{
    as_root(meddle_with_parent);
}

static void capget_tells_its_version(void **state)
{
    struct __user_cap_header_struct header = { 0 };
    struct __user_cap_data_struct data[2];

    FAILS(EINVAL, syscall(SYS_capget, &header, data));
    assert_int_equal(header.version, _LINUX_CAPABILITY_VERSION_3);
    header.pid = 0x3fffffff;
    FAILS(ESRCH, syscall(SYS_capget, &header, data));
    FAILS(EPERM, syscall(SYS_capset, &header, data));
    FAILS(EFAULT, syscall(SYS_capget, NULL, data));
}

#define CAPABILITY_ATTRIBUTE "security.capability"

static void run_with_file_capability(void *expected)
{
    REQUIRE(setuid(ALICE) == 0);
    REQUIRE(execl("./grep", "grep", "-q", expected, "/proc/self/status", NULL) == 0);
}

static void run_without_new_privileges(void *expected)
{
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    run_with_file_capability(expected);
}

static void run_out_of_bounds(void *unused)
{
    REQUIRE(prctl(PR_CAPBSET_DROP, CAP_KILL) == 0 && refused(execl("./grep", "grep", NULL)));
}

static void a_file_gives_capabilities_until_it_changes(void **state)
{
    struct vfs_cap_data value = { VFS_CAP_REVISION_2, { { .permitted = 1 << CAP_KILL } } };
    struct statvfs filesystem;

    OK(statvfs(".", &filesystem));
    if (geteuid() != 0 || (filesystem.f_flag & ST_NOSUID))
        skip();
    assert_int_equal(system("cp /bin/grep . && chmod 755 . grep"), 0); // NOLINT(cert-env33-c)
    FAILS(EINVAL, setxattr("grep", CAPABILITY_ATTRIBUTE, &value, sizeof(value) - 1, 0));
    OK(setxattr("grep", CAPABILITY_ATTRIBUTE, &value, sizeof(value), 0));
    in_child(run_with_file_capability, "^CapPrm:.00*20$");
    in_child(run_with_file_capability, "^CapEff:.00*$");

    value.magic_etc |= VFS_CAP_FLAGS_EFFECTIVE;
    OK(setxattr("grep", CAPABILITY_ATTRIBUTE, &value, sizeof(value), 0));
    in_child(run_with_file_capability, "^CapEff:.00*20$");
    in_child(run_without_new_privileges, "^CapPrm:.00*$");
    in_child(run_out_of_bounds, NULL);

    OK(chown("grep", BOB, KEEP));
    FAILS(ENODATA, getxattr("grep", CAPABILITY_ATTRIBUTE, NULL, 0));
    OK(setxattr("grep", CAPABILITY_ATTRIBUTE, &value, sizeof(value), 0));
    OK(write(OK(open("grep", O_WRONLY | O_APPEND)), "", 1));
    FAILS(ENODATA, getxattr("grep", CAPABILITY_ATTRIBUTE, NULL, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ordinary_user_gains_nothing),
        TEST(task_moves_among_its_three_ids),
        TEST(capabilities_follow_the_user_id),
        TEST(ambient_capability_survives_exec),
        TEST(root_regains_only_the_bounding_set_at_exec),
        TEST(locked_securebits_stay),
        TEST(supplementary_groups_are_sorted_and_grant_access),
        TEST(another_users_process_is_out_of_reach),
        TEST(capget_tells_its_version),
        TEST(a_file_gives_capabilities_until_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
