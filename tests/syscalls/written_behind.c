/* Writes and reads that are made often enough to be answered in the guest show when and where Linux shows them. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define OFTEN 500
#define BLOCK 8192

static void a_read_only_mapping_shows_each_write_at_once(void **state)
{
    int writer = open("file", O_WRONLY | O_CREAT, 0600), reader = open("file", O_RDONLY);
    const volatile char *mapped = NULL;

    for (int i = 0; i < 2 * OFTEN; i++) {
        if (i == OFTEN)
            mapped = mmap(NULL, 4096, PROT_READ, MAP_SHARED, reader, 0);
        assert_int_equal(write(writer, "x", 1), 1);
        assert_true(!mapped || mapped[i] == 'x');
    }
}

static void writes_at_offsets_leave_the_position_alone(void **state)
{
    int fd = open("file", O_RDWR | O_CREAT, 0600), seen[2 * OFTEN + 1];

    for (int i = 0; i < OFTEN; i++) {
        int negative = -i;
        assert_int_equal(pwrite(fd, &negative, sizeof i, (OFTEN + i) * sizeof i), sizeof i);
        assert_int_equal(write(fd, &i, sizeof i), sizeof i);
    }
    assert_int_equal(lseek(fd, 0, SEEK_CUR), OFTEN * sizeof(int));
    assert_int_equal(pread(fd, seen, sizeof seen, 0), sizeof seen - sizeof(int));
    for (int i = 0; i < OFTEN; i++)
        assert_true(seen[i] == i && seen[OFTEN + i] == -i);
}

static void a_pipe_takes_no_write_at_an_offset(void **state)
{
    int ends[2];

    OK(pipe(ends));
    for (int i = 0; i < OFTEN; i++) {
        assert_int_equal(write(ends[1], "x", 1), 1);
        FAILS(ESPIPE, pwrite(ends[1], "x", 1, 0));
    }
}

static void a_fifo_forgets_what_was_left_in_it(void **state)
{
    OK(mkfifo("fifo", 0600));
    for (int i = 0; i < OFTEN; i++) {
        int reader = open("fifo", O_RDONLY | O_NONBLOCK), writer = open("fifo", O_WRONLY);
        int sent[2] = { i, i }, seen;
        assert_int_equal(write(writer, sent, sizeof sent), sizeof sent);
        for (int reads = 0; reads <= i % 2; reads++)
            assert_true(read(reader, &seen, sizeof seen) == sizeof seen && seen == i);
        OK(close(reader) | close(writer));
    }
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals++;
}

static void each_write_to_an_asynchronous_pipe_signals_at_once(void **state)
{
    int ends[2];

    OK(pipe(ends));
    assert_true(signal(SIGIO, count_signal) != SIG_ERR);
    OK(fcntl(ends[0], F_SETOWN, getpid()));
    for (int i = 1; i <= 2 * OFTEN; i++) {
        assert_int_equal(write(ends[1], "x", 1), 1);
        assert_int_equal(signals, i > OFTEN ? i - OFTEN : 0);
        if (i == OFTEN)
            OK(fcntl(ends[0], F_SETFL, O_ASYNC));
    }
    OK(close(ends[0]) | close(ends[1]));
}

static void vectors_are_gathered_and_scattered_in_order(void **state)
{
    int fd = open("file", O_WRONLY | O_CREAT, 0600), pair[2];
    const struct iovec crosswise[] = { { &pair[1], sizeof(int) }, { &pair[0], sizeof(int) } };

    for (int i = 0; i < OFTEN; i++) {
        pair[0] = i;
        pair[1] = -i;
        assert_int_equal(writev(fd, crosswise, 2), sizeof pair);
    }
    assert_int_equal(write(fd, "x", 1), 1);
    OK(close(fd));
    fd = open("file", O_RDONLY);
    for (int i = 0; i < OFTEN; i++) {
        FAILS(EFAULT, readv(fd, (struct iovec[]){ { NULL, 1 } }, 1));
        assert_true(readv(fd, crosswise, 2) == sizeof pair && pair[0] == i && pair[1] == -i);
    }
    assert_int_equal(readv(fd, crosswise, 2), 1);
}

static void a_file_is_always_ready_and_cannot_join_an_epoll_set(void **state)
{
    struct epoll_event event = { EPOLLIN };
    int epoll = epoll_create1(0);

    OK(close(open("file", O_WRONLY | O_CREAT, 0600)));
    for (int i = 0; i < OFTEN; i++) {
        struct pollfd asked = { open("file", O_RDONLY), POLLIN };
        assert_true(poll(&asked, 1, -1) == 1 && asked.revents == POLLIN);
        FAILS(EPERM, epoll_ctl(epoll, EPOLL_CTL_ADD, asked.fd, &event));
        FAILS(EPERM, epoll_ctl(asked.fd, EPOLL_CTL_ADD, asked.fd, &event));
        FAILS(EBADF, epoll_ctl(-1, EPOLL_CTL_ADD, asked.fd, &event));
        FAILS(EFAULT, epoll_ctl(epoll, EPOLL_CTL_ADD, asked.fd, NULL));
        OK(close(asked.fd));
    }
}

static void send_blocks(int fd, int count)
{
    static char block[BLOCK];

    for (int i = 0; i < count; i++)
        REQUIRE(write(fd, memset(block, i, BLOCK), BLOCK) == BLOCK);
}

static void a_long_stream_arrives_in_order_through_a_pipe_of_the_usual_size(void **state)
{
    static char block[BLOCK];
    int ends[2], status;

    OK(pipe(ends));
    int capacity = fcntl(ends[0], F_GETPIPE_SZ);
    if (fork() == 0) {
        send_blocks(ends[1], 4 * OFTEN);
        _exit(0);
    }
    OK(close(ends[1]));
    long total = 0;
    for (long count; (count = read(ends[0], block, BLOCK)) > 0; total += count)
        assert_true(block[0] == (char)(total / BLOCK) && block[count - 1] == (char)((total + count - 1) / BLOCK));
    assert_int_equal(total, 4L * OFTEN * BLOCK);
    assert_int_equal(fcntl(ends[0], F_GETPIPE_SZ), capacity);
    assert_true(wait(&status) > 0 && status == 0);
}
int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_read_only_mapping_shows_each_write_at_once),
        TEST(writes_at_offsets_leave_the_position_alone),
        TEST(a_pipe_takes_no_write_at_an_offset),
        TEST(a_fifo_forgets_what_was_left_in_it),
        TEST(vectors_are_gathered_and_scattered_in_order),
        TEST(a_file_is_always_ready_and_cannot_join_an_epoll_set),
        TEST(each_write_to_an_asynchronous_pipe_signals_at_once),
        TEST(a_long_stream_arrives_in_order_through_a_pipe_of_the_usual_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
