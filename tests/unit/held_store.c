/* The parts of a store: tables, views, drafts, the journal, and merging. Damage is tried at every offset. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/host_tree.h"
#include "review/merge.h"
#include "store/run.h"
#include "store/tree.h"
#include "support/files.h"

#define LAYER held_layer_id(1, 1)

enum {
    TOP = JOURNAL_ROOT_ID + 1,
    FOLDER,
    FILE_A,
    FILE_B
};

struct fixture {
    char top[64];
    struct buffer journal, text;
    struct held_store store;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    strcpy(fixture->top, "/tmp/agentsentry-held.XXXXXX");
    assert_non_null(mkdtemp(fixture->top));
    assert_int_equal(held_store_open(&fixture->store, fixture->top, true), 0);
    return held_store_lock(&fixture->store, LOCK_EX);
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    held_store_close(&fixture->store);
    buffer_free(&fixture->journal);
    buffer_free(&fixture->text);
    return remove_tree(AT_FDCWD, fixture->top);
}

static int file_of(const void *bytes, size_t size)
{
    int fd = host_memfd("test");

    assert_int_equal(host_write_all(fd, bytes, size), 0);
    return fd;
}

static void write_file(const struct fixture *fixture, const char *name, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = openat(fixture->store.folder, name, O_WRONLY | O_CREAT, 0600);

    assert_int_equal(host_write_all(fd, bytes, size), 0);
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
}

static void read_file(const struct fixture *fixture, const char *name, struct buffer *content)
{
    AUTO_CLOSE int fd = openat(fixture->store.folder, name, O_RDONLY);

    assert_int_equal(read_open_file(fd, MIB, content), 0);
}

/* Entries are written as a mark for the kind, the key, and a slash for a folder. */

static const char marks[] = "0=+~-";

static void put_entries(struct held_draft *draft, const char *listed)
{
    AUTO_FREE char *copy = mem_strdup(listed);

    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        char *last = word + strlen(word) - 1;
        mode_t mode = *last == '/' ? S_IFDIR | 0755 : S_IFREG | 0644;

        *last = *last == '/' ? '\0' : *last;
        struct held_entry entry = held_nothing(word + 1);
        entry.kind = (enum held_kind)(strchr(marks, *word) - marks);
        entry.node = (struct held_node){ .id = 2, .mode = mode };
        entry.base.mode = mode;
        assert_non_null(draft_put(draft, &entry));
    }
}

static void describe(struct buffer *text, const struct held_entry *entry)
{
    buffer_format(text, "%s%c%s%s", text->size ? " " : "", marks[entry->kind], entry->key,
                  held_is_folder(entry) ? "/" : "");
}

static const char *list(struct fixture *fixture, const char *folder, enum held_reach reach)
{
    struct held_cursor cursor;
    struct held_entry entry;

    buffer_truncate(&fixture->text, 0);
    for (held_cursor_begin(&cursor, &fixture->store.view, folder, reach); held_cursor_next(&cursor, &entry);)
        describe(&fixture->text, &entry);
    return buffer_text(&fixture->text);
}

static const char *list_all(struct fixture *fixture)
{
    return list(fixture, "", HELD_DESCENDANTS);
}

static void seal(struct fixture *fixture, const char *listed)
{
    CLEANUP(held_run_end) struct held_run run = HELD_RUN_CLOSED;
    AUTO_DRAFT struct held_draft draft = { &fixture->store.view };

    put_entries(&draft, listed);
    assert_int_equal(held_run_begin(&run, &fixture->store, (struct held_about){ 0 }, NULL), 0);
    assert_int_equal(draft_complete(&draft), 0);
    assert_int_equal(held_run_seal(&run, &draft, (struct held_event){ 0 }, &(struct buffer){ 0 }, false), 0);
}

/* Views and drafts. */

static void a_folder_is_followed_at_once_by_what_it_holds(void **state)
{
    seal(*state, "+w/src.c ~w/src/a -w/src/gone +w/src/b/ +w/src/b/c");
    assert_string_equal(list_all(*state), "=w/ =w/src/ ~w/src/a +w/src/b/ +w/src/b/c -w/src/gone +w/src.c");
    assert_string_equal(list(*state, "w/src", HELD_CHILDREN), "~w/src/a +w/src/b/ -w/src/gone");
    assert_string_equal(list(*state, "w/sr", HELD_DESCENDANTS), "");
}

static void the_newest_entry_counts_and_a_folder_goes_with_its_last_change(void **state)
{
    seal(*state, "~w/a/one ~w/a/two +w/b");
    seal(*state, "-w/a/one 0w/a/two");
    assert_string_equal(list_all(*state), "=w/ =w/a/ -w/a/one +w/b");
    seal(*state, "0w/a/one");
    assert_string_equal(list_all(*state), "=w/ +w/b");
    seal(*state, "0w/b");
    assert_string_equal(list_all(*state), "");
}

static void a_folder_stays_while_anything_is_in_it(void **state)
{
    seal(*state, "+w/a/ +w/a/file");
    seal(*state, "0w/a");
    assert_string_equal(list_all(*state), "=w/ +w/a/ +w/a/file");
}

static void a_file_in_place_of_a_folder_takes_what_that_held(void **state)
{
    seal(*state, "+w/a/added ~w/a/edited");
    seal(*state, "~w/a");
    assert_string_equal(list_all(*state), "=w/ ~w/a -w/a/edited");
}

static void subfolders_are_counted_across_layers(void **state)
{
    struct fixture *fixture = *state;

    seal(fixture, "+w/a/ +w/b/ +w/file");
    seal(fixture, "-w/c/ 0w/a +w/d/ +w/e/");
    assert_int_equal(held_view_find(&fixture->store.view, "w").subfolders, 2);
}

static void many_layers_make_few_tables_that_say_the_same(void **state)
{
    struct fixture *fixture = *state;
    char kinds[64] = { 0 }, word[16];

    srandom(1);
    for (int step = 0; step < 200; step++) {
        size_t changed = (size_t)random() % sizeof kinds;

        kinds[changed] = "0+~-"[random() % 4];
        snprintf(word, sizeof word, "%cw/%zu", kinds[changed], changed);
        seal(fixture, word);
        assert_in_range(fixture->store.view.count, 1, 6);
        for (size_t index = 0; index < sizeof kinds; index++) {
            snprintf(word, sizeof word, "w/%zu", index);
            assert_int_equal(marks[held_view_find(&fixture->store.view, word).kind], kinds[index] ?: '0');
        }
    }
}

/* Damage. Attempt N of twice a file's size flips the byte at N / 2 or, if N is odd, cuts the file there. */

static size_t spoil(struct buffer *copy, const struct buffer *whole, size_t attempt)
{
    buffer_truncate(copy, 0);
    buffer_append(copy, whole->data, whole->size);
    copy->data[attempt / 2] = (char)(copy->data[attempt / 2] ^ (1 << attempt / 2 % 8));
    return attempt % 2 ? attempt / 2 : whole->size;
}

static size_t count_words(const char *text)
{
    size_t count = *text != '\0';

    while ((text = strchr(text, ' ')) && text++)
        count++;
    return count;
}

static void damage_to_a_table_costs_only_the_rows_that_it_hit(void **state)
{
    static const char *const keys[] = { "w", "w/a", "w/b", "w/c", "w/d" };
    AUTO_BUFFER struct buffer whole = { 0 }, copy = { 0 };
    size_t before_cut = 0;

    seal(*state, "+w/a ~w/b +w/c -w/d");
    read_file(*state, "layers/1.1/table", &whole);
    for (size_t attempt = 0; attempt < 2 * whole.size; attempt++) {
        AUTO_TABLE struct table table = TABLE_CLOSED, fresh = TABLE_CLOSED;
        size_t size = spoil(&copy, &whole, attempt), found = 0, anchored = 0, listed = 0;
        struct table_row row;

        assert_int_equal(table_open(&table, file_of(copy.data, size)), 0);
        assert_int_equal(table_open(&fresh, file_of(copy.data, size)), 0);
        for (size_t index = 0; index < ARRAY_SIZE(keys); index++) {
            bool is_found = table_find(&table, keys[index], &row);
            found += is_found;
            anchored |= (size_t)(is_found && index % 2 == 0) << index;
        }
        for (uint32_t position = 0; table_read_anchored(&fresh, &position, &row); position++)
            listed |= (size_t)1 << (row.key[1] ? row.key[2] - 'a' + 1 : 0);
        assert_int_equal(listed & anchored, anchored);
        assert_true(found == ARRAY_SIZE(keys) || table.has_lost_rows);
        assert_true(found >= (attempt % 2 ? before_cut : ARRAY_SIZE(keys) - 1));
        before_cut = attempt % 2 ? found : before_cut;
    }
    assert_int_equal(before_cut, ARRAY_SIZE(keys));
}

static void spoil_store(struct fixture *fixture, const char *name, bool loses_copies, bool may_lose)
{
    AUTO_BUFFER struct buffer whole = { 0 }, copy = { 0 }, history = { 0 };
    AUTO_FREE char *expected = mem_strdup(list_all(fixture));
    size_t count = fixture->store.count;

    read_file(fixture, name, &whole);
    read_file(fixture, "history", &history);
    for (size_t attempt = 0; attempt < 2 * whole.size; attempt++) {
        size_t size = spoil(&copy, &whole, attempt);

        write_file(fixture, "history", history.data, loses_copies ? 0 : history.size);
        write_file(fixture, name, copy.data, size);
        assert_int_equal(held_store_lock(&fixture->store, LOCK_EX), 0);
        assert_int_equal(held_store_verify(&fixture->store), 0);
        if (may_lose && fixture->store.first_damaged) {
            assert_true(attempt % 2 || count_words(list_all(fixture)) + 1 >= count_words(expected));
            continue;
        }
        assert_string_equal(list_all(fixture), expected);
        assert_int_equal(fixture->store.count, count);
        assert_int_equal(fixture->store.first_damaged, 0);
    }
    write_file(fixture, name, whole.data, whole.size);
    write_file(fixture, "history", history.data, history.size);
    assert_int_equal(held_store_lock(&fixture->store, LOCK_EX), 0);
}

/* The second layer has an index, and the third is too small to be merged with that. */
static void seal_three(struct fixture *fixture)
{
    seal(fixture, "+w/a ~w/b +w/c");
    seal(fixture, "-w/d +w/e +w/f +w/g");
    seal(fixture, "+w/h");
    assert_int_equal(fixture->store.view.count, 2);
}

static void damage_to_what_is_stored_twice_costs_nothing(void **state)
{
    static const char *const names[] = { "history", "layers/1.1/event", "layers/1.1/table", "layers/2.1/index",
                                         "layers/3.1/event" };

    seal_three(*state);
    for (size_t index = 0; index < ARRAY_SIZE(names); index++)
        spoil_store(*state, names[index], false, false);
}

static void damage_to_the_only_copy_is_known(void **state)
{
    seal_three(*state);
    spoil_store(*state, "layers/3.1/table", false, true);
    spoil_store(*state, "layers/1.1/event", true, true);
    spoil_store(*state, "layers/3.1/event", true, true);
}

static void damaged_content_is_found(void **state)
{
    AUTO_BUFFER struct buffer whole = { 0 }, copy = { 0 };

    buffer_append_text(&whole, "text");
    memset(buffer_extend(&whole, 2 * PAGE_BYTES), 0, 2 * PAGE_BYTES);
    const struct held_blob blob = { .size = whole.size, .hash = blob_hash(whole.data, whole.size) };
    for (size_t attempt = 0; attempt < 2 * whole.size; attempt++) {
        size_t size = spoil(&copy, &whole, attempt);
        AUTO_CLOSE int fd = file_of(copy.data, size);
        assert_int_equal(blob_check(fd, &blob, true), -EBADMSG);
    }
    AUTO_CLOSE int sparse = file_of("text", 4);
    assert_int_equal(ftruncate(sparse, (off_t)whole.size), 0);
    assert_int_equal(blob_check(sparse, &blob, true), 0);
}

/* Journals. */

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

static void add_node(struct fixture *fixture, uint64_t directory, const char *name, struct held_node node)
{
    add(fixture, (struct journal_record){ JOURNAL_NODE, .node = node });
    add_link(fixture, directory, name, node.id);
}

static void add_base(struct fixture *fixture, const char *key, uint64_t inode)
{
    add(fixture, (struct journal_record){ JOURNAL_BASE, .text = key, .base = { .inode = inode, .mode = S_IFREG } });
}

#define JOURNALLED "=w/ =w/src/ ~w/src/a@7 -w/src/gone@8 +w/src.c"

static void begin_journal(struct fixture *fixture)
{
    const struct journal_header header = journal_new_header();

    buffer_truncate(&fixture->journal, 0);
    buffer_append(&fixture->journal, &header, sizeof header);
    add_node(fixture, JOURNAL_ROOT_ID, "w", (struct held_node){ TOP, .mode = S_IFDIR, .flags = JOURNAL_NODE_IMPLIED });
    add_node(fixture, TOP, "src", (struct held_node){ FOLDER, .mode = S_IFDIR, .flags = JOURNAL_NODE_IMPLIED });
    add_node(fixture, FOLDER, "a", (struct held_node){ FILE_A, .mode = S_IFREG });
    add_base(fixture, "w/src/a", 7);
    add_node(fixture, TOP, "src.c", (struct held_node){ FILE_B, .mode = S_IFREG });
    add_base(fixture, "w/src/gone", 8);
}

/* Describes the entries in the fixture's text, each with its base's inode and its source. Returns the faults. */
static long flatten(struct fixture *fixture, const void *bytes, size_t size)
{
    CLEANUP(journal_tree_free) struct journal_tree tree = { 0 };
    AUTO_DRAFT struct held_draft draft = { &fixture->store.view };
    AUTO_CLOSE int fd = file_of(bytes, size);
    long faults = journal_tree_load(&tree, fd);

    assert_true(faults >= 0);
    faults += journal_tree_flatten(&tree, LAYER, 0, &draft);
    assert_int_equal(draft_sort(&draft), 0);
    buffer_truncate(&fixture->text, 0);
    for (size_t index = 0; index < draft.count; index++) {
        const struct held_entry *entry = &draft.items[index]->entry;

        describe(&fixture->text, entry);
        if (held_has_base(entry))
            buffer_format(&fixture->text, "@%d", (int)entry->base.inode);
        if (entry->source)
            buffer_format(&fixture->text, "<%s", entry->source);
        if (entry->xattrs_size)
            buffer_append_char(&fixture->text, '*');
    }
    return faults;
}

static void assert_journal(struct fixture *fixture, long faults, const char *expected)
{
    assert_int_equal(flatten(fixture, fixture->journal.data, fixture->journal.size), faults);
    assert_string_equal(buffer_text(&fixture->text), expected);
}

static void the_first_version_of_a_path_stands(void **state)
{
    begin_journal(*state);
    add_base(*state, "w/src/a", 9);
    assert_journal(*state, 0, JOURNALLED);
}

static void a_journal_that_is_cut_keeps_its_whole_frames(void **state)
{
    struct fixture *fixture = *state;
    size_t earlier = 0;

    begin_journal(fixture);
    for (size_t size = 0; size <= fixture->journal.size; size++) {
        flatten(fixture, fixture->journal.data, size);
        assert_in_range(count_words(buffer_text(&fixture->text)), earlier, earlier + 1);
        earlier = count_words(buffer_text(&fixture->text));
    }
    assert_int_equal(earlier, count_words(JOURNALLED));
}

static void a_damaged_frame_is_counted_and_the_later_ones_are_read(void **state)
{
    struct fixture *fixture = *state;
    AUTO_BUFFER struct buffer copy = { 0 };

    begin_journal(fixture);
    size_t end = fixture->journal.size;
    add_base(fixture, "w/z", 9);
    for (size_t offset = 0; offset < end; offset++) {
        size_t size = spoil(&copy, &fixture->journal, 2 * offset);

        if (flatten(fixture, copy.data, size) == 0)
            assert_string_equal(buffer_text(&fixture->text), JOURNALLED " -w/z@9");
        assert_non_null(strstr(buffer_text(&fixture->text), "-w/z@9"));
    }
}

static void no_path_can_lead_out_of_its_area(void **state)
{
    static const char *const paths[] = { "", "..", "w/../x", "/x", "w//b", "w/./b", "w/a/", "w/a/..", "work/a" };

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        begin_journal(*state);
        add_base(*state, paths[i], 1);
        add_link(*state, TOP, paths[i], FILE_A);
        add(*state, (struct journal_record){ JOURNAL_ORIGIN, .node.id = FILE_B, .text = *paths[i] ? paths[i] : "." });
        assert_journal(*state, 3, JOURNALLED);
    }
}

static void a_file_borrows_only_within_its_area(void **state)
{
    begin_journal(*state);
    add(*state,
        (struct journal_record){ JOURNAL_NODE, .node = { FILE_B, .mode = S_IFREG, .flags = JOURNAL_NODE_BORROWS } });
    add(*state, (struct journal_record){ JOURNAL_ORIGIN, .node.id = FILE_B, .text = "w/src/gone" });
    assert_journal(*state, 0, JOURNALLED "<w/src/gone");
    add(*state, (struct journal_record){ JOURNAL_ORIGIN, .node.id = FILE_B, .text = "g/config" });
    assert_journal(*state, 1, "=w/ =w/src/ ~w/src/a@7 -w/src/gone@8");
}

static void a_cycle_or_a_dangling_name_is_left_out(void **state)
{
    static const uint64_t links[][2] = {
        { FOLDER, FOLDER }, { FOLDER, JOURNAL_ROOT_ID }, { FILE_A, FILE_B }, { TOP, 99 }
    };

    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        begin_journal(*state);
        add_link(*state, links[i][0], "bad", links[i][1]);
        assert_journal(*state, 1, JOURNALLED);
    }
}

static void add_any_record(struct fixture *fixture)
{
    static const enum journal_record_type types[] = { JOURNAL_LINK,      JOURNAL_LINK,        JOURNAL_UNLINK,
                                                      JOURNAL_BASE,      JOURNAL_COPIED,      JOURNAL_ORIGIN,
                                                      JOURNAL_SET_XATTR, JOURNAL_REMOVE_XATTR };
    struct journal_record record = { types[random() % ARRAY_SIZE(types)], .value = "v", .value_size = 1 };
    const char key[] = { 'w', '/', (char)('a' + random() % 4), '\0' };

    record.directory = TOP + random() % 2;
    record.node.id = FILE_A + random() % 2;
    record.base = (struct held_version){ .inode = (uint64_t)random() % 100, .mode = S_IFREG };
    record.text = record.type <= JOURNAL_UNLINK ? key + 2 : key;
    add(fixture, record);
}

static void a_compacted_journal_says_the_same(void **state)
{
    struct fixture *fixture = *state;

    for (unsigned seed = 0; seed < 100; seed++) {
        AUTO_BUFFER struct buffer compacted = { 0 };

        srandom(seed);
        begin_journal(fixture);
        for (int count = 0; count < 60; count++)
            add_any_record(fixture);
        AUTO_CLOSE int from = file_of(fixture->journal.data, fixture->journal.size), to = host_memfd("compacted");
        assert_in_range(journal_compact(from, to), 1, fixture->journal.size - 1);
        assert_int_equal(read_open_file(to, MIB, &compacted), 0);
        assert_int_equal(flatten(fixture, compacted.data, compacted.size), 0);
        AUTO_FREE char *expected = mem_strdup(buffer_text(&fixture->text));
        assert_journal(fixture, 0, expected);
    }
}

/* Merging. */

static int merge(struct fixture *fixture, const char *base, const char *held, const char *host)
{
    buffer_truncate(&fixture->text, 0);
    return merge_texts(slice_of(base, strlen(base)), slice_of(held, strlen(held)), slice_of(host, strlen(host)),
                       &fixture->text);
}

static void edits_merge_unless_they_meet(void **state)
{
    static const struct {
        const char *base, *held, *host;
        int conflicts;
        const char *merged;
    } cases[] = {
        { "a\nb\n", "A\nb\n", "a\nB\n", 0, "A\nB\n" },
        { "a\nb\n", "A\nb\n", "A\nb\n", 0, "A\nb\n" },
        { "a\r\nb", "A\r\nb", "a\r\nB", 0, "A\r\nB" },
        { "a\n", "", "a\nb\n", 0, "b\n" },
        { "a\n", "b\n", "c\n", 1, "<<<<<<< held\nb\n=======\nc\n>>>>>>> host\n" },
        { "", "b", "c", 1, "<<<<<<< held\nb\n=======\nc\n>>>>>>> host\n" },
        { "a\n", "a", "a\nb\n", 1, "a\n<<<<<<< held\n=======\nb\n>>>>>>> host\n" },
    };
    struct fixture *fixture = *state;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(merge(fixture, cases[i].base, cases[i].held, cases[i].host), cases[i].conflicts);
        assert_string_equal(buffer_text(&fixture->text), cases[i].merged);
    }
}

/* No two lines are alike, so that there is only one way to line the texts up. */
static void write_edited(const struct fixture *fixture, const char *name, long rarity, struct buffer *text)
{
    for (int line = 0; line < 30; line++) {
        long edit = rarity ? random() % rarity : -1;

        if (edit == 0 || edit == 1)
            buffer_format(text, "new %d.%ld\n", line, random() % 2);
        if (edit != 1 && edit != 2)
            buffer_format(text, "line %d\n", line);
    }
    buffer_truncate(text, text->size - (random() % 16 == 0));
    write_file(fixture, name, text->data, text->size);
}

static int merge_with_git(const struct fixture *fixture)
{
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(chdir(fixture->top) ?: execlp("git", "git", "merge-file", "-q", "held", "base", "host", NULL));
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

static void what_git_merges_cleanly_is_merged_the_same(void **state)
{
    struct fixture *fixture = *state;
    int compared = 0;

    for (unsigned seed = 0; seed < 300; seed++) {
        AUTO_BUFFER struct buffer base = { 0 }, held = { 0 }, host = { 0 }, gits = { 0 };

        srandom(seed);
        write_edited(fixture, "base", 0, &base);
        write_edited(fixture, "held", 20, &held);
        write_edited(fixture, "host", 40, &host);
        if (merge_with_git(fixture) != 0)
            continue;
        read_file(fixture, "held", &gits);
        assert_int_equal(merge(fixture, base.data, held.data, host.data), 0);
        assert_string_equal(buffer_text(&fixture->text), buffer_text(&gits));
        compared++;
    }
    assert_true(compared > 50);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_folder_is_followed_at_once_by_what_it_holds),
        TEST(the_newest_entry_counts_and_a_folder_goes_with_its_last_change),
        TEST(a_folder_stays_while_anything_is_in_it),
        TEST(a_file_in_place_of_a_folder_takes_what_that_held),
        TEST(subfolders_are_counted_across_layers),
        TEST(many_layers_make_few_tables_that_say_the_same),
        TEST(damage_to_a_table_costs_only_the_rows_that_it_hit),
        TEST(damage_to_what_is_stored_twice_costs_nothing),
        TEST(damage_to_the_only_copy_is_known),
        TEST(damaged_content_is_found),
        TEST(the_first_version_of_a_path_stands),
        TEST(a_journal_that_is_cut_keeps_its_whole_frames),
        TEST(a_damaged_frame_is_counted_and_the_later_ones_are_read),
        TEST(no_path_can_lead_out_of_its_area),
        TEST(a_file_borrows_only_within_its_area),
        TEST(a_cycle_or_a_dangling_name_is_left_out),
        TEST(a_compacted_journal_says_the_same),
        TEST(edits_merge_unless_they_meet),
        TEST(what_git_merges_cleanly_is_merged_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
