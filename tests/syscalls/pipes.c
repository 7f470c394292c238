/* Pipes, FIFOs, the calls that move bytes through them, and event counters. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"
#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/streams.h"

static char bytes[1 << 20];

static void empty_pipe_reports_eof_once_the_writer_closes(void **state)
{
    int ends[2];

    OK(pipe2(ends, O_NONBLOCK));
    FAILS(EAGAIN, read(ends[0], bytes, 1));
    assert_int_equal(read(ends[0], bytes, 0), 0);
    write_text(ends[1], "last");
    close(ends[1]);
    assert_int_equal(events_now(ends[0], POLLIN), POLLIN | POLLHUP);
    expect_read(ends[0], "last");
    expect_read(ends[0], "");
    assert_int_equal(events_now(ends[0], POLLIN), POLLHUP);
}

static void ends_have_one_direction_and_no_position(void **state)
{
    int ends[2];

    OK(syscall(SYS_pipe, ends));
    FAILS(EBADF, write(ends[0], "x", 1));
    FAILS(EBADF, read(ends[1], bytes, 1));
    FAILS(ESPIPE, lseek(ends[0], 0, SEEK_CUR));
    FAILS(ESPIPE, pwrite(ends[1], "x", 1, 0));
    assert_int_equal(status_of_fd(ends[0]).st_mode, S_IFIFO | 0600);
    assert_int_equal(status_of_fd(ends[0]).st_ino, status_of_fd(ends[1]).st_ino);
}

static void failed_pipe_leaves_no_descriptor(void *unused)
{
    int ends[2], next = dup(0);

    close(next);
    REQUIRE_ERROR(EINVAL, pipe2(ends, O_APPEND));
    REQUIRE_ERROR(EFAULT, syscall(SYS_pipe2, 8, 0));
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ next + 1, next + 1 }) == 0);
    REQUIRE_ERROR(EMFILE, pipe(ends));
    REQUIRE(dup(0) == next);
}

static void write_without_reader_raises_sigpipe(void *unused)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0);
    block(SIGPIPE, 0);
    REQUIRE(write(ends[1], "", 0) == 0 && !is_pending(SIGPIPE));
    REQUIRE(events_now(ends[1], 0) == POLLERR);
    REQUIRE_ERROR(EPIPE, write(ends[1], "x", 1));
    REQUIRE(is_pending(SIGPIPE));
}

static void small_write_is_whole_or_nothing_and_large_one_is_cut(void **state)
{
    int ends[2], held;

    OK(pipe2(ends, O_NONBLOCK));
    assert_int_equal(write(ends[1], bytes, sizeof(bytes)), 65536);
    OK(read(ends[0], bytes, 100));
    assert_int_equal(events_now(ends[1], POLLOUT), 0);
    FAILS(EAGAIN, write(ends[1], bytes, PIPE_BUF));
    OK(read(ends[0], bytes, PIPE_BUF - 100));
    assert_int_equal(events_now(ends[1], POLLOUT), POLLOUT);
    assert_int_equal(write(ends[1], bytes, 3 * PIPE_BUF), PIPE_BUF);
    OK(ioctl(ends[0], FIONREAD, &held));
    assert_int_equal(held, 65536);
}

static void write_pattern(void *fd)
{
    for (size_t index = 0; index < sizeof(bytes); index++)
        bytes[index] = (char)(index % 251);
    REQUIRE(write(*(int *)fd, bytes, sizeof(bytes)) == sizeof(bytes));
}

static void blocking_write_delivers_everything_in_order(void **state)
{
    size_t total = 0;
    int ends[2];

    OK(pipe(ends));
    pid_t writer = start_child(write_pattern, &ends[1]);
    close(ends[1]);
    for (ssize_t count; (count = OK(read(ends[0], bytes, 7001))) > 0;)
        for (ssize_t index = 0; index < count; index++, total++)
            REQUIRE(bytes[index] == (char)(total % 251));
    assert_int_equal(total, sizeof(bytes));
    assert_int_equal(wait_for(writer), 0);
}

static void interrupted_write_reports_what_it_moved(void *unused)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0);
    handle(SIGALRM, do_nothing, 0);
    start_ticking();
    REQUIRE_ERROR(EINTR, read(ends[0], bytes, 1));
    REQUIRE(write(ends[1], bytes, sizeof(bytes)) == 65536);
    REQUIRE_ERROR(EINTR, write(ends[1], bytes, 1));
}

static void bad_buffer_loses_no_data(void **state)
{
    int ends[2];

    OK(pipe(ends));
    write_text(ends[1], "kept");
    FAILS(EFAULT, syscall(SYS_read, ends[0], 8, 4));
    expect_read(ends[0], "kept");
}

static void capacity_can_be_changed_but_not_below_the_content(void **state)
{
    int ends[2];

    OK(pipe(ends));
    assert_int_equal(fcntl(ends[0], F_GETPIPE_SZ), 65536);
    assert_int_equal(fcntl(ends[1], F_SETPIPE_SZ, 1), 4096);
    assert_int_equal(fcntl(ends[1], F_SETPIPE_SZ, 20000), 32768);
    assert_int_equal(fill_up(ends[1]), 32768);
    FAILS(EBUSY, fcntl(ends[1], F_SETPIPE_SZ, 4096));
    FAILS(EINVAL, fcntl(ends[1], F_SETPIPE_SZ, -1));
}

static void packet_mode_keeps_writes_apart(void **state)
{
    int ends[2];

    OK(pipe2(ends, O_DIRECT));
    write_text(ends[1], "one");
    write_text(ends[1], "second");
    write_text(ends[1], "three");
    expect_read(ends[0], "one");
    assert_int_equal(read(ends[0], bytes, 2), 2);
    expect_read(ends[0], "three");
    OK(write(ends[1], bytes, PIPE_BUF + 1));
    assert_int_equal(read(ends[0], bytes, sizeof(bytes)), PIPE_BUF);
    assert_int_equal(read(ends[0], bytes, sizeof(bytes)), 1);
}

static void pipe_opens_again_through_proc(void **state)
{
    int ends[2];

    OK(pipe(ends));
    snprintf(bytes, sizeof(bytes), "/proc/self/fd/%d", ends[0]);
    int writer = (int)OK(open(bytes, O_WRONLY));
    close(ends[1]);
    write_text(writer, "again");
    assert_int_equal(events_now(ends[0], POLLIN), POLLIN);
    expect_read(ends[0], "again");
}

static void greet_through_fifo(void *unused)
{
    write_text(open("fifo", O_WRONLY), "hello");
}

static void fifo_open_waits_for_the_other_end(void **state)
{
    OK(mkfifo("fifo", 0600));
    pid_t writer = start_child(greet_through_fifo, NULL);
    int reader = (int)OK(open("fifo", O_RDONLY));
    expect_read(reader, "hello");
    expect_read(reader, "");
    assert_int_equal(wait_for(writer), 0);
}

static void fifo_hangs_up_only_after_a_writer_and_forgets_its_content(void **state)
{
    OK(mkfifo("fifo", 0600));
    FAILS(ENXIO, open("fifo", O_WRONLY | O_NONBLOCK));
    int reader = (int)OK(open("fifo", O_RDONLY | O_NONBLOCK));
    assert_int_equal(events_now(reader, POLLIN), 0);
    in_child(greet_through_fifo, NULL);
    assert_int_equal(events_now(reader, POLLIN), POLLIN | POLLHUP);
    close(reader);
    FAILS(EAGAIN, read((int)OK(open("fifo", O_RDWR | O_NONBLOCK)), bytes, 1));
}

static void splice_moves_only_the_offsets_that_it_should(void **state)
{
    int source = open_with_text("source", "0123456789"), target = open_with_text("target", ""), ends[2];
    off_t from = 4, to = 0;

    OK(pipe(ends));
    assert_int_equal(splice(source, NULL, ends[1], NULL, 2, 0), 2);
    assert_int_equal(splice(source, &from, ends[1], NULL, 100, 0), 6);
    assert_int_equal(from, 10);
    assert_int_equal(lseek(source, 0, SEEK_CUR), 2);
    assert_int_equal(splice(ends[0], NULL, target, &to, 5, 0), 5);
    assert_int_equal(to, 5);
    assert_int_equal(lseek(target, 0, SEEK_CUR), 0);
    assert_file_holds("target", "01456");
    expect_read(ends[0], "789");
}

static void splice_refuses_what_linux_refuses(void **state)
{
    int file = open_with_text("file", "text"), ends[2];

    OK(pipe(ends));
    FAILS(EINVAL, splice(file, NULL, file, NULL, 1, 0));
    FAILS(ESPIPE, splice(ends[0], &(off_t){ 0 }, file, NULL, 1, 0));
    FAILS(EBADF, splice(ends[1], NULL, file, NULL, 1, 0));
    FAILS(EINVAL, splice(file, NULL, ends[1], NULL, 1, 0x100));
    FAILS(EAGAIN, splice(ends[0], NULL, file, NULL, 1, SPLICE_F_NONBLOCK));
    write_text(ends[1], "x");
    FAILS(EINVAL, splice(ends[0], NULL, ends[1], NULL, 1, 0));
    FAILS(EINVAL, splice(ends[0], NULL, (int)OK(open("file", O_WRONLY | O_APPEND)), NULL, 1, 0));
    fill_up(ends[1]);
    FAILS(EAGAIN, splice(file, NULL, ends[1], NULL, 1, SPLICE_F_NONBLOCK));
}

static void tee_copies_and_splice_takes(void **state)
{
    int first[2], second[2], sockets[2];

    OK(pipe(first) | pipe(second) | socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    FAILS(EAGAIN, tee(first[0], second[1], 9, SPLICE_F_NONBLOCK));
    write_text(first[1], "abc");
    FAILS(EINVAL, tee(first[0], sockets[0], 9, 0));
    assert_int_equal(tee(first[0], second[1], 9, 0), 3);
    assert_int_equal(splice(first[0], NULL, second[1], NULL, 2, 0), 2);
    assert_int_equal(splice(second[0], NULL, sockets[0], NULL, 9, 0), 5);
    assert_int_equal(splice(sockets[1], NULL, first[1], NULL, 9, 0), 5);
    expect_read(first[0], "cabcab");
}

static void vmsplice_fills_and_drains(void **state)
{
    struct iovec parts[] = { { "ab", 2 }, { "cd", 2 } };
    char got[8] = "";
    int ends[2];

    OK(pipe(ends));
    assert_int_equal(vmsplice(ends[1], parts, 2, 0), 4);
    assert_int_equal(vmsplice(ends[0], &(struct iovec){ got, sizeof(got) }, 1, 0), 4);
    assert_string_equal(got, "abcd");
    FAILS(EAGAIN, vmsplice(ends[0], &(struct iovec){ got, sizeof(got) }, 1, SPLICE_F_NONBLOCK));
    FAILS(EBADF, vmsplice(open_with_text("file", ""), parts, 2, 0));
}

static void eventfd_sums_writes_up_to_its_limit(void **state)
{
    int counter = (int)OK(eventfd(3, EFD_NONBLOCK));
    eventfd_t value;

    OK(eventfd_write(counter, 4));
    OK(eventfd_read(counter, &value));
    assert_int_equal(value, 7);
    FAILS(EAGAIN, eventfd_read(counter, &value));
    FAILS(EINVAL, eventfd_write(counter, UINT64_MAX));
    FAILS(EINVAL, read(counter, &value, 4));
    FAILS(EINVAL, write(counter, &value, 4));
    OK(eventfd_write(counter, UINT64_MAX - 1));
    assert_int_equal(events_now(counter, POLLIN | POLLOUT), POLLIN);
    FAILS(EAGAIN, eventfd_write(counter, 1));
    FAILS(EINVAL, eventfd(0, 2));
}

static void eventfd_semaphore_counts_down_by_one(void **state)
{
    int counter = (int)OK(eventfd(2, EFD_SEMAPHORE));
    eventfd_t value;

    OK(eventfd_read(counter, &value) | eventfd_read(counter, &value));
    assert_int_equal(value, 1);
    assert_int_equal(events_now(counter, POLLIN), 0);
    OK(eventfd_read((int)OK(syscall(SYS_eventfd, 2)), &value));
    assert_int_equal(value, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(empty_pipe_reports_eof_once_the_writer_closes),
        TEST(ends_have_one_direction_and_no_position),
        CHILD_TEST(failed_pipe_leaves_no_descriptor),
        CHILD_TEST(write_without_reader_raises_sigpipe),
        TEST(small_write_is_whole_or_nothing_and_large_one_is_cut),
        TEST(blocking_write_delivers_everything_in_order),
        CHILD_TEST(interrupted_write_reports_what_it_moved),
        TEST(bad_buffer_loses_no_data),
        TEST(capacity_can_be_changed_but_not_below_the_content),
        TEST(packet_mode_keeps_writes_apart),
        TEST(pipe_opens_again_through_proc),
        TEST(fifo_open_waits_for_the_other_end),
        TEST(fifo_hangs_up_only_after_a_writer_and_forgets_its_content),
        TEST(splice_moves_only_the_offsets_that_it_should),
        TEST(splice_refuses_what_linux_refuses),
        TEST(tee_copies_and_splice_takes),
        TEST(vmsplice_fills_and_drains),
        TEST(eventfd_sums_writes_up_to_its_limit),
        TEST(eventfd_semaphore_counts_down_by_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
