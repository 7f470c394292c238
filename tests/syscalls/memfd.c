/* memfd_create, and through it the content of every file that lives in memory: growth, holes and seals. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define PAGE 4096L
#define READ_WRITE (PROT_READ | PROT_WRITE)

static int sealable_page(void)
{
    int fd = OK(memfd_create("test", MFD_ALLOW_SEALING));
    OK(ftruncate(fd, PAGE));
    return fd;
}

static struct stat status_of(int fd)
{
    struct stat status;
    OK(fstat(fd, &status));
    return status;
}

static void a_memfd_has_its_name_and_no_link(void **state)
{
    int fd = OK(memfd_create("some name", MFD_CLOEXEC));
    char link[32], target[64] = "", too_long[251] = "", byte;

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    OK(readlink(link, target, sizeof(target) - 1));
    assert_string_equal(target, "/memfd:some name (deleted)");
    assert_int_equal(status_of(fd).st_nlink, 0);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);

    OK(write(fd, "x", 1));
    int again = OK(open(link, O_RDONLY));
    assert_int_equal(read(again, &byte, 1), 1);
    FAILS(EPERM, fcntl(again, F_ADD_SEALS, F_SEAL_GROW));

    memset(too_long, 'x', sizeof(too_long) - 1);
    FAILS(EINVAL, memfd_create(too_long, 0));
    FAILS(EINVAL, memfd_create("x", 0x100));
    FAILS(EFAULT, memfd_create((char *)8, 0));
    close(again);
    close(fd);
}

/* Sizes vary so that files are small, large, sparse and mapped, and change from one to another. */
static void random_changes_match_a_plain_array(void **state)
{
    enum {
        MOST = 1 << 19
    };
    static char model[2 * MOST], seen[2 * MOST];
    unsigned seed = 1;

    for (int reach = 64; reach <= MOST; reach *= 2) {
        int fd = OK(memfd_create("test", 0));
        long size = 0;

        memset(model, 0, sizeof(model));
        for (int step = 0; step < 24; step++) {
            long offset = rand_r(&seed) % reach, length = rand_r(&seed) % reach + 1;
            if (step % 4 == 3) {
                OK(ftruncate(fd, size = offset));
                memset(model + size, 0, sizeof(model) - size);
            } else {
                memset(model + offset, 'a' + step, length);
                assert_int_equal(pwrite(fd, model + offset, length, offset), length);
                size = offset + length > size ? offset + length : size;
            }
            if (step == 18) {
                char *view = (char *)OK(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0));
                assert_true(memcmp(view, model, size) == 0);
                OK(munmap(view, size));
            }
            assert_int_equal(pread(fd, seen, sizeof(seen), 0), size);
            assert_true(memcmp(seen, model, size) == 0);
        }
        close(fd);
    }
}

static void holes_take_no_room_and_can_be_found(void **state)
{
    int fd = OK(memfd_create("test", 0));
    char byte = 1;

    OK(write(fd, "x", 1));
    OK(ftruncate(fd, 1L << 40));
    assert_int_equal(status_of(fd).st_blocks, PAGE / 512);
    assert_int_equal(lseek(fd, 0, SEEK_HOLE), PAGE);
    FAILS(ENXIO, lseek(fd, PAGE, SEEK_DATA));

    OK(pwrite(fd, "y", 1, 4 * PAGE));
    assert_int_equal(lseek(fd, PAGE, SEEK_DATA), 4 * PAGE);
    OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE));
    OK(pread(fd, &byte, 1, 0));
    assert_int_equal(byte, 0);
    assert_int_equal(status_of(fd).st_blocks, PAGE / 512);
    FAILS(EOPNOTSUPP, fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, 0, PAGE));
    close(fd);
}

static void a_memfd_takes_seals_only_if_made_to(void **state)
{
    int plain = OK(memfd_create("test", 0)), fd = sealable_page();

    assert_true(fcntl(plain, F_GET_SEALS) & F_SEAL_SEAL);
    FAILS(EPERM, fcntl(plain, F_ADD_SEALS, F_SEAL_GROW));
    FAILS(EINVAL, fcntl(fd, F_ADD_SEALS, 0x1000));
    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL));
    FAILS(EPERM, fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
    close(plain);
    close(fd);
}

static void size_seals_fix_the_size(void **state)
{
    int fd = sealable_page();

    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
    FAILS(EPERM, ftruncate(fd, 1));
    OK(fallocate(fd, 0, 0, 2 * PAGE));
    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
    FAILS(EPERM, ftruncate(fd, 3 * PAGE));
    FAILS(EPERM, pwrite(fd, "x", 1, 2 * PAGE));
    FAILS(EPERM, fallocate(fd, 0, 0, 3 * PAGE));
    assert_int_equal(pwrite(fd, "x", 1, 0), 1);
    assert_int_equal(status_of(fd).st_size, 2 * PAGE);
    close(fd);
}

static void a_write_seal_waits_for_writable_mappings_and_then_forbids_them(void **state)
{
    int fd = sealable_page();
    char *view = (char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));

    FAILS(EBUSY, fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
    OK(munmap(view, PAGE));
    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
    FAILS(EPERM, write(fd, "x", 1));
    FAILS(EPERM, mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));
    OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, 0));
    close(fd);
}

static void a_future_write_seal_spares_existing_mappings(void **state)
{
    int fd = sealable_page();
    char *view = (char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0)), byte = 0;

    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
    FAILS(EPERM, write(fd, "x", 1));
    view[0] = 'y';
    OK(read(fd, &byte, 1));
    assert_int_equal(byte, 'y');
    FAILS(EACCES, mprotect((void *)OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0)), PAGE, READ_WRITE));
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_memfd_has_its_name_and_no_link),
        cmocka_unit_test(random_changes_match_a_plain_array),
        cmocka_unit_test(holes_take_no_room_and_can_be_found),
        cmocka_unit_test(a_memfd_takes_seals_only_if_made_to),
        cmocka_unit_test(size_seals_fix_the_size),
        cmocka_unit_test(a_write_seal_waits_for_writable_mappings_and_then_forbids_them),
        cmocka_unit_test(a_future_write_seal_spares_existing_mappings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
