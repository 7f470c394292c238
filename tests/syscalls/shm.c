/* System V shared memory. */
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define PAGE 4096L
#define SIZE (PAGE + 1)

struct segment {
    key_t key;
    int id;
};

static int make_segment(void **state)
{
    static struct segment segment;

    segment.key = 0x5e000000 | getpid();
    while ((segment.id = shmget(segment.key, SIZE, IPC_CREAT | IPC_EXCL | 0640)) < 0 && errno == EEXIST)
        segment.key++;
    *state = &segment;
    return segment.id < 0;
}

static int remove_segment(void **state)
{
    shmctl(((struct segment *)*state)->id, IPC_RMID, NULL);
    return 0;
}

#define SEGMENT_TEST(function) cmocka_unit_test_setup_teardown(function, make_segment, remove_segment)

static struct shmid_ds status_of(int id)
{
    struct shmid_ds status;
    OK(shmctl(id, IPC_STAT, &status));
    return status;
}

static void a_key_finds_its_segment(void **state)
{
    const struct segment *segment = *state;
    struct shmid_ds status = status_of(segment->id);

    assert_int_equal(shmget(segment->key, 0, 0), segment->id);
    assert_int_equal(status.shm_segsz, SIZE);
    assert_int_equal(status.shm_cpid, getpid());
    assert_int_equal(status.shm_perm.mode, 0640);
    assert_int_equal(status.shm_perm.uid, geteuid());
    FAILS(EEXIST, shmget(segment->key, 1, IPC_CREAT | IPC_EXCL));
    FAILS(EINVAL, shmget(segment->key, SIZE + 1, 0));
    FAILS(EINVAL, shmget(IPC_PRIVATE, 0, 0600));
    FAILS(EINVAL, shmctl(segment->id, 999, &status));
    FAILS(EFAULT, shmctl(segment->id, IPC_STAT, (void *)8));
}

static void report_attachments(void *memory)
{
    struct shmid_ds status;
    int *words = memory;

    REQUIRE(shmctl(words[0], IPC_STAT, &status) == 0);
    words[1] = (int)status.shm_nattch;
}

static void attachments_are_counted_across_fork_and_exit(void **state)
{
    const struct segment *segment = *state;
    int *words = (int *)OK(shmat(segment->id, NULL, 0));

    words[0] = segment->id;
    in_child(report_attachments, words);
    assert_int_equal(words[1], 2);
    assert_int_equal(status_of(segment->id).shm_nattch, 1);
    FAILS(EINVAL, shmdt(words + 1));
    OK(shmdt(words));
    assert_int_equal(status_of(segment->id).shm_nattch, 0);
    FAILS(ENOMEM, msync(words, PAGE, MS_ASYNC));
    FAILS(EINVAL, shmdt(words));
}

static void a_removed_segment_lasts_until_its_last_detach(void **state)
{
    const struct segment *segment = *state;
    char *memory = (char *)OK(shmat(segment->id, NULL, 0));

    OK(shmctl(segment->id, IPC_RMID, NULL));
    FAILS(ENOENT, shmget(segment->key, 0, 0));
    assert_true(status_of(segment->id).shm_perm.mode & SHM_DEST);
    memory[2 * PAGE - 1] = 1;
    OK(shmdt(memory));
    FAILS(EINVAL, shmat(segment->id, NULL, 0));
}

static void an_attachment_goes_where_and_how_it_is_told(void **state)
{
    const struct segment *segment = *state;
    char *place = (char *)OK(mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    FAILS(EINVAL, shmat(segment->id, place, 0));
    FAILS(EINVAL, shmat(segment->id, place + 1, SHM_REMAP));
    assert_ptr_equal(shmat(segment->id, place + 1, SHM_REMAP | SHM_RND | SHM_RDONLY), place);
    FAILS(EACCES, mprotect(place, PAGE, PROT_READ | PROT_WRITE));
    OK(shmdt(place));
}

static void attach_without_permission(void *argument)
{
    const struct segment *segment = argument;

    if (geteuid() == 0) {
        REQUIRE(setuid(65534) == 0);
        REQUIRE(shmctl(segment->id, IPC_RMID, NULL) == -1 && errno == EPERM);
    }
    REQUIRE(shmat(segment->id, NULL, 0) == (void *)-1 && errno == EACCES);
    REQUIRE(shmget(segment->key, 0, 0600) == -1 && errno == EACCES);
    REQUIRE(shmat(segment->id, NULL, SHM_RDONLY) != (void *)-1);
}

static void permissions_decide_who_may_attach(void **state)
{
    struct segment *segment = *state;
    struct shmid_ds status = status_of(segment->id);

    status.shm_perm.mode = 0444;
    OK(shmctl(segment->id, IPC_SET, &status));
    in_child(attach_without_permission, segment);
}

static void every_segment_can_be_found_by_its_index(void **state)
{
    const struct segment *segment = *state;
    struct shm_info use;
    struct shmid_ds status;
    int highest = OK(shmctl(0, SHM_INFO, (struct shmid_ds *)&use)), matches = 0;

    for (int index = 0; index <= highest; index++)
        matches += shmctl(index, SHM_STAT, &status) == segment->id;
    assert_int_equal(matches, 1);
    assert_true(use.used_ids >= 1 && use.shm_tot >= 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEGMENT_TEST(a_key_finds_its_segment),
        SEGMENT_TEST(attachments_are_counted_across_fork_and_exit),
        SEGMENT_TEST(a_removed_segment_lasts_until_its_last_detach),
        SEGMENT_TEST(an_attachment_goes_where_and_how_it_is_told),
        SEGMENT_TEST(permissions_decide_who_may_attach),
        SEGMENT_TEST(every_segment_can_be_found_by_its_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
