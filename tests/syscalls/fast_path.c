/* Calls that are made often enough to take the fast path behave as they do the first time. */
#include <asm/prctl.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define OFTEN 1500

static int make_file(const char *name, off_t size)
{
    int fd = open(name, O_RDWR | O_CREAT, 0600);

    REQUIRE(fd >= 0 && ftruncate(fd, size) == 0);
    return fd;
}

static void check_size(const char *name, off_t size, int times)
{
    struct stat status;

    for (int i = 0; i < times; i++)
        REQUIRE(stat(name, &status) == 0 && status.st_size == size);
}

static void bad_pointers_still_give_efault(void **state)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct stat status;

    close(make_file("file", 7));
    memset(pages, 'x', 4096);
    OK(mprotect(pages + 4096, 4096, PROT_NONE));
    for (int i = 0; i < 100; i++) {
        check_size("file", 7, 20);
        FAILS(EFAULT, stat(pages + 4090, &status));
        FAILS(EFAULT, stat("file", (struct stat *)(pages + 4096)));
        FAILS(ENOENT, stat("none", (struct stat *)(pages + 4096)));
    }
}

static void a_read_into_bad_memory_takes_nothing(void **state)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = make_file("file", 8192), ends[2];

    OK(mprotect(pages + 4096, 4096, PROT_READ));
    OK(pipe(ends));
    for (int i = 0; i < OFTEN / 4; i++) {
        assert_int_equal(write(ends[1], &i, sizeof i), sizeof i);
        FAILS(EFAULT, read(ends[0], pages + 4096, sizeof i));
        assert_int_equal(read(ends[0], pages, 8192), sizeof i);
        assert_memory_equal(pages, &i, sizeof i);
        assert_int_equal(pread(fd, pages, 8192, 0), 4096);
    }
}

static void data_of_any_size_arrives_whole_and_no_further(void **state)
{
    static unsigned char sent[70000], received[sizeof sent + 1];
    int fd = make_file("file", 0);

    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = i * 7 % 251;
    for (size_t round = 0; round < OFTEN / 2; round++) {
        size_t size = round * round * 31 % (round % 4 ? 17000 : sizeof sent - OFTEN);
        memset(received, 0xff, size + 1);
        OK(ftruncate(fd, 0));
        assert_int_equal(pwrite(fd, sent + round, size, 0), size);
        assert_int_equal(pread(fd, received, sizeof received, 0), size);
        assert_memory_equal(received, sent + round, size);
        assert_int_equal(received[size], 0xff);
    }
}

static void one_site_serves_calls_of_every_class(void **state)
{
    int word = 0;

    for (int i = 0; i < OFTEN; i++) {
        assert_int_equal(syscall(SYS_getppid), getppid());
        FAILS(EAGAIN, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, NULL, NULL, FUTEX_BITSET_MATCH_ANY));
        FAILS(EINVAL, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, NULL, NULL, 0L));
    }
    FAILS(ENOSYS, syscall(100000));
}

static volatile sig_atomic_t ticks;

static void on_tick(int number)
{
    int saved = errno;

    check_size("other", 3, 2);
    ticks++;
    errno = saved;
}

static void append_under_signals(void *argument)
{
    int fd = make_file("log", 0);
    struct stat status;

    close(make_file("other", 3));
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1500 }, { 0, 1500 } }, NULL);
    for (off_t size = 1; size < OFTEN || ticks < 50; size++) {
        REQUIRE(write(fd, "x", 1) == 1 && fstat(fd, &status) == 0 && status.st_size == size);
        DIR *folder = opendir(".");
        REQUIRE(folder && dirfd(folder) == fd + 1 && closedir(folder) == 0);
    }
}

static void each_call_runs_once_under_signals_whose_handler_calls_too(void **state)
{
    in_child(append_under_signals, NULL);
}

static void *exchange_under_signals(void *argument)
{
    struct epoll_event event = { .events = EPOLLIN, .data.u32 = 7 };
    int ends[2], set = epoll_create1(0);

    close(make_file("other", 3));
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &event) == 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_RESTART }, NULL);
    REQUIRE(pthread_sigmask(SIG_UNBLOCK, argument, NULL) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1500 }, { 0, 1500 } }, NULL);
    for (int sent = 0, received; sent < OFTEN || ticks < 50; sent++) {
        REQUIRE(sendto(ends[0], &sent, sizeof sent, 0, NULL, 0) == sizeof sent);
        REQUIRE(epoll_pwait(set, &event, 1, 0, NULL) == 1 && event.data.u32 == 7);
        REQUIRE(recvfrom(ends[1], &received, sizeof received, 0, NULL, NULL) == sizeof received && received == sent);
    }
    return NULL;
}

static void exchange_in_a_thread(void *argument)
{
    pthread_t thread;
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    REQUIRE(pthread_sigmask(SIG_BLOCK, &alarm, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, exchange_under_signals, &alarm) == 0 && pthread_join(thread, NULL) == 0);
}

/* Once there are threads, glibc makes these calls from other sites, which load their arguments last. */
static void a_threads_socket_calls_keep_their_arguments_under_signals(void **state)
{
    in_child(exchange_in_a_thread, NULL);
}

/* More than a desk has cells. */
#define THREADS 160

static pthread_barrier_t all_alive;

static void *check_own_file(void *argument)
{
    char name[16];
    off_t size = (off_t)argument;
    pid_t tid = gettid();

    snprintf(name, sizeof name, "file%ld", size);
    close(make_file(name, size));
    pthread_barrier_wait(&all_alive);
    for (int i = 0; i < OFTEN / 30; i++) {
        check_size(name, size, 2);
        REQUIRE(gettid() == tid);
    }
    pthread_barrier_wait(&all_alive);
    return NULL;
}

static void threads_get_their_own_answers(void **state)
{
    pthread_t threads[THREADS];

    assert_int_equal(pthread_barrier_init(&all_alive, NULL, THREADS), 0);
    for (long i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, check_own_file, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static void ask_own_id(void *argument)
{
    pid_t own = getpid();

    REQUIRE(own != *(pid_t *)argument);
    for (int i = 0; i < OFTEN; i++)
        REQUIRE(getpid() == own);
}

static void a_child_does_not_call_in_its_parents_name(void **state)
{
    pid_t parent = getpid(), child = 0;

    for (int i = 0; i < 2 * OFTEN; i++) {
        assert_int_equal(getpid(), parent);
        if (i == OFTEN)
            child = start_child(ask_own_id, &parent);
    }
    assert_int_equal(wait_for(child), 0);
}

static atomic_int cleaned_up;

static void note_cleanup(void *argument)
{
    cleaned_up++;
}

static void *write_until_full(void *argument)
{
    pthread_cleanup_push(note_cleanup, NULL);
    for (;;)
        REQUIRE(write(*(int *)argument, "12345678", 8) == 8);
    pthread_cleanup_pop(0);
    return NULL;
}

static void a_thread_can_be_cancelled_in_a_hot_call(void **state)
{
    char bytes[8];
    pthread_t thread;
    void *result;
    int ends[2];

    OK(pipe(ends));
    assert_int_equal(pthread_create(&thread, NULL, write_until_full, &ends[1]), 0);
    for (int i = 0; i < OFTEN; i++)
        assert_int_equal(read(ends[0], bytes, sizeof bytes), sizeof bytes);
    assert_int_equal(pthread_cancel(thread), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_ptr_equal(result, PTHREAD_CANCELED);
    assert_int_equal(cleaned_up, 1);
}

static void open_missing(int times, int error)
{
    for (int i = 0; i < times; i++)
        REQUIRE(open("/usr/no-such-name", O_RDONLY) < 0 && errno == error);
}

static void open_with_a_full_table(void *argument)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }) == 0);
    open_missing(200, ENOENT);
    while (dup(STDERR_FILENO) >= 0)
        continue;
    open_missing(2, EMFILE);
}

static void a_full_table_comes_before_a_missing_name(void **state)
{
    in_child(open_with_a_full_table, NULL);
}

#define WATCHED_CALLS 300

static void call_while_traced(void *argument)
{
    for (int i = 0; i < 200; i++)
        getppid();
    REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0);
    for (int i = 0; i < WATCHED_CALLS; i++) {
        open_missing(30, ENOENT);
        getppid();
    }
}

static void a_breakpoint_on_a_hot_syscall_instruction_is_met(void **state)
{
    const long breakpoint_then_no_op = 0x90cc;
    void *site = memmem((void *)(uintptr_t)getppid, 32, "\x0f\x05", 2);
    pid_t child = start_child(call_while_traced, NULL);
    int hits = 0;

    assert_true(site && WIFSTOPPED(wait_for(child)));
    OK(ptrace(PTRACE_POKETEXT, child, site,
              (ptrace(PTRACE_PEEKTEXT, child, site, 0) & ~0xffffL) | breakpoint_then_no_op));
    while (ptrace(PTRACE_CONT, child, 0, 0) == 0 && WIFSTOPPED(wait_for(child)))
        hits++;
    assert_int_equal(hits, WATCHED_CALLS);
}

/* All that a syscall leaves alone. */
struct machine {
    uint64_t general[12]; /* the first two are the call's arguments */
    uint64_t flags, mxcsr;
    uint8_t vectors[16][32];
};

#define ARITHMETIC_AND_DIRECTION_FLAGS 0xcd5UL
#define DEFAULT_MXCSR 0x1f80
#define ROUNDING_SHIFT 13

/* Loads the machine, calls the function, and stores the machine again. */
void call_on_machine(struct machine *machine, uintptr_t function);
__asm__(".macro each_register direction\n"
        "  .set offset, 0\n"
        "  .irp name, rdi, rsi, rdx, r8, r9, r10, rbx, rbp, r12, r13, r14, r15\n"
        "    \\direction mov, offset, \\name\n"
        "    .set offset, offset + 8\n"
        "  .endr\n"
        "  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    \\direction vmovdqu, (112+32*\\number), ymm\\number\n"
        "  .endr\n"
        ".endm\n"
        ".macro load move, offset, name; \\move \\offset(%rax), %\\name; .endm\n"
        ".macro store move, offset, name; \\move %\\name, \\offset(%rax); .endm\n"
        ".pushsection .text\n"
        "call_on_machine:\n"
        "  .irp name, rbx, rbp, r12, r13, r14, r15, rdi; push %\\name; .endr\n"
        "  mov %rdi, %rax; mov %rsi, %rcx\n"
        "  each_register load\n"
        "  ldmxcsr 104(%rax); pushq 96(%rax); popfq\n"
        "  call *%rcx\n"
        "  pop %rax\n"
        "  pushfq; popq 96(%rax); cld; stmxcsr 104(%rax)\n"
        "  each_register store\n"
        "  .irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
        "  ret\n"
        ".popsection");

/* libc's wrappers of calls that cannot fail touch no flag. */
static void check_machine_across(uintptr_t function, unsigned seed, bool keeps_flags, long first, long second)
{
    struct machine before, after;

    for (size_t i = 0; i < sizeof before; i++)
        ((uint8_t *)&before)[i] = (uint8_t)rand_r(&seed);
    before.general[0] = first;
    before.general[1] = second;
    before.flags &= ARITHMETIC_AND_DIRECTION_FLAGS;
    before.mxcsr = DEFAULT_MXCSR | (before.mxcsr & 3) << ROUNDING_SHIFT;
    after = before;
    call_on_machine(&after, function);
    after.flags = keeps_flags ? after.flags & ARITHMETIC_AND_DIRECTION_FLAGS : before.flags;
    REQUIRE(!memcmp(&after, &before, sizeof before));
}

/* The guest answers the one, and passes the other on. */
static void check_machine_across_calls(void *argument)
{
    for (unsigned i = 0; i < OFTEN; i++) {
        check_machine_across((uintptr_t)getppid, i, true, i, ~i);
        check_machine_across((uintptr_t)umask, i, true, 022, ~i);
    }
}

static void a_call_keeps_the_registers_and_flags(void **state)
{
    if (!__builtin_cpu_supports("avx"))
        skip();
    in_child(check_machine_across_calls, NULL);
}

static void use_the_machine(int number)
{
    REQUIRE(__builtin_ia32_stmxcsr() == DEFAULT_MXCSR);
    check_machine_across((uintptr_t)getppid, ++ticks, true, 0, 0);
    /* This one arrives just as the handler returns. */
    if (ticks % 2)
        raise(number);
}

static void check_machine_under_signals(void *argument)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = use_the_machine }, NULL);
    for (unsigned i = 0; i < OFTEN / 2; i++)
        check_machine_across((uintptr_t)kill, i, false, getpid(), SIGALRM);
    REQUIRE(ticks == OFTEN);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 700 }, { 0, 700 } }, NULL);
    while (ticks < OFTEN + 200)
        check_machine_across_calls(NULL);
}

static void a_signal_in_a_call_keeps_the_vector_registers_too(void **state)
{
    if (!__builtin_cpu_supports("avx"))
        skip();
    in_child(check_machine_under_signals, NULL);
}

static void check_segment(void *argument)
{
    uint64_t *base, word;

    check_size("other", 3, OFTEN / 10);
    __asm__ volatile("mov %%gs:0, %0" : "=r"(word));
    REQUIRE(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == argument && word == *base);
}

static void use_own_segment(void *argument)
{
    static uint64_t own[512] = { 0x1234 };

    close(make_file("other", 3));
    check_size("other", 3, OFTEN / 10);
    REQUIRE(syscall(SYS_arch_prctl, ARCH_SET_GS, own) == 0);
    check_segment(own);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
    REQUIRE(raise(SIGALRM) == 0 && wait_for(start_child(check_segment, own)) == 0);
    check_segment(own);
    for (size_t i = 1; i < sizeof own / sizeof *own; i++)
        REQUIRE(own[i] == 0);
    REQUIRE(syscall(SYS_arch_prctl, ARCH_SET_GS, 0L) == 0);
    check_size("other", 3, OFTEN / 10);
}

static void a_program_can_have_its_own_use_for_gs(void **state)
{
    in_child(use_own_segment, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bad_pointers_still_give_efault),
        TEST(each_call_runs_once_under_signals_whose_handler_calls_too),
        TEST(a_threads_socket_calls_keep_their_arguments_under_signals),
        TEST(threads_get_their_own_answers),
        TEST(a_child_does_not_call_in_its_parents_name),
        TEST(a_thread_can_be_cancelled_in_a_hot_call),
        TEST(a_read_into_bad_memory_takes_nothing),
        TEST(data_of_any_size_arrives_whole_and_no_further),
        TEST(one_site_serves_calls_of_every_class),
        TEST(a_full_table_comes_before_a_missing_name),
        TEST(a_breakpoint_on_a_hot_syscall_instruction_is_met),
        TEST(a_call_keeps_the_registers_and_flags),
        TEST(a_signal_in_a_call_keeps_the_vector_registers_too),
        TEST(a_program_can_have_its_own_use_for_gs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
