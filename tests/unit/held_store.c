/* Reads journals of held changes: good ones, ones that a crash cut short, and ones that a subverted sentry wrote. */
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "store/store.h"

enum {
    ROOT = JOURNAL_ROOT_ID,
    FOLDER,
    FILE_A,
    FILE_B
};

struct fixture {
    char top[64];
    int directory;
    struct buffer journal;
    struct held_store store;
};

static void add(struct fixture *fixture, struct journal_record record)
{
    uint8_t storage[1024];
    struct wire_writer frame = wire_writer_on(storage, sizeof storage);

    journal_frame_begin(&frame);
    journal_write_record(&frame, &record);
    journal_frame_end(&frame);
    buffer_append(&fixture->journal, frame.data, frame.size);
}

static void add_link(struct fixture *fixture, uint64_t directory, const char *name, uint64_t id)
{
    add(fixture, (struct journal_record){ JOURNAL_LINK, .directory = directory, .text = name, .node.id = id });
}

static void add_node(struct fixture *fixture, uint64_t directory, const char *name, struct journal_node node)
{
    add(fixture, (struct journal_record){ JOURNAL_NODE, .node = node });
    add_link(fixture, directory, name, node.id);
}

static void add_base(struct fixture *fixture, const char *path, uint64_t inode)
{
    add(fixture, (struct journal_record){ JOURNAL_BASE, .text = path, .base = { .inode = inode, .mode = S_IFREG } });
}

static void write_file(const struct fixture *fixture, const char *name, const void *bytes, size_t size)
{
    int fd = openat(fixture->directory, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

static int reload(struct fixture *fixture)
{
    held_close(&fixture->store);
    return held_load(&fixture->store, fixture->top);
}

static int load(struct fixture *fixture)
{
    write_file(fixture, JOURNAL_NAME, fixture->journal.data, fixture->journal.size);
    return reload(fixture);
}

static void assert_changes(const struct fixture *fixture, const char *expected)
{
    AUTO_BUFFER struct buffer listed = { 0 };

    for (size_t i = 0; i < fixture->store.count; i++)
        buffer_format(&listed, "%c%s ", "=+~-"[fixture->store.changes[i].kind], fixture -> store.changes[i].path);
    assert_string_equal(buffer_text(&listed), expected);
}

/* src/a is modified, src.c is added, and src/gone is deleted. */
static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    const struct journal_header header = journal_new_header();

    strcpy(fixture->top, "/tmp/agentsentry-held.XXXXXX");
    assert_non_null(mkdtemp(fixture->top));
    fixture->directory = open(fixture->top, O_RDONLY | O_DIRECTORY);
    fixture->store.directory = fixture->store.data = -1;
    assert_int_equal(mkdirat(fixture->directory, JOURNAL_DATA_NAME, 0700), 0);
    write_file(fixture, "data/3", "edited", 6);
    write_file(fixture, "data/4", "", 0);

    buffer_append(&fixture->journal, &header, sizeof header);
    add_node(fixture, ROOT, "src", (struct journal_node){ FOLDER, .mode = S_IFDIR, .flags = JOURNAL_NODE_IMPLIED });
    add_node(fixture, FOLDER, "a", (struct journal_node){ FILE_A, .mode = S_IFREG, .flags = JOURNAL_NODE_WRITING });
    add_base(fixture, "src/a", 7);
    add_node(fixture, ROOT, "src.c", (struct journal_node){ FILE_B, .mode = S_IFREG });
    add_base(fixture, "src/gone", 8);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    held_close(&fixture->store);
    buffer_free(&fixture->journal);
    close(fixture->directory);
    return nftw(fixture->top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void a_directory_is_followed_at_once_by_what_it_holds(void **state)
{
    assert_int_equal(load(*state), 0);
    assert_changes(*state, "=src ~src/a -src/gone +src.c ");
}

static void a_file_that_was_being_written_takes_its_size_from_its_content(void **state)
{
    struct fixture *fixture = *state;

    assert_int_equal(load(fixture), 0);
    assert_int_equal(held_find(&fixture->store, "src/a")->node.size, 6);
}

static void the_first_version_of_a_path_stands(void **state)
{
    struct fixture *fixture = *state;

    add_base(fixture, "src/a", 9);
    assert_int_equal(load(fixture), 0);
    assert_int_equal(held_find(&fixture->store, "src/a")->base.inode, 7);
}

static void a_journal_cut_at_any_byte_keeps_its_whole_frames(void **state)
{
    struct fixture *fixture = *state;
    size_t earlier_count = 0;

    for (size_t size = sizeof(struct journal_header); size <= fixture->journal.size; size++) {
        write_file(fixture, JOURNAL_NAME, fixture->journal.data, size);
        assert_int_equal(reload(fixture), 0);
        assert_in_range(fixture->store.count, earlier_count, earlier_count + 1);
        earlier_count = fixture->store.count;
    }
    assert_int_equal(earlier_count, 4);
}

static void a_frame_that_fails_its_checksum_ends_the_journal(void **state)
{
    struct fixture *fixture = *state;

    fixture->journal.data[fixture->journal.size - 1] ^= 1;
    assert_int_equal(load(fixture), 0);
    assert_changes(fixture, "=src ~src/a +src.c ");
}

static void a_newer_format_is_refused_as_such(void **state)
{
    struct fixture *fixture = *state;

    fixture->journal.data[offsetof(struct journal_header, version)]++;
    assert_int_equal(load(fixture), -EPROTONOSUPPORT);
}

static void no_path_can_lead_out_of_the_mount(void **state)
{
    static const char *const paths[] = { "", "..", "../x", "/x", "a//b", "a/./b", "a/", "a/.." };
    struct fixture *fixture = *state;
    size_t good_size = fixture->journal.size;

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        add_base(fixture, paths[i], 1);
        assert_int_equal(load(fixture), -EBADMSG);
        buffer_truncate(&fixture->journal, good_size);
        add_link(fixture, ROOT, paths[i], FILE_A);
        assert_int_equal(load(fixture), -EBADMSG);
        buffer_truncate(&fixture->journal, good_size);
    }
}

static void a_tree_with_a_cycle_or_a_dangling_name_is_refused(void **state)
{
    static const uint64_t links[][2] = { { FOLDER, FOLDER }, { FOLDER, ROOT }, { FILE_A, FILE_B }, { ROOT, 99 } };
    struct fixture *fixture = *state;
    size_t good_size = fixture->journal.size;

    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        add_link(fixture, links[i][0], "bad", links[i][1]);
        assert_int_equal(load(fixture), -EBADMSG);
        buffer_truncate(&fixture->journal, good_size);
    }
}

static void saving_drops_forgotten_changes_and_their_content(void **state)
{
    struct fixture *fixture = *state;

    assert_int_equal(load(fixture), 0);
    held_find(&fixture->store, "src/a")->forget = true;
    assert_int_equal(held_save(&fixture->store), 0);
    assert_int_equal(reload(fixture), 0);
    assert_changes(fixture, "=src -src/gone +src.c ");
    assert_int_equal(faccessat(fixture->directory, "data/3", F_OK, 0), -1);

    held_find(&fixture->store, "src/gone")->forget = true;
    assert_int_equal(held_save(&fixture->store), 0);
    assert_int_equal(reload(fixture), 0);
    assert_changes(fixture, "+src.c ");
    assert_int_equal(faccessat(fixture->directory, "data/4", F_OK, 0), 0);
}

static void a_forgotten_directory_stays_while_it_holds_a_change(void **state)
{
    struct fixture *fixture = *state;

    add(fixture, (struct journal_record){ JOURNAL_NODE, .node = { FOLDER, .mode = S_IFDIR } });
    assert_int_equal(load(fixture), 0);
    assert_changes(fixture, "+src ~src/a -src/gone +src.c ");
    held_find(&fixture->store, "src")->forget = true;
    assert_int_equal(held_save(&fixture->store), 0);
    assert_int_equal(reload(fixture), 0);
    assert_changes(fixture, "=src ~src/a -src/gone +src.c ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_directory_is_followed_at_once_by_what_it_holds),
        TEST(a_file_that_was_being_written_takes_its_size_from_its_content),
        TEST(the_first_version_of_a_path_stands),
        TEST(a_journal_cut_at_any_byte_keeps_its_whole_frames),
        TEST(a_frame_that_fails_its_checksum_ends_the_journal),
        TEST(a_newer_format_is_refused_as_such),
        TEST(no_path_can_lead_out_of_the_mount),
        TEST(a_tree_with_a_cycle_or_a_dangling_name_is_refused),
        TEST(saving_drops_forgotten_changes_and_their_content),
        TEST(a_forgotten_directory_stays_while_it_holds_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
