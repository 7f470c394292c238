/* The real seccomp filters, as they were compiled. */
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include <cmocka.h>

#include "base/bpf.h"
#include "base/confine.h"
#include "platform/resident/desk.h"
#include "syscalls/table.h"

#define NUMBERS 1024
#define NOTIFIED SECCOMP_RET_USER_NOTIF
#define VERDICT(filter, number, ...) verdict(&built_filters.filter, number, (uint64_t[6]){ __VA_ARGS__ })
#ifdef __SANITIZE_ADDRESS__
#define UNLISTED SECCOMP_RET_TRAP
#else
#define UNLISTED SECCOMP_RET_ERRNO
#endif

static uint32_t verdict(const struct sock_fprog *filter, int number, const uint64_t args[6])
{
    struct seccomp_data call = { .nr = number, .arch = AUDIT_ARCH_X86_64 };

    for (int i = 0; i < 6; i++)
        call.args[i] = args[i];
    return bpf_run(filter->filter, &call) & SECCOMP_RET_ACTION_FULL;
}

static bool may(const struct sock_fprog *filter, int number, uint32_t action)
{
    return bpf_may_return(filter->filter, filter->len, AUDIT_ARCH_X86_64, number, action);
}

static int count_allowed(const struct sock_fprog *filter)
{
    int count = 0;

    assert_true(bpf_is_valid(filter->filter, filter->len));
    for (int number = 0; number < NUMBERS; number++)
        count += may(filter, number, SECCOMP_RET_ALLOW);
    return count;
}

static void each_process_stays_within_its_budget_of_host_calls(void **state)
{
    assert_int_equal(count_allowed(&built_filters.guest_notify), 15);
    assert_int_equal(count_allowed(&built_filters.guest_ptrace), 15);
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(count_allowed(&built_filters.sentry), 1, 60);
    assert_in_range(count_allowed(&built_filters.file_gofer), 1, 45);
    assert_in_range(count_allowed(&built_filters.net_gofer), 1, 45);
#endif
}

static void native_calls_are_narrowed_by_argument(void **state)
{
    const uint64_t anonymous = MAP_PRIVATE | MAP_ANONYMOUS;

    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, anonymous | MAP_FIXED), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, anonymous | MAP_HUGETLB), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, MAP_SHARED | MAP_ANONYMOUS), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, MAP_PRIVATE), NOTIFIED);
    assert_int_equal(VERDICT(guest_ptrace, SYS_mmap, 0, 1, 3, MAP_SHARED), SECCOMP_RET_TRACE);
    assert_int_equal(VERDICT(guest_notify, SYS_madvise, 0, 1, MADV_DONTNEED), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_madvise, 0, 1, MADV_REMOVE), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_futex, 0, FUTEX_WAIT_BITSET_PRIVATE), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_futex, 0, FUTEX_LOCK_PI_PRIVATE), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_clock_gettime, CLOCK_TAI), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_clock_gettime, (uint32_t)-14), SECCOMP_RET_TRACE);
    assert_int_equal(VERDICT(guest_notify, SYS_clock_nanosleep, -14), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_clone, SIGCHLD), SECCOMP_RET_TRACE);
    assert_int_equal(VERDICT(guest_notify, SYS_clone, CLONE_NEWUSER), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_clone, CLONE_UNTRACED), SECCOMP_RET_TRAP);
}

static void only_a_lent_descriptor_is_read_or_mapped_natively(void **state)
{
    const uint64_t first = LENT_MARK | LENT_FIRST, last = first + LENT_COUNT - 1;

    assert_int_equal(VERDICT(guest_notify, SYS_pread64, first), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_pread64, last), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_pread64, LENT_FIRST), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_pread64, first - 1), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_pread64, last + 1), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, MAP_PRIVATE, last), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, MAP_PRIVATE, LENT_FIRST), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_mmap, 0, 1, 3, MAP_PRIVATE, first - 1), SECCOMP_RET_TRAP);
}

static void other_entries_never_reach_the_host(void **state)
{
    static const uint32_t reaching[] = { SECCOMP_RET_ALLOW, SECCOMP_RET_TRACE, NOTIFIED };
    const struct sock_fprog *filter = &built_filters.guest_notify;

    for (int number = 0; number < NUMBERS; number++) {
        for (size_t i = 0; i < ARRAY_SIZE(reaching); i++) {
            assert_false(bpf_may_return(filter->filter, filter->len, AUDIT_ARCH_I386, number, reaching[i]));
            assert_false(may(filter, number | 0x40000000, reaching[i]));
        }
    }
}

/* What an empty Landlock domain does not stop, and the calls of the vsyscall page, which cannot be restarted. */
static void a_subverted_sentry_cannot_have_a_guest_make_a_harmful_call(void **state)
{
    static const int harmful[] = {
        SYS_chmod,
        SYS_fchmod,
        SYS_fchmodat,
        SYS_chown,
        SYS_fchown,
        SYS_lchown,
        SYS_fchownat,
        SYS_utime,
        SYS_utimes,
        SYS_futimesat,
        SYS_utimensat,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_truncate,
        SYS_socket,
        SYS_socketpair,
        SYS_connect,
        SYS_bind,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_ioctl,
        SYS_kill,
        SYS_tkill,
        SYS_tgkill,
        SYS_prlimit64,
        SYS_ptrace,
        SYS_clone3,
        SYS_unshare,
        SYS_mount,
        SYS_prctl,
        SYS_seccomp,
        SYS_pidfd_open,
        SYS_time,
        SYS_gettimeofday,
        SYS_getcpu,
        SYS_bpf,
        SYS_removexattr,
        SYS_shmget,
        SYS_msgsnd,
        SYS_process_vm_writev,
    };

    for (size_t i = 0; i < ARRAY_SIZE(harmful); i++) {
        if (may(&built_filters.guest_ptrace, harmful[i], SECCOMP_RET_TRACE))
            fail_msg("%s must be in the trap class", syscall_table.rows[harmful[i]].name);
    }
}

static void nor_a_harmless_call_with_harmful_arguments(void **state)
{
    assert_int_equal(VERDICT(guest_notify, SYS_fcntl, 3, F_SETFL, O_NONBLOCK), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_fcntl, 3, F_SETFL, O_ASYNC), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_fcntl, 3, F_SETOWN), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_ptrace, SYS_fcntl, 3, F_SETOWN_EX), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_fcntl, 3, F_SETLEASE), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_sendto, 3, 0, 0, MSG_NOSIGNAL), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_sendto, 3, 0, 0, MSG_FASTOPEN), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_openat, 3, 0, O_RDONLY), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_openat, 3, 0, O_WRONLY | O_TRUNC), NOTIFIED);
    assert_int_equal(VERDICT(guest_notify, SYS_openat, 3, 0, O_RDONLY | O_TRUNC), SECCOMP_RET_TRAP);
    assert_int_equal(VERDICT(guest_notify, SYS_open, 0, O_ACCMODE | O_TRUNC), SECCOMP_RET_TRAP);
}

static void the_sentry_opens_nothing_and_reaches_nobody(void **state)
{
    static const int forbidden[] = { SYS_open,    SYS_openat,    SYS_openat2, SYS_newfstatat, SYS_socket,
                                     SYS_connect, SYS_bind,      SYS_execve,  SYS_execveat,   SYS_kill,
                                     SYS_tgkill,  SYS_prlimit64, SYS_fchmod,  SYS_fsetxattr };

    for (size_t i = 0; i < ARRAY_SIZE(forbidden); i++)
        assert_false(may(&built_filters.sentry, forbidden[i], SECCOMP_RET_ALLOW));
    assert_int_equal(VERDICT(sentry, SYS_ptrace, PTRACE_CONT), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(sentry, SYS_ptrace, PTRACE_SEIZE), UNLISTED);
    assert_int_equal(VERDICT(sentry, SYS_ptrace, PTRACE_SETOPTIONS), UNLISTED);
    assert_int_equal(VERDICT(sentry, SYS_clone, SIGCHLD), UNLISTED);
    assert_int_equal(VERDICT(sentry, SYS_mmap, 0, 1, PROT_EXEC), UNLISTED);
    assert_int_equal(VERDICT(sentry, SYS_sendto, 3, 0, 0, 0, 0x1000), UNLISTED);
    assert_int_equal(VERDICT(sentry, SYS_sendmsg, 3, 0, MSG_FASTOPEN), UNLISTED);
}

static void a_call_that_libc_tries_is_refused_and_ends_nothing(void **state)
{
    const struct filters *all = &built_filters;
    const struct sock_fprog *own[] = { &all->sentry, &all->file_gofer, &all->net_gofer, &all->unix_net_gofer,
                                       &all->container_net_gofer };

    if (UNLISTED == SECCOMP_RET_TRAP)
        skip();
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        assert_int_equal(verdict(own[i], SYS_madvise, (uint64_t[6]){ 0, 1, 102 }), SECCOMP_RET_ERRNO);
        assert_int_equal(verdict(own[i], SYS_statx, (uint64_t[6]){ 0 }), SECCOMP_RET_ERRNO);
        for (int number = 0; number < NUMBERS; number++)
            assert_false(may(own[i], number, SECCOMP_RET_TRAP));
    }
}

static void the_net_gofer_makes_a_unix_socket_only_if_one_is_granted(void **state)
{
    assert_int_equal(VERDICT(net_gofer, SYS_socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK), SECCOMP_RET_ALLOW);
    assert_int_equal(VERDICT(net_gofer, SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK), UNLISTED);
    assert_int_equal(VERDICT(unix_net_gofer, SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK), SECCOMP_RET_ALLOW);
}

static void the_table_agrees_with_the_filter_and_admits_its_gaps(void **state)
{
    for (size_t number = 0; number < syscall_table.count; number++) {
        const struct syscall_row *row = &syscall_table.rows[number];
        /* A program's own pread64 is never native. */
        if ((row->route == ROUTE_NATIVE || number == SYS_pread64) !=
            may(&built_filters.guest_notify, (int)number, SECCOMP_RET_ALLOW))
            fail_msg("the route of %s is not the filter's", row->name);
        if (row->name && row->support != SUPPORT_FULL && !row->note)
            fail_msg("%s needs a note", row->name);
        if (row->support >= SUPPORT_PARTIAL && !row->handler && row->route != ROUTE_NATIVE)
            fail_msg("%s has no handler", row->name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_process_stays_within_its_budget_of_host_calls),
        cmocka_unit_test(native_calls_are_narrowed_by_argument),
        cmocka_unit_test(only_a_lent_descriptor_is_read_or_mapped_natively),
        cmocka_unit_test(other_entries_never_reach_the_host),
        cmocka_unit_test(a_subverted_sentry_cannot_have_a_guest_make_a_harmful_call),
        cmocka_unit_test(nor_a_harmless_call_with_harmful_arguments),
        cmocka_unit_test(the_sentry_opens_nothing_and_reaches_nobody),
        cmocka_unit_test(a_call_that_libc_tries_is_refused_and_ends_nothing),
        cmocka_unit_test(the_net_gofer_makes_a_unix_socket_only_if_one_is_granted),
        cmocka_unit_test(the_table_agrees_with_the_filter_and_admits_its_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
