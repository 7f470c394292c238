/* inotify: which events come, in what order, and how watches end. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

static int watch(const char *name, uint32_t mask)
{
    int fd = OK(inotify_init1(IN_NONBLOCK));

    assert_int_equal(inotify_add_watch(fd, name, mask), 1);
    return fd;
}

/* Reads exactly one event, whose name is shorter than 16 bytes, and returns its cookie. */
static uint32_t expect(int fd, uint32_t mask, const char *name)
{
    union {
        struct inotify_event event;
        char bytes[2 * sizeof(struct inotify_event)];
    } got;
    size_t size = name ? sizeof(got) : sizeof(got.event);

    assert_int_equal(read(fd, &got, size), size);
    assert_int_equal(got.event.mask, mask);
    if (name)
        assert_string_equal(got.event.name, name);
    return got.event.cookie;
}

static void expect_no_more(int fd)
{
    char bytes[64];

    FAILS(EAGAIN, read(fd, bytes, sizeof(bytes)));
    OK(close(fd));
}

static void a_folder_sees_the_life_of_a_file(void **state)
{
    int fd = watch(".", IN_ALL_EVENTS);

    put_file("file", "text");
    assert_file_holds("file", "text");
    OK(chmod("file", 0600));
    OK(unlink("file"));
    OK(mkdir("folder", 0700));
    const uint32_t masks[] = { IN_CREATE, IN_OPEN,          IN_MODIFY, IN_CLOSE_WRITE, IN_OPEN,
                               IN_ACCESS, IN_CLOSE_NOWRITE, IN_ATTRIB, IN_DELETE };
    for (size_t i = 0; i < sizeof(masks) / sizeof(masks[0]); i++)
        expect(fd, masks[i], "file");
    expect(fd, IN_CREATE | IN_ISDIR, "folder");
    expect_no_more(fd);
}

static void a_cookie_ties_the_halves_of_a_move(void **state)
{
    put_file("old", "");
    int folder = watch(".", IN_MOVE), file = watch("old", IN_MOVE_SELF);

    OK(rename("old", "new"));
    uint32_t cookie = expect(folder, IN_MOVED_FROM, "old");
    assert_int_not_equal(cookie, 0);
    assert_int_equal(expect(folder, IN_MOVED_TO, "new"), cookie);
    expect(file, IN_MOVE_SELF, NULL);
    expect_no_more(folder);
    expect_no_more(file);
}

static void a_watch_ends_when_a_deleted_file_is_closed(void **state)
{
    int file = open_with_text("file", ""), fd = watch("file", IN_ATTRIB | IN_DELETE_SELF), unread;

    OK(unlink("file"));
    expect(fd, IN_ATTRIB, NULL);
    OK(ioctl(fd, FIONREAD, &unread));
    assert_int_equal(unread, 0);
    OK(close(file));
    expect(fd, IN_DELETE_SELF, NULL);
    expect(fd, IN_IGNORED, NULL);
    FAILS(EINVAL, inotify_rm_watch(fd, 1));
    expect_no_more(fd);
}

static void a_removed_folder_tells_its_watcher(void **state)
{
    OK(mkdir("folder", 0700));
    int fd = watch("folder", IN_DELETE_SELF);

    FAILS(ENOENT, access("folder/none", F_OK));
    OK(rmdir("folder"));
    expect(fd, IN_DELETE_SELF, NULL);
    expect(fd, IN_IGNORED, NULL);
    expect_no_more(fd);
}

static void repeats_merge_and_unlinked_files_can_be_left_out(void **state)
{
    int file = open_with_text("file", ""), fd = watch(".", IN_MODIFY | IN_EXCL_UNLINK);

    assert_int_equal(write(file, "a", 1) + write(file, "b", 1), 2);
    assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0), 1);
    FAILS(EINVAL, read(fd, (char[16]){ 0 }, 16));
    expect(fd, IN_MODIFY, "file");
    OK(unlink("file"));
    assert_int_equal(write(file, "c", 1), 1);
    expect_no_more(fd);
}

static void watches_are_widened_removed_and_used_up(void **state)
{
    int fd = watch(".", IN_DELETE);

    assert_int_equal(inotify_add_watch(fd, ".", IN_CREATE | IN_MASK_ADD), 1);
    FAILS(EEXIST, inotify_add_watch(fd, ".", IN_CREATE | IN_MASK_CREATE));
    put_file("file", "");
    OK(unlink("file"));
    OK(inotify_rm_watch(fd, 1));
    assert_int_equal(inotify_add_watch(fd, ".", IN_CREATE | IN_ONESHOT), 2);
    put_file("first", "");
    put_file("second", "");
    expect(fd, IN_CREATE, "file");
    expect(fd, IN_DELETE, "file");
    expect(fd, IN_IGNORED, NULL);
    expect(fd, IN_CREATE, "first");
    expect(fd, IN_IGNORED, NULL);
    expect_no_more(fd);
}

static void receive_folder_notices(void *argument)
{
    int folder = open(".", O_RDONLY);
    sigset_t set;
    siginfo_t info;

    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    REQUIRE(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && fcntl(folder, F_SETSIG, SIGRTMIN) == 0);
    if (fcntl(folder, F_NOTIFY, DN_CREATE) < 0 && errno == EINVAL && !in_sandbox())
        return; /* a host kernel built without it */
    REQUIRE(mkdir("first", 0700) == 0 && mkdir("second", 0700) == 0);
    REQUIRE(sigtimedwait(&set, &info, &(struct timespec){ 0 }) == SIGRTMIN && info.si_fd == folder);
    REQUIRE(sigtimedwait(&set, &info, &(struct timespec){ 0 }) == -1);
}

static void f_notify_signals_once_unless_told_otherwise(void **state)
{
    in_child(receive_folder_notices, NULL);
}

static void bad_requests_are_refused(void **state)
{
    int fd = OK(syscall(SYS_inotify_init)), file = open_with_text("file", "");

    FAILS(EINVAL, inotify_init1(1));
    FAILS(EINVAL, inotify_add_watch(fd, ".", 0));
    FAILS(EINVAL, inotify_add_watch(file, ".", IN_CREATE));
    FAILS(ENOENT, inotify_add_watch(fd, "none", IN_CREATE));
    FAILS(ENOTDIR, inotify_add_watch(fd, "file", IN_CREATE | IN_ONLYDIR));
    OK(close(fd));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_folder_sees_the_life_of_a_file),
        TEST(a_cookie_ties_the_halves_of_a_move),
        TEST(a_watch_ends_when_a_deleted_file_is_closed),
        TEST(a_removed_folder_tells_its_watcher),
        TEST(repeats_merge_and_unlinked_files_can_be_left_out),
        TEST(watches_are_widened_removed_and_used_up),
        TEST(f_notify_signals_once_unless_told_otherwise),
        TEST(bad_requests_are_refused),
    };

    umask(022);
    return RUN_ON_BOTH_FILESYSTEMS(tests);
}
