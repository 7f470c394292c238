/* Clocks, sleeps and every kind of timer. Only lower bounds on time are checked, since a loaded machine may be late. */
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/signals.h"

#define BAD_POINTER ((void *)8)
#define NO_SUCH_CLOCK 99

static const struct itimerspec every_millisecond = { { 0, MILLISECOND }, { 0, MILLISECOND } };
static const struct itimerspec in_an_hour = { { 7, 0 }, { 3600, 0 } };
static volatile sig_atomic_t expired;

static struct timespec moment_after(clockid_t clock, int64_t ns)
{
    int64_t moment = now_on(clock) + ns;

    return (struct timespec){ moment / SECOND, moment % SECOND };
}

static void note_expiry(int signo, siginfo_t *info, void *context)
{
    expired = signo;
}

static void *spin_until_expiry(void *unused)
{
    while (!expired)
        continue;
    return NULL;
}

static timer_t new_timer(clockid_t clock, int signo)
{
    timer_t timer;

    REQUIRE(timer_create(clock, &(struct sigevent){ .sigev_signo = signo, .sigev_value = { 77 } }, &timer) == 0);
    return timer;
}

static void the_syscalls_agree_with_the_vdso(void)
{
    struct timespec precise, resolution;
    struct timeval day;
    struct timex discipline = { 0 };
    time_t before = time(NULL), stored;

    REQUIRE(syscall(SYS_time, &stored) == stored && stored >= before);
    REQUIRE(syscall(SYS_gettimeofday, &day, NULL) == 0 && day.tv_sec >= stored);
    REQUIRE(syscall(SYS_adjtimex, &discipline) >= 0 && discipline.time.tv_sec >= day.tv_sec);
    REQUIRE(syscall(SYS_clock_adjtime, CLOCK_REALTIME, &discipline) >= 0);
    REQUIRE(syscall(SYS_clock_gettime, CLOCK_REALTIME, &precise) == 0 && precise.tv_sec >= discipline.time.tv_sec);
    REQUIRE(now_on(CLOCK_REALTIME) / SECOND >= precise.tv_sec);
    REQUIRE(syscall(SYS_clock_getres, CLOCK_MONOTONIC, &resolution) == 0 && resolution.tv_nsec > 0);
}

static void bad_clocks_and_times_are_refused(void)
{
    struct timespec time = { 0, SECOND };
    timer_t timer;

    REQUIRE_ERROR(EINVAL, syscall(SYS_clock_gettime, NO_SUCH_CLOCK, &time));
    REQUIRE_ERROR(EINVAL, syscall(SYS_clock_getres, NO_SUCH_CLOCK, &time));
    REQUIRE_ERROR(EINVAL, syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL));
    REQUIRE_ERROR(EFAULT, syscall(SYS_gettimeofday, BAD_POINTER, NULL));
    REQUIRE_ERROR(EFAULT, syscall(SYS_time, BAD_POINTER));
    REQUIRE_ERROR(EOPNOTSUPP, syscall(SYS_clock_adjtime, CLOCK_MONOTONIC, &(struct timex){ 0 }));
    REQUIRE_ERROR(EINVAL, syscall(SYS_setitimer, 3, &(struct itimerval){ 0 }, NULL));
    REQUIRE_ERROR(EINVAL, setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 1000000 } }, NULL));
    REQUIRE_ERROR(EINVAL, timer_create(NO_SUCH_CLOCK, NULL, &timer));
    REQUIRE_ERROR(EOPNOTSUPP, timer_create(CLOCK_MONOTONIC_RAW, NULL, &timer));
    REQUIRE_ERROR(EINVAL, timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = 65 }, &timer));
    REQUIRE_ERROR(EFAULT, syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, BAD_POINTER));
    REQUIRE_ERROR(EINVAL, syscall(SYS_timer_delete, 12345));
    REQUIRE_ERROR(EINVAL, timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0));
    REQUIRE_ERROR(EINVAL, timerfd_create(CLOCK_MONOTONIC, 1));
    REQUIRE_ERROR(EBADF, timerfd_settime(-1, 0, &in_an_hour, NULL));
    REQUIRE_ERROR(EINVAL, timerfd_settime(STDERR_FILENO, 0, &in_an_hour, NULL));
}

static void the_cpu_clock_of_another_process_lasts_until_it_is_reaped(void)
{
    clockid_t clock;
    struct timespec time;
    pid_t child = fork();

    if (child == 0) {
        while (now_on(CLOCK_PROCESS_CPUTIME_ID) < 20 * MILLISECOND)
            continue;
        _exit(0);
    }
    REQUIRE(clock_getcpuclockid(child, &clock) == 0 && waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
    REQUIRE(now_on(clock) >= 19 * MILLISECOND && next_status(child, 0) == 0);
    REQUIRE_ERROR(EINVAL, clock_gettime(clock, &time));
}

static void one_can_read_and_sleep_on_a_siblings_cpu_clock(void)
{
    pthread_t thread;
    clockid_t clock, own;

    REQUIRE(pthread_create(&thread, NULL, spin_until_expiry, NULL) == 0 && pthread_getcpuclockid(thread, &clock) == 0);
    REQUIRE(clock_nanosleep(clock, TIMER_ABSTIME, &(struct timespec){ 0, 20 * MILLISECOND }, NULL) == 0);
    REQUIRE(now_on(clock) >= 20 * MILLISECOND);
    REQUIRE(pthread_getcpuclockid(pthread_self(), &own) == 0 && now_on(own) <= now_on(CLOCK_THREAD_CPUTIME_ID));
    REQUIRE(clock_nanosleep(own, 0, &(struct timespec){ 0, 1 }, NULL) == EINVAL);
}

static void alarm_and_the_real_interval_timer_are_one(void)
{
    struct itimerval setting;

    REQUIRE(alarm(1000) == 0 && getitimer(ITIMER_REAL, &setting) == 0 && setting.it_value.tv_sec > 900);
    pid_t child = fork();
    if (child == 0)
        _exit((int)alarm(0));
    REQUIRE(next_status(child, 0) == 0);
    REQUIRE(alarm(0) > 900 && getitimer(ITIMER_REAL, &setting) == 0 && !timerisset(&setting.it_value));
}

static void an_interval_timer_repeats_and_is_never_early(void)
{
    int64_t start = now_on(CLOCK_MONOTONIC);

    block(SIGALRM, 0);
    start_ticking();
    for (int i = 0; i < 5; i++)
        REQUIRE(take(SIGALRM).si_code == SI_KERNEL);
    REQUIRE(now_on(CLOCK_MONOTONIC) - start >= 5 * MILLISECOND);
}

static void cpu_interval_timers_count_work_and_not_sleep(void)
{
    const struct itimerval setting = { .it_value = { 0, 30000 } };

    handle(SIGPROF, note_expiry, 0);
    handle(SIGVTALRM, note_expiry, 0);
    REQUIRE(setitimer(ITIMER_PROF, &setting, NULL) == 0 && usleep(60000) == 0 && !expired);
    spin_until_expiry(NULL);
    REQUIRE(expired == SIGPROF);
    expired = 0;
    REQUIRE(setitimer(ITIMER_VIRTUAL, &setting, NULL) == 0);
    spin_until_expiry(NULL);
    REQUIRE(expired == SIGVTALRM);
}

static void the_cpu_limit_warns_and_then_kills(void)
{
    pid_t child = fork();

    if (child == 0) {
        handle(SIGXCPU, note_expiry, 0);
        REQUIRE(setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 100 }) == 0);
        spin_until_expiry(NULL);
        expired = 0;
        REQUIRE(setrlimit(RLIMIT_CPU, &(struct rlimit){ 0, 0 }) == 0);
        spin_until_expiry(NULL);
        _exit(1);
    }
    REQUIRE(next_status(child, 0) == SIGKILL);
}

static void a_posix_timer_counts_the_expiries_that_its_signal_waited_through(void)
{
    timer_t timer = new_timer(CLOCK_MONOTONIC, SIGRTMIN);

    block(SIGRTMIN, 0);
    REQUIRE(timer_settime(timer, 0, &every_millisecond, NULL) == 0 && usleep(20000) == 0);
    siginfo_t info = take(SIGRTMIN);
    REQUIRE(info.si_code == SI_TIMER && info.si_int == 77 && info.si_overrun >= 18);
    REQUIRE(timer_getoverrun(timer) == info.si_overrun);
    take(SIGRTMIN);
    REQUIRE(timer_delete(timer) == 0);
    REQUIRE_ERROR(EINVAL, timer_getoverrun(timer));
}

static void a_posix_timer_shows_its_setting_and_is_not_inherited(void)
{
    struct itimerspec seen;
    timer_t timer;

    REQUIRE(timer_create(CLOCK_REALTIME, &(struct sigevent){ .sigev_notify = SIGEV_NONE }, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &in_an_hour, &seen) == 0 && seen.it_value.tv_sec == 0);
    REQUIRE(timer_gettime(timer, &seen) == 0 && seen.it_value.tv_sec > 3500 && seen.it_interval.tv_sec == 7);
    pid_t child = fork();
    if (child == 0)
        _exit(timer_gettime(timer, &seen) == 0);
    REQUIRE(next_status(child, 0) == 0);
}

static void an_absolute_timer_fires_no_sooner_than_its_moment(void)
{
    static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME };

    block(SIGUSR1, 0);
    for (size_t i = 0; i < sizeof(clocks) / sizeof(clocks[0]); i++) {
        struct itimerspec setting = { .it_value = moment_after(clocks[i], 3 * MILLISECOND) };
        REQUIRE(timer_settime(new_timer(clocks[i], SIGUSR1), TIMER_ABSTIME, &setting, NULL) == 0);
        take(SIGUSR1);
        REQUIRE(now_on(clocks[i]) >= setting.it_value.tv_sec * SECOND + setting.it_value.tv_nsec);
    }
}

static void a_timer_on_a_threads_cpu_clock_can_be_aimed_at_that_thread(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1, ._sigev_un._tid = getppid() };
    timer_t timer;

    REQUIRE_ERROR(EINVAL, timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer));
    event._sigev_un._tid = gettid();
    handle(SIGUSR1, note_expiry, 0);
    REQUIRE(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 20 * MILLISECOND } }, NULL) == 0);
    spin_until_expiry(NULL);
    REQUIRE(now_on(CLOCK_THREAD_CPUTIME_ID) >= 20 * MILLISECOND);
}

static void a_timerfd_counts_expiries_until_it_is_read(void)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    uint64_t count;

    REQUIRE(timerfd_settime(fd, 0, &every_millisecond, NULL) == 0 && usleep(10000) == 0);
    REQUIRE_ERROR(EINVAL, read(fd, &count, sizeof(count) - 1));
    REQUIRE(read(fd, &count, sizeof(count)) == sizeof(count) && count >= 10);
    REQUIRE(read(fd, &count, sizeof(count)) == sizeof(count) && count >= 1);
}

static void setting_a_timerfd_forgets_its_expiries(void)
{
    struct pollfd timer = { .fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK), .events = POLLIN };
    struct itimerspec seen = { .it_value = moment_after(CLOCK_REALTIME, MILLISECOND) };
    uint64_t count;

    REQUIRE(timerfd_settime(timer.fd, TFD_TIMER_ABSTIME, &seen, NULL) == 0 && poll(&timer, 1, 60000) == 1);
    REQUIRE(timerfd_settime(timer.fd, 0, &in_an_hour, &seen) == 0 && seen.it_value.tv_nsec == 0);
    REQUIRE(poll(&timer, 1, 0) == 0);
    REQUIRE_ERROR(EAGAIN, read(timer.fd, &count, sizeof(count)));
    REQUIRE(timerfd_gettime(timer.fd, &seen) == 0 && seen.it_value.tv_sec > 3500 && seen.it_interval.tv_sec == 7);
}

#define SAMPLES_WANTED 10

static __thread volatile sig_atomic_t own_samples;

static void count_sample(int signo, siginfo_t *info, void *context)
{
    own_samples++;
}

static void *spin_until_sampled(void *unused)
{
    while (own_samples < SAMPLES_WANTED)
        REQUIRE(now_on(CLOCK_THREAD_CPUTIME_ID) < 5 * SECOND);
    return NULL;
}

static void the_profiling_signal_goes_to_the_threads_that_work(void)
{
    pthread_t workers[2];

    handle(SIGPROF, count_sample, 0);
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 4000 }, { 0, 4000 } }, NULL) == 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&workers[i], NULL, spin_until_sampled, NULL) == 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_join(workers[i], NULL) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(the_syscalls_agree_with_the_vdso),
        CHILD_TEST(bad_clocks_and_times_are_refused),
        CHILD_TEST(the_cpu_clock_of_another_process_lasts_until_it_is_reaped),
        CHILD_TEST(one_can_read_and_sleep_on_a_siblings_cpu_clock),
        CHILD_TEST(alarm_and_the_real_interval_timer_are_one),
        CHILD_TEST(an_interval_timer_repeats_and_is_never_early),
        CHILD_TEST(cpu_interval_timers_count_work_and_not_sleep),
        CHILD_TEST(the_cpu_limit_warns_and_then_kills),
        CHILD_TEST(a_posix_timer_counts_the_expiries_that_its_signal_waited_through),
        CHILD_TEST(a_posix_timer_shows_its_setting_and_is_not_inherited),
        CHILD_TEST(an_absolute_timer_fires_no_sooner_than_its_moment),
        CHILD_TEST(a_timer_on_a_threads_cpu_clock_can_be_aimed_at_that_thread),
        CHILD_TEST(a_timerfd_counts_expiries_until_it_is_read),
        CHILD_TEST(setting_a_timerfd_forgets_its_expiries),
        CHILD_TEST(the_profiling_signal_goes_to_the_threads_that_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
