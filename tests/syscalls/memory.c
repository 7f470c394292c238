/* mmap and the calls that act on mappings. */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define PAGE 4096L
#define READ_WRITE (PROT_READ | PROT_WRITE)

static char *map(size_t size, int protection, int flags, int fd, off_t offset)
{
    return (char *)OK(mmap(NULL, size, protection, flags, fd, offset));
}

static char *map_pages(int count)
{
    return map(count * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Three pages, of which the middle one is missing. */
static char *map_with_hole(void)
{
    char *pages = map_pages(3);
    OK(munmap(pages + PAGE, PAGE));
    return pages;
}

/* A file whose two pages begin with `letter` and the next one. */
static int open_pages(const char *name, char letter, int flags)
{
    int fd = OK(open(name, O_WRONLY | O_CREAT, 0600));

    OK(ftruncate(fd, 2 * PAGE));
    OK(pwrite(fd, &letter, 1, 0));
    OK(pwrite(fd, &(char){ letter + 1 }, 1, PAGE));
    close(fd);
    return OK(open(name, flags));
}

static char byte_at(int fd, off_t offset)
{
    char byte = 0;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    return byte;
}

static void write_a_byte(void *address)
{
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) == 0);
    *(volatile char *)address = 'w';
}

static void expect_fault(void *address, int signo)
{
    assert_int_equal(WTERMSIG(wait_for(start_child(write_a_byte, address))), signo);
}

static void a_private_mapping_keeps_its_writes_to_itself(void **state)
{
    int fd = open_pages("file", 'a', O_RDONLY);
    char *view = map(PAGE, READ_WRITE, MAP_PRIVATE, fd, PAGE);

    assert_int_equal(view[0], 'b');
    view[0] = 'x';
    assert_int_equal(byte_at(fd, PAGE), 'b');
    close(fd);
}

static void a_shared_mapping_and_its_file_are_the_same_bytes(void **state)
{
    int fd = open_pages("file", 'a', O_RDWR);
    char *view = map(3 * PAGE, READ_WRITE, MAP_SHARED, fd, 0);

    view[1] = 'x';
    assert_int_equal(byte_at(fd, 1), 'x');
    OK(pwrite(fd, "y", 1, 2));
    assert_int_equal(view[2], 'y');
    OK(msync(view, 2 * PAGE, MS_SYNC));
    expect_fault(view + 2 * PAGE, SIGBUS);
    OK(ftruncate(fd, 3 * PAGE));
    in_child(write_a_byte, view + 2 * PAGE);
    assert_int_equal(byte_at(fd, 2 * PAGE), 'w');
    close(fd);
}

static void a_reused_descriptor_number_maps_the_new_file(void **state)
{
    for (int round = 0; round < 4; round++) {
        int fd = open_pages(round % 2 ? "odd" : "even", (char)('a' + round % 2), O_RDONLY);
        assert_int_equal(map(PAGE, PROT_READ, MAP_PRIVATE, fd, 0)[0], 'a' + round % 2);
        close(fd);
        FAILS(EBADF, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
    }
}

static void standard_input_can_be_mapped(void **state)
{
    int fd = open_pages("file", 'a', O_RDONLY), saved = OK(dup(STDIN_FILENO));

    OK(dup2(fd, STDIN_FILENO));
    assert_int_equal(map(PAGE, PROT_READ, MAP_SHARED, STDIN_FILENO, 0)[0], 'a');
    OK(dup2(saved, STDIN_FILENO));
    close(saved);
    close(fd);
}

static void a_read_only_descriptor_never_gives_a_writable_shared_mapping(void **state)
{
    char in_memory[] = "/dev/shm/memory-test.XXXXXX";
    const char *names[] = { "file", in_memory };

    close(OK(mkstemp(in_memory)));
    for (int i = 0; i < 2; i++) {
        int writer = open_pages(names[i], 'a', O_RDWR), reader = OK(open(names[i], O_RDONLY));
        OK(unlink(names[i]));
        map(PAGE, READ_WRITE, MAP_SHARED, writer, 0);
        FAILS(EACCES, mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, reader, 0));
        FAILS(EACCES, mprotect(map(PAGE, PROT_READ, MAP_SHARED, reader, 0), PAGE, READ_WRITE));
        OK(mprotect(map(PAGE, PROT_READ, MAP_SHARED, writer, 0), PAGE, READ_WRITE));
        close(writer);
        close(reader);
    }
}

static void mmap_refuses_bad_requests(void **state)
{
    int fd = open_pages("file", 'a', O_RDONLY), writer = OK(open("file", O_WRONLY));
    int folder = OK(open(".", O_RDONLY)), place = OK(open("file", O_PATH));

    FAILS(EINVAL, mmap(NULL, 0, PROT_READ, MAP_PRIVATE, fd, 0));
    FAILS(EINVAL, mmap(NULL, PAGE, PROT_READ, 0, fd, 0));
    FAILS(EINVAL, syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 1));
    FAILS(EINVAL, mmap((void *)1, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0));
    FAILS(ENOMEM, mmap(NULL, 1L << 60, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    FAILS(EEXIST, mmap(map_pages(1), PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, 0));
    FAILS(EOPNOTSUPP, mmap(NULL, PAGE, PROT_READ, MAP_SHARED_VALIDATE | 0x200, fd, 0));
    FAILS(EACCES, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, writer, 0));
    FAILS(ENODEV, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, folder, 0));
    FAILS(EBADF, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, place, 0));
    close(fd);
    close(writer);
    close(folder);
    close(place);
}

static void only_shared_anonymous_memory_shows_a_childs_writes(void **state)
{
    int zero = OK(open("/dev/zero", O_RDWR));
    char *shared[] = { map(PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                       map(PAGE, READ_WRITE, MAP_SHARED, zero, 0) };
    char *own[] = { map(PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_EXECUTABLE, -1, 0),
                    map(PAGE, READ_WRITE, MAP_PRIVATE, zero, 0) };

    for (int i = 0; i < 2; i++) {
        in_child(write_a_byte, shared[i]);
        in_child(write_a_byte, own[i]);
        assert_int_equal(shared[i][0], 'w');
        assert_int_equal(own[i][0], 0);
    }
    close(zero);
}

static void protection_is_enforced(void **state)
{
    char *pages = map_with_hole();

    OK(mprotect(pages, PAGE, PROT_READ));
    expect_fault(pages, SIGSEGV);
    expect_fault(pages + PAGE, SIGSEGV);
    OK(syscall(SYS_pkey_mprotect, pages, PAGE, READ_WRITE, -1));
    in_child(write_a_byte, pages);
    FAILS(EINVAL, syscall(SYS_pkey_mprotect, pages, PAGE, PROT_READ, 5));
    FAILS(EINVAL, mprotect(pages, PAGE, 0x100));
    FAILS(ENOMEM, mprotect(pages, 3 * PAGE, PROT_READ));
}

static void mremap_keeps_the_content(void **state)
{
    char *pages = map_pages(1);

    pages[0] = 'a';
    FAILS(EINVAL, mremap(pages, PAGE, PAGE, 0x100));
    pages = (char *)OK(mremap(pages, PAGE, 100 * PAGE, MREMAP_MAYMOVE));
    assert_int_equal(pages[0], 'a');
    assert_int_equal(pages[99 * PAGE], 0);
}

static void the_heap_grows_and_shrinks(void **state)
{
    char *start = (char *)OK(sbrk(64 * PAGE));

    start[63 * PAGE] = 1;
    OK(brk(start));
    assert_ptr_equal(sbrk(0), start);
}

static void advice_drops_pages_only_when_it_says_so(void **state)
{
    char *pages = map_with_hole();

    pages[0] = 'a';
    OK(madvise(pages, PAGE, MADV_COLD));
    assert_int_equal(pages[0], 'a');
    OK(madvise(pages, PAGE, MADV_DONTNEED));
    assert_int_equal(pages[0], 0);
    FAILS(ENOMEM, madvise(pages, 3 * PAGE, MADV_COLD));
    FAILS(EINVAL, madvise(pages + 1, PAGE, MADV_COLD));
    FAILS(EINVAL, madvise(pages, PAGE, 9999));
}

static void mincore_tells_which_pages_were_touched(void **state)
{
    enum {
        COUNT = 5000
    };
    static unsigned char resident[COUNT];
    char *pages = map_pages(COUNT);

    madvise(pages, COUNT * PAGE, MADV_NOHUGEPAGE);
    pages[PAGE] = pages[(COUNT - 1) * PAGE] = 1;
    OK(mincore(pages, COUNT * PAGE - 1, resident));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(resident[i] & 1, i == 1 || i == COUNT - 1);
    FAILS(EINVAL, mincore(pages + 1, PAGE, resident));
    FAILS(EFAULT, mincore(pages, PAGE, (unsigned char *)8));
    FAILS(ENOMEM, mincore(map_with_hole(), 3 * PAGE, resident));
}

static void msync_checks_its_range_and_flags(void **state)
{
    char *pages = map_with_hole();

    OK(msync(pages, PAGE, MS_ASYNC));
    FAILS(ENOMEM, msync(pages, 3 * PAGE, MS_ASYNC));
    FAILS(EINVAL, msync(pages + 1, PAGE, MS_SYNC));
    FAILS(EINVAL, msync(pages, PAGE, MS_SYNC | MS_ASYNC));
    FAILS(EINVAL, msync(pages, PAGE, 0x100));
}

static void lock_beyond_the_limit(void *pages)
{
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ PAGE, PAGE }) == 0);
    REQUIRE(geteuid() != 0 || setuid(65534) == 0);
    REQUIRE(mlock(pages, 2 * PAGE) == -1 && errno == ENOMEM);
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0 }) == 0);
    REQUIRE(mlock(pages, PAGE) == -1 && errno == EPERM);
}

static void locking_checks_its_range_flags_and_limit(void **state)
{
    char *pages = map_with_hole();

    OK(mlock(pages + 1, 10));
    OK(mlock2(pages, PAGE, MLOCK_ONFAULT));
    OK(munlock(pages, PAGE));
    FAILS(ENOMEM, mlock(pages, 3 * PAGE));
    FAILS(ENOMEM, munlock(pages, 3 * PAGE));
    FAILS(EINVAL, mlock2(pages, PAGE, 0x100));
    FAILS(EINVAL, mlockall(MCL_ONFAULT));
    OK(mlockall(MCL_FUTURE));
    OK(munlockall());
    in_child(lock_beyond_the_limit, map_pages(2));
}

static void a_memory_policy_is_checked_and_remembered(void **state)
{
    unsigned long first = 1, none = 0, nodes[16];
    int mode = -1;

    if (syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) < 0 && !in_sandbox())
        skip();
    assert_int_equal(mode, MPOL_DEFAULT);
    FAILS(EINVAL, syscall(SYS_set_mempolicy, MPOL_BIND, &none, 64));
    FAILS(EINVAL, syscall(SYS_set_mempolicy, MPOL_DEFAULT, &first, 64));
    OK(syscall(SYS_set_mempolicy, MPOL_BIND, &first, 64));
    OK(syscall(SYS_get_mempolicy, &mode, nodes, 1024, NULL, 0));
    assert_int_equal(mode, MPOL_BIND);
    assert_int_equal(nodes[0], first);
    OK(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0));

    char *pages = map_with_hole();
    OK(syscall(SYS_mbind, pages, PAGE, MPOL_BIND, &first, 64, 0));
    FAILS(EFAULT, syscall(SYS_mbind, pages, 3 * PAGE, MPOL_BIND, &first, 64, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_private_mapping_keeps_its_writes_to_itself),
        TEST(a_shared_mapping_and_its_file_are_the_same_bytes),
        TEST(a_reused_descriptor_number_maps_the_new_file),
        TEST(standard_input_can_be_mapped),
        TEST(a_read_only_descriptor_never_gives_a_writable_shared_mapping),
        TEST(mmap_refuses_bad_requests),
        TEST(only_shared_anonymous_memory_shows_a_childs_writes),
        TEST(protection_is_enforced),
        TEST(mremap_keeps_the_content),
        TEST(the_heap_grows_and_shrinks),
        TEST(advice_drops_pages_only_when_it_says_so),
        TEST(mincore_tells_which_pages_were_touched),
        TEST(msync_checks_its_range_and_flags),
        TEST(locking_checks_its_range_flags_and_limit),
        TEST(a_memory_policy_is_checked_and_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
