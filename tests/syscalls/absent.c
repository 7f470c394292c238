/* What the sandbox leaves out fails as on a kernel without it, so that programs take their fallback. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

static void optional_subsystems_give_enosys(void **state)
{
    static const long calls[] = { SYS_io_uring_setup, SYS_bpf,           SYS_perf_event_open,
                                  SYS_keyctl,         SYS_fanotify_init, SYS_landlock_create_ruleset,
                                  SYS_fsopen,         SYS_futex_waitv,   SYS_rseq };

    if (!in_sandbox())
        skip();
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        FAILS(ENOSYS, syscall(calls[i], 0, 0, 0, 0, 0));
}

static void namespaces_cannot_be_made(void **state)
{
    if (!in_sandbox())
        skip();
    FAILS(EINVAL, unshare(CLONE_NEWUSER));
    FAILS(EINVAL, syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0));
    assert_int_equal(unshare(CLONE_NEWNET), -1);
}

static void calls_that_linux_never_had_give_enosys(void **state)
{
    FAILS(ENOSYS, syscall(SYS_tuxcall));
    FAILS(ENOSYS, syscall(SYS_vserver));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(optional_subsystems_give_enosys),
        TEST(namespaces_cannot_be_made),
        TEST(calls_that_linux_never_had_give_enosys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
