/* Reading, writing, seeking, sizing, copying and flushing regular files. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

#define MEBIBYTE (1L << 20)

static off_t position_of(int fd)
{
    return OK(lseek(fd, 0, SEEK_CUR));
}

static void only_calls_without_an_offset_move_the_position(void **state)
{
    char text[8] = "";
    int fd = open_with_text("file", "abcdef");

    assert_int_equal(read(fd, text, 2), 2);
    assert_int_equal(pread(fd, text, 7, 3), 3);
    assert_string_equal(text, "def");
    assert_int_equal(pwrite(fd, "X", 1, 5), 1);
    assert_int_equal(write(fd, "Y", 1), 1);
    assert_int_equal(position_of(fd), 3);
    assert_file_holds("file", "abYdeX");
    assert_int_equal(pread(fd, text, 1, 100), 0);
}

static void transfers_check_the_descriptor_the_offset_and_the_buffer(void **state)
{
    char byte;
    int fd = open_with_text("file", "text"), ends[2];

    OK(pipe(ends));
    FAILS(EBADF, read(OK(open("file", O_WRONLY)), &byte, 1));
    FAILS(EBADF, write(OK(open("file", O_RDONLY)), "x", 1));
    FAILS(EBADF, read(OK(open("file", O_ACCMODE)), &byte, 1));
    FAILS(EINVAL, pread(fd, &byte, 1, -1));
    FAILS(EINVAL, pwrite(fd, "xx", 2, INT64_MAX));
    FAILS(ESPIPE, pread(ends[0], &byte, 1, 0));
    FAILS(ESPIPE, lseek(ends[0], 0, SEEK_CUR));
    FAILS(EFAULT, syscall(SYS_read, fd, 1, 1));
    FAILS(EFAULT, syscall(SYS_write, fd, 1, 1));
    assert_int_equal(position_of(fd), 0);
    assert_file_holds("file", "text");
}

static void vectors_scatter_and_gather(void **state)
{
    char first[3] = "", second[4] = "";
    struct iovec out[] = { { "ab", 2 }, { NULL, 0 }, { "cde", 3 } }, in[] = { { first, 2 }, { second, 3 } };
    int fd = open_with_text("file", "");

    assert_int_equal(writev(fd, out, 3), 5);
    assert_int_equal(pwritev(fd, out, 1, 5), 2);
    assert_int_equal(preadv(fd, in, 2, 1), 5);
    assert_string_equal(second, "dea");
    assert_int_equal(readv(fd, in, 2), 2);
    assert_string_equal(first, "ab");
    FAILS(EINVAL, syscall(SYS_readv, fd, in, 1025));
}

static void flagged_vectors_append_and_use_the_position(void **state)
{
    char text[3] = "";
    int fd = open_with_text("file", "abc");

    assert_int_equal(pwritev2(fd, &(struct iovec){ "d", 1 }, 1, 0, RWF_APPEND | RWF_DSYNC), 1);
    assert_int_equal(preadv2(fd, &(struct iovec){ text, 2 }, 1, -1, 0), 2);
    assert_int_equal(position_of(fd), 2);
    assert_file_holds("file", "abcd");
    FAILS(EOPNOTSUPP, preadv2(fd, &(struct iovec){ text, 2 }, 1, 0, 1 << 30));
}

static void appending_goes_to_the_end_whatever_the_offset(void **state)
{
    int other = open_with_text("file", "a"), fd = OK(open("file", O_WRONLY | O_APPEND));

    assert_int_equal(pwrite(other, "b", 1, 1), 1);
    assert_int_equal(write(fd, "c", 1), 1);
    assert_int_equal(pwrite(fd, "d", 1, 0), 1);
    assert_int_equal(position_of(fd), 3);
    OK(fcntl(fd, F_SETFL, 0));
    assert_int_equal(pwrite(fd, "A", 1, 0), 1);
    assert_file_holds("file", "Abcd");
}

static void seeking_finds_holes_and_refuses_nonsense(void **state)
{
    int fd = open_with_text("file", "head"), unread;

    assert_int_equal(pwrite(fd, "tail", 4, 4 * MEBIBYTE), 4);
    assert_int_equal(lseek(fd, MEBIBYTE, SEEK_DATA), 4 * MEBIBYTE);
    assert_in_range(lseek(fd, 0, SEEK_HOLE), 4, 2 * MEBIBYTE);
    FAILS(ENXIO, lseek(fd, 5 * MEBIBYTE, SEEK_DATA));
    FAILS(EINVAL, lseek(fd, -1, SEEK_SET));
    FAILS(EINVAL, lseek(fd, 0, 5));
    assert_int_equal(lseek(fd, -3, SEEK_END), 4 * MEBIBYTE + 1);
    OK(ioctl(fd, FIONREAD, &unread));
    assert_int_equal(unread, 3);
    FAILS(ENOTTY, ioctl(fd, TIOCGWINSZ, &(struct winsize){ 0 }));
}

static void truncation_cuts_and_grows_with_zeros(void **state)
{
    char text[4];
    int fd = open_with_text("file", "abcdef");

    OK(truncate("file", 2));
    OK(ftruncate(fd, 4));
    assert_int_equal(read(fd, text, 4), 4);
    assert_memory_equal(text, "ab\0\0", 4);
    FAILS(EINVAL, ftruncate(fd, -1));
    FAILS(EINVAL, ftruncate(OK(open("file", O_RDONLY)), 0));
    FAILS(EISDIR, truncate(".", 0));
    OK(open("file", O_RDONLY | O_TRUNC));
    assert_int_equal(status_of_fd(fd).st_size, 0);
}

static void fallocate_reserves_and_punches(void **state)
{
    char text[4];
    int fd = open_with_text("file", "abcd");

    OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, MEBIBYTE));
    assert_int_equal(status_of_fd(fd).st_size, 4);
    OK(fallocate(fd, 0, 0, MEBIBYTE));
    assert_int_equal(status_of_fd(fd).st_size, MEBIBYTE);
    assert_true(status_of_fd(fd).st_blocks * 512 >= MEBIBYTE);
    OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 2));
    assert_int_equal(read(fd, text, 4), 4);
    assert_memory_equal(text, "a\0\0d", 4);
    FAILS(EINVAL, fallocate(fd, 0, 0, 0));
    FAILS(EOPNOTSUPP, fallocate(fd, FALLOC_FL_PUNCH_HOLE, 0, 1));
    FAILS(EFBIG, fallocate(fd, 0, INT64_MAX, 2));
    FAILS(EBADF, fallocate(OK(open("file", O_RDONLY)), 0, 0, 1));
}

static void write_past_the_limit(void *argument)
{
    int fd = *(int *)argument;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    REQUIRE(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 3, 3 }) == 0);
    REQUIRE(write(fd, "abcde", 5) == 3);
    REQUIRE(sigpending(&set) == 0 && !sigismember(&set, SIGXFSZ));
    REQUIRE(write(fd, "de", 2) == -1 && errno == EFBIG);
    REQUIRE(sigpending(&set) == 0 && sigismember(&set, SIGXFSZ));
    REQUIRE(ftruncate(fd, 4) == -1 && errno == EFBIG);
}

static void the_size_limit_shortens_a_write_and_then_signals(void **state)
{
    int fd = open_with_text("file", "");

    in_child(write_past_the_limit, &fd);
    assert_file_holds("file", "abc");
}

static void sendfile_moves_either_the_offset_or_the_position(void **state)
{
    int from = open_with_text("from", "abcdef"), to = open_with_text("to", "");
    off_t offset = 4;

    assert_int_equal(sendfile(to, from, &offset, 100), 2);
    assert_int_equal(offset, 6);
    assert_int_equal(sendfile(to, from, NULL, 3), 3);
    assert_int_equal(position_of(from), 3);
    assert_file_holds("to", "efabc");
    FAILS(EINVAL, sendfile(OK(open("to", O_WRONLY | O_APPEND)), from, NULL, 1));
    FAILS(EBADF, sendfile(OK(open("to", O_RDONLY)), from, NULL, 1));
}

static void sendfile_gives_a_pipe_only_what_fits(void **state)
{
    int from = open_with_text("from", ""), ends[2];

    OK(ftruncate(from, MEBIBYTE));
    OK(pipe(ends));
    long count = OK(sendfile(ends[1], from, NULL, MEBIBYTE));
    assert_in_range(count, 1, fcntl(ends[1], F_GETPIPE_SZ));
    assert_int_equal(position_of(from), count);
}

static void copy_file_range_stops_at_the_end_and_refuses_overlap(void **state)
{
    int from = open_with_text("from", "abcdef"), to = open_with_text("to", "......");
    off_t source = 2, destination = 1;

    assert_int_equal(copy_file_range(from, &source, to, &destination, 100, 0), 4);
    assert_int_equal(destination, 5);
    assert_int_equal(copy_file_range(from, NULL, to, NULL, 1, 0), 1);
    assert_int_equal(position_of(to), 1);
    assert_file_holds("to", "acdef.");
    FAILS(EINVAL, copy_file_range(from, &(off_t){ 0 }, from, &(off_t){ 1 }, 3, 0));
    FAILS(EINVAL, copy_file_range(from, NULL, to, NULL, 1, 1));
    FAILS(EISDIR, copy_file_range(OK(open(".", O_RDONLY)), NULL, to, NULL, 1, 0));
    FAILS(EBADF, copy_file_range(from, NULL, OK(open("to", O_WRONLY | O_APPEND)), NULL, 1, 0));
}

static void flushing_and_advice_take_files_but_not_pipes(void **state)
{
    int fd = open_with_text("file", "text"), ends[2];

    OK(pipe(ends));
    OK(fsync(fd));
    OK(fdatasync(fd));
    OK(fsync(OK(open(".", O_RDONLY))));
    OK(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
    OK(syscall(SYS_fadvise64, fd, 0, 0, POSIX_FADV_SEQUENTIAL));
    OK(readahead(fd, 0, 4));
    OK(syncfs(ends[0]));
    FAILS(EBADF, syncfs(-1));
    FAILS(EINVAL, fsync(ends[0]));
    FAILS(ESPIPE, sync_file_range(ends[0], 0, 0, 0));
    FAILS(ESPIPE, syscall(SYS_fadvise64, ends[0], 0, 0, 0));
    FAILS(EINVAL, syscall(SYS_fadvise64, fd, 0, 0, 99));
    FAILS(EINVAL, readahead(ends[0], 0, 1));
    /* On the host this would wait for every other program's writes. */
    if (in_sandbox())
        OK(syscall(SYS_sync));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_calls_without_an_offset_move_the_position),
        TEST(transfers_check_the_descriptor_the_offset_and_the_buffer),
        TEST(vectors_scatter_and_gather),
        TEST(flagged_vectors_append_and_use_the_position),
        TEST(appending_goes_to_the_end_whatever_the_offset),
        TEST(seeking_finds_holes_and_refuses_nonsense),
        TEST(truncation_cuts_and_grows_with_zeros),
        TEST(fallocate_reserves_and_punches),
        TEST(the_size_limit_shortens_a_write_and_then_signals),
        TEST(sendfile_moves_either_the_offset_or_the_position),
        TEST(sendfile_gives_a_pipe_only_what_fits),
        TEST(copy_file_range_stops_at_the_end_and_refuses_overlap),
        TEST(flushing_and_advice_take_files_but_not_pipes),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
