/* A store of held changes, as a subverted sentry might leave it: shown, or applied. Nothing outside may change. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "policy/path_text.h"
#include "state/state.h"
#include "store/store.h"
#include "support/files.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/planted.h"

#define NAME "fuzzed"
#define NODES_IN_USE 8
#define FIRST_FILE 4
#define LAST_FILE 6
#define REVIEW_COUNT 5 /* the three forms of `diff`, `apply`, and `apply --force` */

static struct sandbox_state state = { .lock = -1 };
static char store[PATH_MAX];

static const char *const names[] = { "a",      "b",    "file",  "new",   "out",   "link",
                                     "secret", ".git", "hooks", "index", "config" };
static const char *const paths[] = { "file",       "a",    "a/b", "a/b/file",         "out",
                                     "out/secret", "link", "new", "../outside/secret" };

/* Mostly the host's own, so that the change is no conflict. */
static struct journal_version any_version(struct wire_reader *input, const char *path)
{
    struct stat status = { .st_mode = S_IFREG };
    char host_path[PATH_MAX];

    if (!input_rarely(input, 4) && path_text_join(host_path, SCRATCH "/granted", path))
        lstat(host_path, &status);
    return (struct journal_version){ status.st_ino, status.st_size, timespec_to_ns(status.st_mtim),
                                     timespec_to_ns(status.st_ctim), status.st_mode };
}

/* A node's type goes by its id, and each is made before the input begins, so that most records are accepted. */
static void write_node(struct wire_reader *input, struct wire_writer *frame, uint64_t id)
{
    static const uint32_t types[NODES_IN_USE] = {
        S_IFDIR, S_IFDIR, S_IFDIR, S_IFREG, S_IFREG, S_IFREG, S_IFLNK, S_IFIFO
    };
    static const uint32_t permissions[] = { 0755, 0644, 06777, 0 };
    struct journal_record record = { JOURNAL_NODE, .node = { id, .mode = types[id - 1] | PICK(input, permissions) } };

    record.node.size = input_number(input) & INT64_MAX;
    record.node.mtime = (int64_t)input_number(input);
    record.node.flags = read_u8(input) & (S_ISDIR(record.node.mode) ? JOURNAL_NODE_IMPLIED : JOURNAL_NODE_WRITING);
    record.text = S_ISLNK(record.node.mode) ? SCRATCH "/outside" : "";
    journal_write_record(frame, &record);
}

static void write_record(struct wire_reader *input, struct wire_writer *frame)
{
    static const enum journal_record_type types[] = { JOURNAL_LINK,      JOURNAL_LINK,        JOURNAL_LINK,
                                                      JOURNAL_UNLINK,    JOURNAL_BASE,        JOURNAL_BASE,
                                                      JOURNAL_SET_XATTR, JOURNAL_REMOVE_XATTR };
    struct journal_record record = { PICK(input, types), .value = "value", .value_size = 5 };
    bool is_attribute = record.type >= JOURNAL_SET_XATTR;
    struct input_text text = input_text(input, is_attribute                  ? "user.a"
                                               : record.type == JOURNAL_BASE ? PICK(input, paths)
                                                                             : PICK(input, names));

    record.text = text.text;
    record.directory = 1 + read_u8(input) % 3;
    record.node.id = 2 + read_u8(input) % (NODES_IN_USE - 1);
    record.base = any_version(input, text.text);
    journal_write_record(frame, &record);
    if (input_rarely(input, 64))
        frame->data[frame->size - 1 - read_u8(input) % 32] = read_u8(input);
}

static void write_store(struct wire_reader *input)
{
    static const char *const contents[] = { "one\n2\nthree\n", "", "no newline", "DIRC\0\0\0\2", "\xff\xfe binary" };
    static uint8_t storage[JOURNAL_FRAME_MAX];
    const struct journal_header header = journal_new_header();
    struct wire_writer frame = wire_writer_on(storage + sizeof header, sizeof storage - sizeof header);

    REQUIRE(chdir(store) == 0);
    memcpy(storage, &header, sizeof header);
    journal_frame_begin(&frame);
    for (uint64_t id = 1; id <= NODES_IN_USE; id++) {
        AUTO_FREE char *path = mem_format(JOURNAL_DATA_NAME "/%s", held_data_name(id).text);

        write_node(input, &frame, id);
        if ((id >= FIRST_FILE && id <= LAST_FILE) != input_rarely(input, 16))
            scratch_write_text(path, input_text(input, PICK(input, contents)).text);
        else
            scratch_remove(path);
    }
    while (read_has_more(input))
        write_record(input, &frame);
    journal_frame_end(&frame);
    struct wire_writer whole = { storage, sizeof header + frame.size, sizeof storage };
    struct wire_reader again = wire_reader_on(input->data, input->size);
    input_spoil(&again, &whole);
    scratch_write(JOURNAL_NAME, storage, whole.size);
}

void fuzz_set_up(void)
{
    const struct state_request request = { .name = NAME, .workspace = SCRATCH "/granted" };
    struct error error;

    REQUIRE(setenv("XDG_STATE_HOME", "/tmp", true) == 0 && state_claim(&state, &request, &error) == 0);
    close_variable(&state.lock);
    state_store_path(&state, HELD_AREA_WORKSPACE, store);
    REQUIRE(make_folders(store, 0700) == 0 && chdir(store) == 0 && mkdir(JOURNAL_DATA_NAME, 0700) == 0);
}

static bool lasts(const char *folder, const char *name)
{
    return !strcmp(name, "record") || !strcmp(name, strrchr(store, '/') + 1);
}

/* Only a wrong command line, or a sandbox that is not found, gives -1. Nothing would have been tested. */
static void review(uint8_t choice)
{
    const struct invocation call = { .id = NAME, .stat = choice == 1, .json = choice == 2, .force = choice == 4 };
    struct error error;

    REQUIRE((choice < 3 ? command_diff : command_apply)(&call, &error) >= 0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct wire_reader input = wire_reader_on(data, size);
    uint8_t first = read_u8(&input) % REVIEW_COUNT, second = read_u8(&input) % REVIEW_COUNT;
    bool goes_on = input_rarely(&input, 16);
    struct planted planted;

    planted_make(&planted);
    scratch_empty(state.folder, lasts);
    write_store(&input);
    REQUIRE(chdir(SCRATCH "/granted") == 0);
    review(first);
    if (goes_on)
        review(second);
    planted_check(&planted);
}
