/* Pseudo-terminals, their line discipline and job control, and the other devices of /dev. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"
#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/streams.h"

struct terminal {
    int master, slave;
};

static struct terminal open_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);

    REQUIRE(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    REQUIRE(slave >= 0);
    return (struct terminal){ master, slave };
}

static struct terminal open_controlling_terminal(void)
{
    struct terminal terminal = open_terminal();

    REQUIRE(setsid() > 0 && ioctl(terminal.slave, TIOCSCTTY, 0) == 0);
    return terminal;
}

static struct termios mode_of(int fd)
{
    struct termios mode;

    REQUIRE(tcgetattr(fd, &mode) == 0);
    return mode;
}

static void change_local_flags(int fd, tcflag_t set, tcflag_t clear)
{
    struct termios mode = mode_of(fd);

    mode.c_lflag = (mode.c_lflag | set) & ~clear;
    REQUIRE(tcsetattr(fd, TCSANOW, &mode) == 0);
}

static void set_raw(int fd, int minimum, int tenths)
{
    struct termios mode = mode_of(fd);

    cfmakeraw(&mode);
    mode.c_cc[VMIN] = minimum;
    mode.c_cc[VTIME] = tenths;
    REQUIRE(tcsetattr(fd, TCSANOW, &mode) == 0);
}

/* Linux may deliver it in pieces. */
static void expect_screen(struct terminal terminal, const char *text)
{
    char got[256] = "";

    for (size_t size = 0; size < strlen(text) && poll(&(struct pollfd){ terminal.master, POLLIN }, 1, 5000) == 1;)
        size += OK(read(terminal.master, got + size, strlen(text) - size));
    assert_string_equal(got, text);
}

static void slave_has_a_name_an_owner_and_a_lock(void **state)
{
    int master = (int)OK(open("/dev/ptmx", O_RDWR | O_NOCTTY)), number;
    char name[64];

    OK(ioctl(master, TIOCGPTN, &number));
    snprintf(name, sizeof(name), "/dev/pts/%d", number);
    FAILS(EIO, open(name, O_RDWR | O_NOCTTY));
    OK(unlockpt(master));
    int slave = (int)OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
    assert_string_equal(ttyname(slave), name);
    assert_int_equal(status_of(name).st_rdev, makedev(136, number));
    assert_int_equal(status_of(name).st_uid, geteuid());
    FAILS(ESPIPE, lseek(slave, 0, SEEK_SET));
    FAILS(ENOTTY, tcgetpgrp(slave));
}

static void short_mode_changes_only_the_low_bits(void **state)
{
    struct terminal terminal = open_terminal();
    struct {
        unsigned short c_iflag, c_oflag, c_cflag, c_lflag;
        unsigned char c_line, c_cc[8];
    } mode; /* struct termio, which glibc 2.42 dropped */

    change_local_flags(terminal.slave, EXTPROC, 0);
    OK(ioctl(terminal.slave, TCGETA, &mode));
    assert_int_equal(mode.c_cc[VINTR], 3);
    mode.c_lflag = ISIG;
    OK(ioctl(terminal.slave, TCSETAF, &mode));
    assert_int_equal(mode_of(terminal.master).c_lflag, EXTPROC | ISIG);
}

static void lines_are_edited_and_echoed(void **state)
{
    static const struct {
        const char *keys, *line, *screen;
    } cases[] = {
        { "ab\177c\r", "ac\n", "ab\b \bc\r\n" },
        { "\177ab\025c\n", "c\n", "ab\b \b\b \bc\r\n" },
        { "a b. \027c\n", "a c\n", "a b. \b \b\b \b\b \bc\r\n" },
        { "\001\177\n", "\n", "^A\b \b\b \b\r\n" },
        { "abc\t\177\n", "abc\n", "abc\t\b\b\b\b\b\r\n" },
        { "\026\003\n", "\003\n", "^\b^C\r\n" },
        { "ab\022\n", "ab\n", "ab^R\r\nab\r\n" },
        { "part\004", "part", "part" },
        { "\004", "", "" },
    };
    struct terminal terminal = open_terminal();

    for (size_t index = 0; index < sizeof(cases) / sizeof(cases[0]); index++) {
        write_text(terminal.master, cases[index].keys);
        expect_read(terminal.slave, cases[index].line);
        expect_screen(terminal, cases[index].screen);
    }
}

static void erase_takes_a_whole_utf8_character(void **state)
{
    struct terminal terminal = open_terminal();
    struct termios mode = mode_of(terminal.slave);

    mode.c_iflag |= IUTF8;
    OK(tcsetattr(terminal.slave, TCSANOW, &mode));
    write_text(terminal.master, "a\303\251\177\n");
    expect_read(terminal.slave, "a\n");
    expect_screen(terminal, "a\303\251\b \b\r\n");
}

static void read_takes_one_line_and_never_half_of_one(void **state)
{
    struct terminal terminal = open_terminal();
    int waiting;

    write_text(terminal.master, "one\ntwo\nthr");
    expect_screen(terminal, "one\r\ntwo\r\nthr");
    OK(ioctl(terminal.slave, FIONREAD, &waiting));
    assert_int_equal(waiting, 8);
    expect_read(terminal.slave, "one\n");
    expect_read(terminal.slave, "two\n");
    assert_int_equal(events_now(terminal.slave, POLLIN), 0);
    set_raw(terminal.slave, 1, 0);
    expect_read(terminal.slave, "thr");
}

static void overlong_line_is_cut_but_still_ends(void **state)
{
    struct terminal terminal = open_terminal();
    char line[5000];

    change_local_flags(terminal.slave, 0, ECHO);
    memset(line, 'x', sizeof(line));
    line[sizeof(line) - 1] = '\n';
    assert_int_equal(write(terminal.master, line, sizeof(line)), sizeof(line));
    assert_int_equal(read(terminal.slave, line, sizeof(line)), 4096);
    assert_int_equal(line[4095], '\n');
}

static void raw_reads_follow_vmin_and_vtime(void **state)
{
    struct terminal terminal = open_terminal();

    set_raw(terminal.slave, 0, 0);
    expect_read(terminal.slave, "");
    set_raw(terminal.slave, 0, 1);
    int64_t start = now_on(CLOCK_MONOTONIC);
    expect_read(terminal.slave, "");
    assert_true(now_on(CLOCK_MONOTONIC) - start > 80000000);

    set_raw(terminal.slave, 3, 0);
    write_text(terminal.master, "\003\r");
    assert_int_equal(events_now(terminal.slave, POLLIN), 0);
    write_text(terminal.master, "\177");
    expect_read(terminal.slave, "\003\r\177");
    set_raw(terminal.slave, 3, 1);
    write_text(terminal.master, "a");
    expect_read(terminal.slave, "a");
}

static void output_is_translated_as_the_mode_says(void **state)
{
    struct terminal terminal = open_terminal();
    struct termios mode = mode_of(terminal.slave);

    write_text(terminal.slave, "a\tb\n");
    expect_screen(terminal, "a\tb\r\n");
    mode.c_oflag = OPOST | ONOCR | XTABS | OLCUC;
    OK(tcsetattr(terminal.slave, TCSADRAIN, &mode));
    write_text(terminal.slave, "\ra\tb\n");
    expect_screen(terminal, "A       B\n");
}

static void stopped_or_full_output_blocks_the_writer(void **state)
{
    struct terminal terminal = open_terminal();

    OK(fcntl(terminal.slave, F_SETFL, O_NONBLOCK));
    write_text(terminal.master, "\023\n");
    OK(poll(&(struct pollfd){ terminal.slave, POLLIN }, 1, -1));
    FAILS(EAGAIN, write(terminal.slave, "x", 1));
    write_text(terminal.master, "\021");
    OK(poll(&(struct pollfd){ terminal.slave, POLLOUT }, 1, -1));
    OK(tcflow(terminal.slave, TCOOFF));
    FAILS(EAGAIN, write(terminal.slave, "x", 1));
    OK(tcflow(terminal.slave, TCOON));
    assert_true(fill_up(terminal.slave) >= 4096);
}

static void flush_drops_typed_input_and_tells_a_packet_reader(void **state)
{
    struct terminal terminal = open_terminal();
    char packet[8];

    write_text(terminal.master, "lost\n");
    expect_screen(terminal, "lost\r\n");
    OK(ioctl(terminal.master, TIOCPKT, &(int){ 1 }));
    OK(tcflush(terminal.slave, TCIFLUSH));
    assert_int_equal(events_now(terminal.slave, POLLIN), 0);
    assert_int_equal(events_now(terminal.master, POLLPRI), POLLPRI);
    expect_read(terminal.master, (char[]){ TIOCPKT_FLUSHREAD, 0 });
    write_text(terminal.slave, "x");
    assert_int_equal(read(terminal.master, packet, sizeof(packet)), 2);
    assert_memory_equal(packet, "\0x", 2);
    FAILS(EINVAL, tcflush(terminal.slave, 9));
}

static void each_end_sees_the_other_close(void **state)
{
    struct terminal first = open_terminal(), second = open_terminal();
    char byte;

    write_text(first.slave, "bye");
    close(first.slave);
    expect_screen(first, "bye");
    FAILS(EIO, read(first.master, &byte, 1));
    assert_int_equal(events_now(first.master, POLLIN), POLLHUP);

    close(second.master);
    expect_read(second.slave, "");
    FAILS(EIO, write(second.slave, "x", 1));
    FAILS(EIO, ioctl(second.slave, TIOCGWINSZ, &(struct winsize){ 0 }));
    assert_int_equal(events_now(second.slave, POLLIN), POLLIN | POLLERR | POLLHUP);
}

static void keys_and_resizing_signal_the_foreground(void *unused)
{
    struct terminal terminal = open_controlling_terminal();
    struct winsize size = { 30, 90 };

    block(SIGINT, SIGQUIT);
    block(SIGTSTP, SIGWINCH);
    write_text(terminal.master, "lost\003\034\032kept\n");
    REQUIRE(take(SIGINT).si_code == SI_KERNEL && take(SIGQUIT).si_signo && take(SIGTSTP).si_signo);
    expect_read(terminal.slave, "kept\n");
    REQUIRE(ioctl(terminal.master, TIOCSWINSZ, &size) == 0 && take(SIGWINCH).si_signo);
    REQUIRE(ioctl(terminal.master, TIOCSWINSZ, &size) == 0 && !is_pending(SIGWINCH));
    REQUIRE(ioctl(terminal.slave, TIOCGWINSZ, memset(&size, 0, sizeof(size))) == 0 && size.ws_col == 90);
    block(SIGHUP, 0);
    close(terminal.master);
    take(SIGHUP);
    REQUIRE_ERROR(ENXIO, open("/dev/tty", O_RDWR));
}

static void claim_in_new_session(void *slave)
{
    REQUIRE_ERROR(EPERM, ioctl(*(int *)slave, TIOCSCTTY, 0));
    REQUIRE(ioctl(*(int *)slave, TIOCNOTTY) == 0);
    REQUIRE_ERROR(ENXIO, open("/dev/tty", O_RDWR));
    REQUIRE(setsid() > 0);
    REQUIRE_ERROR(EPERM, ioctl(*(int *)slave, TIOCSCTTY, 0));
}

static void first_open_by_a_session_leader_takes_the_terminal(void *unused)
{
    struct terminal terminal = open_terminal();

    REQUIRE(setsid() > 0);
    REQUIRE_ERROR(ENXIO, open("/dev/tty", O_RDWR));
    REQUIRE(open(ptsname(terminal.master), O_RDWR) >= 0);
    REQUIRE(tcgetsid(terminal.slave) == getpid() && tcgetpgrp(terminal.master) == getpid());
    REQUIRE(wait_for(start_child(claim_in_new_session, &terminal.slave)) == 0);
    write_text(open("/dev/tty", O_WRONLY), "x");
    expect_read(terminal.master, "x");
    REQUIRE_ERROR(EPERM, tcsetpgrp(terminal.slave, getppid()));
    REQUIRE_ERROR(EINVAL, tcsetpgrp(terminal.slave, -1));
}

static void use_from_the_background(void *slave)
{
    char byte;

    REQUIRE(setpgid(0, 0) == 0);
    write_text(*(int *)slave, "allowed");
    block(SIGTTIN, 0);
    REQUIRE_ERROR(EIO, read(*(int *)slave, &byte, 1));
    unblock(SIGTTIN, 0);
    expect_read(*(int *)slave, "line\n");
    raise(SIGSTOP);
    change_local_flags(*(int *)slave, 0, ECHO);
}

static void background_job_is_stopped_until_it_is_brought_forward(void *unused)
{
    struct terminal terminal = open_controlling_terminal();
    pid_t job = start_child(use_from_the_background, &terminal.slave);

    block(SIGTTOU, 0);
    REQUIRE(next_status(job, WUNTRACED) == W_STOPCODE(SIGTTIN));
    write_text(terminal.master, "line\n");
    REQUIRE(tcsetpgrp(terminal.slave, job) == 0 && kill(job, SIGCONT) == 0);
    REQUIRE(next_status(job, WUNTRACED) == W_STOPCODE(SIGSTOP));
    REQUIRE(tcsetpgrp(terminal.slave, getpid()) == 0 && kill(job, SIGCONT) == 0);
    REQUIRE(next_status(job, WUNTRACED) == W_STOPCODE(SIGTTOU));
    kill(job, SIGKILL);
}

static void lead_and_leave(void *report)
{
    open_controlling_terminal();
    block(SIGHUP, 0);
    if (fork() == 0) {
        take(SIGHUP);
        write_text(*(int *)report, "hung up");
    }
}

static void end_of_the_leader_hangs_up_the_foreground(void **state)
{
    int report[2];

    OK(pipe(report));
    in_child(lead_and_leave, &report[1]);
    close(report[1]);
    expect_read(report[0], "hung up");
}

static void memory_devices_behave(void **state)
{
    int null = (int)OK(open("/dev/null", O_RDWR | O_TRUNC)), zero = (int)OK(open("/dev/zero", O_RDWR));
    char bytes[32] = "x", others[32];

    assert_int_equal(write(null, bytes, 5), 5);
    assert_int_equal(read(null, bytes, 5) | lseek(null, 9, SEEK_SET) | isatty(null), 0);
    assert_int_equal(read(zero, bytes, 32), 32);
    assert_int_equal(bytes[0] | *(char *)OK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, zero, 0)), 0);
    FAILS(ENOSPC, write((int)OK(open("/dev/full", O_WRONLY)), bytes, 1));
    assert_int_equal(read((int)OK(open("/dev/urandom", O_RDONLY)), bytes, 32), 32);
    assert_int_equal(read((int)OK(open("/dev/random", O_RDONLY)), others, 32), 32);
    assert_memory_not_equal(bytes, others, 32);
    assert_link_reads("/dev/fd", "/proc/self/fd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(slave_has_a_name_an_owner_and_a_lock),
        TEST(short_mode_changes_only_the_low_bits),
        TEST(lines_are_edited_and_echoed),
        TEST(erase_takes_a_whole_utf8_character),
        TEST(read_takes_one_line_and_never_half_of_one),
        TEST(overlong_line_is_cut_but_still_ends),
        TEST(raw_reads_follow_vmin_and_vtime),
        TEST(output_is_translated_as_the_mode_says),
        TEST(stopped_or_full_output_blocks_the_writer),
        TEST(flush_drops_typed_input_and_tells_a_packet_reader),
        TEST(each_end_sees_the_other_close),
        CHILD_TEST(keys_and_resizing_signal_the_foreground),
        CHILD_TEST(first_open_by_a_session_leader_takes_the_terminal),
        CHILD_TEST(background_job_is_stopped_until_it_is_brought_forward),
        TEST(end_of_the_leader_hangs_up_the_foreground),
        TEST(memory_devices_behave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
