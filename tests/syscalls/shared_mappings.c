/*
 * Shared mappings of a file that was there before the program started, which an overlay copies at its first write.
 * `shared_mappings --prepare` makes those files. Without them, each test makes its own.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"

#define PAGE 4096L
#define PAGES 4
#define PREPARED_FILES 64
#define READ_WRITE (PROT_READ | PROT_WRITE)

static char name[32];

/* Page N holds the letter 'a' + N. */
static void make_next_file(void)
{
    static int count;
    char page[PAGE];

    snprintf(name, sizeof(name), "mapped-%d", count++);
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0644);
    for (int i = 0; fd >= 0 && i < PAGES; i++) {
        memset(page, 'a' + i, sizeof(page));
        REQUIRE(write(fd, page, sizeof(page)) == PAGE);
    }
    close(fd);
}

/* No descriptor stays open. */
static volatile char *map(int access, int protection, int flags, long first_page, long pages)
{
    int fd = open(name, access);
    char *view = mmap(NULL, pages * PAGE, protection, flags, fd, first_page * PAGE);

    REQUIRE(view != MAP_FAILED);
    close(fd);
    return view;
}

static volatile char *map_next_file(void)
{
    make_next_file();
    return map(O_RDONLY, PROT_READ, MAP_SHARED, 0, PAGES);
}

static void put_byte(long offset, char byte)
{
    int fd = open(name, O_WRONLY);

    REQUIRE(pwrite(fd, &byte, 1, offset) == 1);
    close(fd);
}

/* Its line of /proc/self/maps. */
static const char *listing_of(volatile char *address)
{
    static char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");

    while (fgets(line, sizeof(line), maps) && strtoul(line, NULL, 16) != (uintptr_t)address)
        continue;
    fclose(maps);
    return line;
}

static void a_mapping_shows_a_later_write(void **state)
{
    volatile char *view = map_next_file();

    assert_int_equal(view[PAGE], 'b');
    put_byte(PAGE, 'x');
    assert_int_equal(view[PAGE], 'x');
    assert_int_equal(view[2 * PAGE], 'c');
    put_byte(PAGE, 'y');
    assert_int_equal(view[PAGE], 'y');
    assert_non_null(strstr(listing_of(view), name));
    FAILS(EACCES, mprotect((void *)view, PAGE, READ_WRITE));
}

static void a_mapping_shows_a_store_through_a_later_one(void **state)
{
    volatile char *view = map_next_file();
    int fd = OK(open(name, O_RDONLY));
    char byte;

    map(O_RDWR, READ_WRITE, MAP_SHARED, 1, 1)[0] = 'x';
    assert_int_equal(view[PAGE], 'x');
    OK(pread(fd, &byte, 1, PAGE));
    assert_int_equal(byte, 'x');
    close(fd);
}

static void a_mapping_shows_a_file_that_was_emptied_and_written_again(void **state)
{
    volatile char *view = map_next_file();

    put_file(name, "new");
    assert_memory_equal((char *)view, "new\0", 4);
}

static void a_mapping_shows_a_write_after_a_new_mode_and_name(void **state)
{
    volatile char *view = map_next_file();

    OK(chmod(name, 0600));
    OK(rename(name, "renamed"));
    strcpy(name, "renamed");
    put_byte(0, 'x');
    assert_int_equal(view[0], 'x');
}

static void a_mapping_keeps_a_file_that_another_has_replaced(void **state)
{
    volatile char *view = map_next_file();

    put_file("other", "new");
    OK(rename("other", name));
    put_byte(0, 'x');
    assert_int_equal(view[0], 'a');
}

static void other_mappings_stay_as_they_are(void **state)
{
    volatile char *other_file = map_next_file(), *view = map_next_file();
    volatile char *own_copy = map(O_RDONLY, READ_WRITE, MAP_PRIVATE, 0, 1);
    volatile char *reused =
        (char *)OK(mmap((void *)view, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));

    own_copy[0] = reused[0] = 'p';
    put_byte(0, 'x');
    assert_int_equal(other_file[0], 'a');
    assert_int_equal(own_copy[0], 'p');
    assert_int_equal(reused[0], 'p');
}

static void lacks_page(void *page)
{
    REQUIRE(msync(page, PAGE, MS_ASYNC) < 0 && errno == ENOMEM);
}

static void each_piece_keeps_its_place_offset_protection_and_advice(void **state)
{
    char *view = (char *)map_next_file();
    char *elsewhere = (char *)OK(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    OK(mprotect(view, PAGE, PROT_NONE));
    OK(madvise(view + PAGE, PAGE, MADV_DONTFORK));
    OK(mremap(view + 2 * PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
    for (int i = 0; i < PAGES; i++)
        put_byte(i * PAGE, (char)('A' + i));
    lacks_page(view + 2 * PAGE);
    assert_non_null(strstr(listing_of(view), " ---s 00000000 "));
    OK(mprotect(view, PAGE, PROT_READ));
    assert_memory_equal(((char[]){ view[0], view[PAGE], elsewhere[0], view[3 * PAGE] }), "ABCD", PAGES);
    in_child(lacks_page, view + PAGE);
}

struct reader {
    volatile char *view;
    int ready[2], go[2];
};

static struct reader new_reader(void)
{
    struct reader reader = { map_next_file() };

    OK(pipe(reader.ready));
    OK(pipe(reader.go));
    return reader;
}

static void say(const int ends[2])
{
    REQUIRE(write(ends[1], "", 1) == 1);
}

static void hear(const int ends[2])
{
    REQUIRE(read(ends[0], &(char){ 0 }, 1) == 1);
}

static void look_after_a_blocked_read(void *argument)
{
    const struct reader *reader = argument;

    say(reader->ready);
    hear(reader->go);
    REQUIRE(reader->view[0] == 'x');
}

static void blocked_children_see_the_write_and_stay_blocked(void **state)
{
    struct reader reader = new_reader();
    pid_t children[5];

    for (int i = 0; i < 5; i++) {
        children[i] = start_child(look_after_a_blocked_read, &reader);
        hear(reader.ready);
    }
    OK(munmap((void *)reader.view, PAGES * PAGE));
    put_byte(0, 'x');
    for (int i = 0; i < 5; i++)
        say(reader.go);
    for (int i = 0; i < 5; i++)
        assert_int_equal(wait_for(children[i]), 0);
}

static void look_after_a_stop(void *argument)
{
    REQUIRE(raise(SIGSTOP) == 0);
    syscall(SYS_getppid); /* for a tracer to stop at */
    REQUIRE(((volatile char *)argument)[0] == 'x');
}

static void a_stopped_child_stays_stopped_and_sees_the_write(void **state)
{
    pid_t child = start_child(look_after_a_stop, (void *)map_next_file());
    int status;

    OK(waitpid(child, &status, WUNTRACED));
    put_byte(0, 'x');
    assert_int_equal(waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED), 0);
    OK(kill(child, SIGCONT));
    assert_int_equal(wait_for(child), 0);
}

static void look_after_a_traced_stop(void *argument)
{
    REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    look_after_a_stop(argument);
}

static void a_tracer_sees_the_write_in_its_stopped_tracee(void **state)
{
    for (int calls = 0; calls < 3; calls++) {
        volatile char *view = map_next_file();
        pid_t child = start_child(look_after_a_traced_stop, (void *)view);
        int status;

        OK(waitpid(child, &status, 0));
        if (calls) {
            OK(ptrace(calls == 1 ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, child, NULL, NULL));
            OK(waitpid(child, &status, 0));
        }
        assert_true(WIFSTOPPED(status));
        put_byte(0, 'x');
        assert_int_equal(waitpid(child, &status, WNOHANG), 0);
        assert_int_equal((char)ptrace(PTRACE_PEEKDATA, child, view, NULL), 'x');
        OK(ptrace(PTRACE_CONT, child, NULL, NULL));
        assert_int_equal(wait_for(child), 0);
    }
}

static void wait_on_first_word(void *argument)
{
    const struct reader *reader = argument;
    int word = *(volatile int *)reader->view;

    say(reader->ready);
    REQUIRE(syscall(SYS_futex, reader->view, FUTEX_WAIT, word, NULL) == 0 || errno == EAGAIN);
    REQUIRE(reader->view[0] == 'x');
}

static void a_futex_in_the_file_wakes_an_earlier_waiter(void **state)
{
    struct reader reader = new_reader();
    pid_t child = start_child(wait_on_first_word, &reader);

    hear(reader.ready);
    usleep(20000);
    volatile char *writable = map(O_RDWR, READ_WRITE, MAP_SHARED, 0, 1);
    writable[0] = 'x';
    OK(syscall(SYS_futex, writable, FUTEX_WAKE, 1));
    assert_int_equal(wait_for(child), 0);
}

static atomic_bool is_written;

/* Each round maps the file where the last had other memory, which a careless move would replace. */
static void *map_and_unmap(void *unused)
{
    for (bool is_last = false; !is_last;) {
        volatile char *view = map(O_RDONLY, PROT_READ, MAP_SHARED, 0, 1);

        is_last = is_written;
        REQUIRE(!is_last || view[0] == 'x');
        REQUIRE(mmap((void *)view, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == view);
        for (int i = 0; i < 1000; i++)
            view[0]++;
        munmap((void *)view, PAGE);
    }
    return NULL;
}

static void *fork_and_look(void *view)
{
    while (!is_written) {
        pid_t child = fork();
        int status;

        while (child == 0 && ((volatile char *)view)[0] != 'x')
            sched_yield();
        if (child == 0)
            _exit(0);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    return NULL;
}

static void threads_that_map_and_fork_meanwhile_see_the_write(void **state)
{
    for (int round = 0; round < 30; round++) {
        void *view = (void *)map_next_file();
        pthread_t threads[4];

        is_written = false;
        for (int i = 0; i < 4; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, i % 2 ? fork_and_look : map_and_unmap, view), 0);
        usleep(round * 50);
        put_byte(0, 'x');
        is_written = true;
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_shows_a_later_write),
        cmocka_unit_test(a_mapping_shows_a_store_through_a_later_one),
        cmocka_unit_test(a_mapping_shows_a_file_that_was_emptied_and_written_again),
        cmocka_unit_test(a_mapping_shows_a_write_after_a_new_mode_and_name),
        cmocka_unit_test(a_mapping_keeps_a_file_that_another_has_replaced),
        cmocka_unit_test(other_mappings_stay_as_they_are),
        cmocka_unit_test(each_piece_keeps_its_place_offset_protection_and_advice),
        cmocka_unit_test(blocked_children_see_the_write_and_stay_blocked),
        cmocka_unit_test(a_stopped_child_stays_stopped_and_sees_the_write),
        cmocka_unit_test(a_tracer_sees_the_write_in_its_stopped_tracee),
        cmocka_unit_test(a_futex_in_the_file_wakes_an_earlier_waiter),
        cmocka_unit_test(threads_that_map_and_fork_meanwhile_see_the_write),
    };

    if (count == 1 || strcmp(arguments[1], "--prepare") != 0)
        return cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < PREPARED_FILES; i++)
        make_next_file();
    return 0;
}
