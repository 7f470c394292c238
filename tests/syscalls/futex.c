/* Futexes, above all those whose words hold thread ids: robust and priority-inheritance ones. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define THREADS 4
#define ROUNDS 100

struct counter {
    pthread_mutex_t mutex;
    int total;
};

static long futex(void *word, int operation, uint32_t value, const struct timespec *timeout)
{
    return syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
}

static struct counter *shared_counter(int protocol, int robustness)
{
    struct counter *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;

    assert_ptr_not_equal(counter, MAP_FAILED);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robustness);
    assert_int_equal(pthread_mutex_init(&counter->mutex, &attributes), 0);
    return counter;
}

static void await_bits(const volatile void *word, uint32_t bits)
{
    while (!(*(const volatile uint32_t *)word & bits))
        usleep(100);
}

static void plain_wait_compares_and_times_out(void **state)
{
    uint32_t word = 1;

    FAILS(EAGAIN, futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL));
    FAILS(ETIMEDOUT, futex(&word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){ .tv_nsec = 1000 }));
    assert_int_equal(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL), 0);
    FAILS(ENOSYS, futex(&word, 99, 0, NULL));
}

static void *exit_with_tid_address(void *word)
{
    REQUIRE(syscall(SYS_set_tid_address, word) == gettid());
    syscall(SYS_exit, 0);
    return NULL;
}

static void exit_clears_and_wakes_the_tid_address(void **state)
{
    static uint32_t word = 1;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, exit_with_tid_address, &word), 0);
    while (futex(&word, FUTEX_WAIT, 1, NULL) == 0)
        continue;
    assert_int_equal(word, 0);
}

static void robust_list_can_be_read_back(void **state)
{
    struct robust_list_head *head = NULL;
    size_t size = 0;

    OK(syscall(SYS_get_robust_list, 0, &head, &size));
    assert_non_null(head);
    assert_int_equal(size, sizeof *head);
    OK(syscall(SYS_set_robust_list, head, size));
    FAILS(EINVAL, syscall(SYS_set_robust_list, head, size - 1));
    FAILS(ESRCH, syscall(SYS_get_robust_list, 0x3fffffff, &head, &size));
}

static void die_holding(void *mutex)
{
    REQUIRE(pthread_mutex_lock(mutex) == 0);
    await_bits(mutex, FUTEX_WAITERS);
    raise(SIGKILL);
}

static void exec_holding(void *mutex)
{
    REQUIRE(pthread_mutex_lock(mutex) == 0);
    await_bits(mutex, FUTEX_WAITERS);
    REQUIRE(execl("/bin/sleep", "sleep", "100", NULL) == 0);
}

static void expect_owner_death(int protocol, void (*owner)(void *mutex))
{
    pthread_mutex_t *mutex = &shared_counter(protocol, PTHREAD_MUTEX_ROBUST)->mutex;
    pid_t child = start_child(owner, mutex);

    await_bits(mutex, FUTEX_TID_MASK);
    assert_int_equal(pthread_mutex_lock(mutex), EOWNERDEAD);
    assert_int_equal(pthread_mutex_consistent(mutex), 0);
    assert_int_equal(pthread_mutex_unlock(mutex), 0);
    OK(kill(child, SIGKILL));
    assert_int_equal(wait_for(child), SIGKILL);
}

static void waiter_learns_that_the_owner_was_killed(void **state)
{
    expect_owner_death(PTHREAD_PRIO_NONE, die_holding);
    expect_owner_death(PTHREAD_PRIO_INHERIT, die_holding);
}

static void waiter_learns_that_the_owner_has_execed(void **state)
{
    expect_owner_death(PTHREAD_PRIO_NONE, exec_holding);
}

static void exit_with_endless_list(void *unused)
{
    (void)unused;
    static struct robust_list loop = { &loop };
    static struct robust_list_head head = { .list = { &loop }, .list_op_pending = (struct robust_list *)8 };

    REQUIRE(syscall(SYS_set_robust_list, &head, sizeof head) == 0);
}

static void corrupt_robust_list_does_not_hold_up_exit(void **state)
{
    in_child(exit_with_endless_list, NULL);
}

static void count_up(void *argument)
{
    struct counter *counter = argument;

    for (int i = 0; i < ROUNDS; i++) {
        REQUIRE(pthread_mutex_lock(&counter->mutex) == 0);
        int seen = counter->total;
        if (i % 10 == 0)
            usleep(100);
        counter->total = seen + 1;
        REQUIRE(pthread_mutex_unlock(&counter->mutex) == 0);
    }
}

static void contended_pi_mutex_excludes(void **state)
{
    struct counter *counter = shared_counter(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
    pid_t children[THREADS];

    for (int i = 0; i < THREADS; i++)
        children[i] = start_child(count_up, counter);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(wait_for(children[i]), 0);
    assert_int_equal(counter->total, THREADS * ROUNDS);
}

static void *contend_in_vain(void *word)
{
    struct timespec past = { 0 };

    REQUIRE(futex(word, FUTEX_TRYLOCK_PI, 0, NULL) < 0 && errno == EAGAIN);
    REQUIRE(futex(word, FUTEX_LOCK_PI, 0, &past) < 0 && errno == ETIMEDOUT);
    REQUIRE(futex(word, FUTEX_UNLOCK_PI, 0, NULL) < 0 && errno == EPERM);
    return NULL;
}

static void pi_word_names_its_owner(void **state)
{
    uint32_t word = 0;
    pthread_t thread;

    OK(futex(&word, FUTEX_LOCK_PI, 0, NULL));
    assert_int_equal(word, gettid());
    FAILS(EDEADLK, futex(&word, FUTEX_LOCK_PI, 0, NULL));
    assert_int_equal(pthread_create(&thread, NULL, contend_in_vain, &word), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    OK(futex(&word, FUTEX_UNLOCK_PI, 0, NULL));
    assert_int_equal(word, 0);

    word = FUTEX_TID_MASK;
    FAILS(ESRCH, futex(&word, FUTEX_LOCK_PI, 0, NULL));
    FAILS(EFAULT, futex(NULL, FUTEX_LOCK_PI, 0, NULL));
}

static void *exit_holding_pi_word(void *word)
{
    REQUIRE(futex(word, FUTEX_LOCK_PI, 0, NULL) == 0);
    await_bits(word, FUTEX_WAITERS);
    usleep(20000);
    return NULL;
}

static void pi_waiter_inherits_from_an_owner_that_exits(void **state)
{
    uint32_t word = 0;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, exit_holding_pi_word, &word), 0);
    await_bits(&word, FUTEX_TID_MASK);
    OK(futex(&word, FUTEX_LOCK_PI, 0, NULL));
    assert_int_equal(word & ~FUTEX_WAITERS, gettid() | FUTEX_OWNER_DIED);
    OK(futex(&word, FUTEX_UNLOCK_PI, 0, NULL));
    assert_int_equal(pthread_join(thread, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(plain_wait_compares_and_times_out),
        TEST(exit_clears_and_wakes_the_tid_address),
        TEST(robust_list_can_be_read_back),
        TEST(waiter_learns_that_the_owner_was_killed),
        TEST(waiter_learns_that_the_owner_has_execed),
        TEST(corrupt_robust_list_does_not_hold_up_exit),
        TEST(contended_pi_mutex_excludes),
        TEST(pi_word_names_its_owner),
        TEST(pi_waiter_inherits_from_an_owner_that_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
