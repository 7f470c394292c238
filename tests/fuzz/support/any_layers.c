#include "tests/fuzz/support/any_layers.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/hidden.h"
#include "review/holdings.h"
#include "store/journal.h"
#include "support/files.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/planted.h"

#define WORKSPACE SCRATCH "/granted"
#define MASKED WORKSPACE "/.env"
#define HIDDEN_BY_PATH WORKSPACE "/folder/secret"
#define HIDDEN_BY_GLOB WORKSPACE "/folder/a/key.pem"

/* A node's type goes by its id, and each is made before the input's records, so that most of those are accepted. */
enum {
    TOP = JOURNAL_ROOT_ID + 1,
    FOLDER, /* granted/folder */
    FIRST_FREE,
    LAST_FOLDER = FIRST_FREE + 1,
    LAST_FILE = LAST_FOLDER + 3,
    LINK,
    LAST_NODE,
};

static const char *const names[] = { "a",      "b",       "file", "new",  "out",   "link",  "secret",
                                     "secret", "key.pem", ".env", ".git", "hooks", "index", "config" };
static const char *const keys[] = { "w/file",
                                    "w/file",
                                    "w/a",
                                    "w/a/b",
                                    "w/a/b/file",
                                    "w/out",
                                    "w/out/secret",
                                    "w/link",
                                    "w/new",
                                    "w/folder/file",
                                    "w/.env",
                                    "w/.env",
                                    "w/folder/secret",
                                    "w/folder/secret",
                                    "w/folder/a/key.pem",
                                    "w/folder",
                                    "w",
                                    "w/../outside/secret",
                                    "h/file",
                                    "A/file",
                                    "w/.git/index" };
static const char *const contents[] = { "one\n2\nthree\n", "one\ntwo\nthree\n", "", "", "no newline",
                                        "DIRC\0\0\0\2",    "\xff\xfe binary" };

const char *any_layers_key(struct wire_reader *input)
{
    return PICK(input, keys);
}

/* Mostly the host's own, so that the change is no conflict. A sentry is never told that of a hidden file. */
static struct held_version any_version(struct wire_reader *input, const char *key)
{
    struct stat status = { .st_mode = S_IFREG | 0644 };
    char path[PATH_MAX];

    snprintf(path, sizeof path, WORKSPACE "%s", key + (*key != '\0'));
    if (!input_rarely(input, 4) && !strstr(path, "secret") && !strstr(path, ".pem"))
        lstat(path, &status);
    struct held_version version = held_version_of(&status);
    version.masked_as = input_rarely(input, 8) ? read_u8(input) : 0;
    return version;
}

static struct held_node any_node(struct wire_reader *input, uint64_t id)
{
    static const uint32_t permissions[] = { 0755, 0755, 0644, 06777, 0 };
    uint32_t type = id <= LAST_FOLDER ? S_IFDIR : id <= LAST_FILE ? S_IFREG : id == LINK ? S_IFLNK : S_IFIFO;
    struct held_node node = { id, .mode = type | PICK(input, permissions) };

    node.size = input_number(input) & INT64_MAX;
    node.mtime = (int64_t)input_number(input);
    return node;
}

/* Mostly one that an earlier layer may well have. */
static struct held_blob any_blob(struct wire_reader *input)
{
    const char *text = PICK(input, contents);
    uint8_t choice = read_u8(input);
    struct held_blob blob = { held_layer_id(choice % 4, choice / 4 % 3), read_u8(input) % LAST_NODE, strlen(text),
                              blob_hash(text, strlen(text)) };

    if (input_rarely(input, 8))
        blob.size = input_number(input);
    return input_rarely(input, 2) ? blob : (struct held_blob){ 0 };
}

static struct held_entry any_entry(struct wire_reader *input, const char *key)
{
    struct held_entry entry = held_nothing(key);

    entry.kind = read_u8(input) % HELD_KIND_COUNT;
    entry.stamp = held_layer_id(read_u8(input) % 3, 1);
    entry.node = any_node(input, entry.kind == HELD_UNCHANGED ? TOP : LAST_FOLDER + read_u8(input) % 6);
    entry.links = (uint32_t)input_number(input);
    entry.link_text = S_ISLNK(entry.node.mode) ? SCRATCH "/outside" : NULL;
    entry.content = any_blob(input);
    entry.source = input_rarely(input, 2) ? any_layers_key(input) : NULL;
    entry.base = any_version(input, key);
    entry.original = any_blob(input);
    return entry;
}

static void write_content(const char *folder, uint64_t layer, uint64_t number, const char *text)
{
    AUTO_FREE char *path =
        mem_format("%s/%s/%s", folder, held_run_name(held_layer_run(layer)).text, held_blob_name(layer, number).text);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    REQUIRE(host_write_all(fd, text, strlen(text)) == 0);
}

static void write_link(struct wire_writer *frame, uint64_t directory, const char *name, uint64_t id)
{
    journal_write_record(frame,
                         &(struct journal_record){ JOURNAL_LINK, .directory = directory, .text = name, .node.id = id });
}

static void write_nodes(const char *folder, struct wire_reader *input, struct wire_writer *frame, uint64_t layer)
{
    for (uint64_t id = TOP; id <= LAST_NODE; id++) {
        struct wire_reader plain = { 0 }, *choices = id < FIRST_FREE || id > LAST_FILE ? &plain : input;
        struct journal_record record = { JOURNAL_NODE, .node = any_node(choices, id) };
        const struct input_text text = input_text(choices, PICK(choices, contents));
        bool is_file = S_ISREG(record.node.mode);

        record.node.flags = id < FIRST_FREE ? JOURNAL_NODE_IMPLIED : read_u8(choices) & (is_file ? ~1 : ~0);
        record.text = id == LINK ? SCRATCH "/outside" : "";
        if (!input_rarely(choices, 8))
            record.node.size = strlen(text.text);
        if (is_file != input_rarely(choices, 16))
            write_content(folder, layer, id, text.text);
        journal_write_record(frame, &record);
    }
    write_link(frame, JOURNAL_ROOT_ID, "w", TOP);
    write_link(frame, TOP, "folder", FOLDER);
}

/* As a sentry says that a host file was written: its name, its base and a copy of that. */
static void write_edit(struct wire_reader *input, struct wire_writer *frame)
{
    static const char *const edited[] = { "w/file", "w/.env", "w/folder/secret" };
    struct journal_record base = { JOURNAL_BASE, .text = PICK(input, edited) };

    write_link(frame, strstr(base.text, "folder") ? FOLDER : TOP, strrchr(base.text, '/') + 1,
               LAST_FILE - read_u8(input) % 3);
    base.base = any_version(input, base.text);
    base.number = LAST_FILE - read_u8(input) % 4;
    journal_write_record(frame, &base);
    base.type = JOURNAL_COPIED;
    journal_write_record(frame, &base);
}

static void write_record(struct wire_reader *input, struct wire_writer *frame)
{
    static const enum journal_record_type types[] = { JOURNAL_LINK,         JOURNAL_LINK,   JOURNAL_LINK,
                                                      JOURNAL_LINK,         JOURNAL_UNLINK, JOURNAL_BASE,
                                                      JOURNAL_BASE,         JOURNAL_ORIGIN, JOURNAL_ORIGIN,
                                                      JOURNAL_SEEN,         JOURNAL_COPIED, JOURNAL_SET_XATTR,
                                                      JOURNAL_REMOVE_XATTR, JOURNAL_SYNCED };
    struct journal_record record = { PICK(input, types), .value = "value", .value_size = 5 };
    bool is_attribute = record.type == JOURNAL_SET_XATTR || record.type == JOURNAL_REMOVE_XATTR;
    const struct input_text text = input_text(input, is_attribute                    ? "user.a"
                                                     : record.type <= JOURNAL_UNLINK ? PICK(input, names)
                                                                                     : any_layers_key(input));
    AUTO_BUFFER struct buffer seen = { 0 };

    record.text = text.text;
    record.directory = input_rarely(input, 2) ? 1 + read_u8(input) % LAST_FOLDER : TOP;
    record.number = record.node.id = FIRST_FREE + read_u8(input) % (LAST_NODE - FOLDER);
    record.base = any_version(input, text.text);
    if (record.type == JOURNAL_ORIGIN && input_rarely(input, 2))
        record.origin = (struct journal_origin){ record.node.id, held_layer_id(1, 1), any_blob(input) };
    if (record.type == JOURNAL_SEEN) {
        const struct held_entry entry = any_entry(input, text.text);
        held_entry_write(&seen, &entry);
        record.value = seen.data;
        record.value_size = seen.size;
    }
    journal_write_record(frame, &record);
    if (input_rarely(input, 64))
        frame->data[frame->size - 1 - read_u8(input) % 32] = read_u8(input);
}

void any_layers_write_journal(const struct any_layers *layers, struct wire_reader *input, uint64_t layer)
{
    static uint8_t storage[JOURNAL_FRAME_MAX];
    const struct journal_header header = journal_new_header();
    struct wire_writer frame = wire_writer_on(storage + sizeof header, sizeof storage - sizeof header);
    AUTO_FREE char *folder = mem_format("%s/%s/%s", layers->state.folder, held_run_name(held_layer_run(layer)).text,
                                        held_layer_name(layer).text);
    AUTO_FREE char *path = mem_format("%s/%d", folder, JOURNAL_NUMBER);

    REQUIRE(make_folders(folder, 0700) == 0);
    memcpy(storage, &header, sizeof header);
    journal_frame_begin(&frame);
    write_nodes(layers->state.folder, input, &frame, layer);
    for (int count = read_u8(input) % 12; count >= 0; count--)
        (input_rarely(input, 4) ? write_edit : write_record)(input, &frame);
    journal_frame_end(&frame);
    struct wire_writer whole = { storage, sizeof header + frame.size, sizeof storage };
    input_spoil(input, &whole);
    scratch_write(path, storage, whole.size);
}

void any_layers_seal_table(const struct any_layers *layers, struct wire_reader *input)
{
    AUTO_HOLDINGS struct holdings holdings = HOLDINGS_CLOSED;
    AUTO_DRAFT struct held_draft draft = { &holdings.store.view };
    struct held_event event = { .kind = input_rarely(input, 2) ? read_u8(input) % 8 : HELD_EVENT_STEP };
    struct error error;

    if (holdings_open(&holdings, &layers->state, true, &error) < 0)
        return;
    REQUIRE(holdings_begin(&holdings, (struct held_about){ 0 }, NULL, &error) == 0);
    event.target = (uint32_t)input_number(input);
    event.last_target = (uint32_t)input_number(input);
    for (int count = read_u8(input) % 8; count >= 0; count--) {
        const struct held_entry entry = any_entry(input, any_layers_key(input));
        struct draft_item *item = draft_put(&draft, &entry);
        const char *text = PICK(input, contents);

        if (input_rarely(input, 2))
            REQUIRE(held_run_add_bytes(&holdings.own, text, strlen(text), &item->entry.content) == 0);
    }
    REQUIRE(draft_sort(&draft) == 0 && held_run_seal(&holdings.own, &draft, event, &(struct buffer){ 0 }, false) == 0);
}

void any_layers_set_up(struct any_layers *layers)
{
    const struct state_request request = { .name = ANY_LAYERS_SANDBOX, .workspace = WORKSPACE };
    struct error error;

    REQUIRE(setenv("XDG_STATE_HOME", "/tmp", true) == 0 && state_claim(&layers->state, &request, &error) == 0);
    close_variable(&layers->state.lock);
    REQUIRE(policy_add_hide(&layers->policy, POLICY_HIDE_FLAG, false, HIDDEN_BY_PATH) == 0);
    REQUIRE(policy_add_hide(&layers->policy, POLICY_HIDE_FLAG, true, WORKSPACE "/**/*.pem") == 0);
    REQUIRE(hidden_remember(&layers->state, &layers->policy) == 0);
}

static bool lasts(const char *folder, const char *name)
{
    return !strcmp(name, "record") || !strcmp(name, "hidden");
}

void any_layers_reset(const struct any_layers *layers)
{
    scratch_empty(layers->state.folder, lasts);
    scratch_write_text(MASKED, "PORT=1\nAPI_TOKEN=\"" PLANTED_SECRET "\"\n");
}

static int check_file(const char *path, const struct stat *status, int type, struct FTW *position)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (!S_ISREG(status->st_mode) || strstr(path, "/undo-") || !strcmp(path, MASKED) || !strcmp(path, HIDDEN_BY_PATH) ||
        !strcmp(path, HIDDEN_BY_GLOB))
        return 0;
    if (read_whole_file(path, MIB, &content) == 0 && planted_secret_is_in(buffer_text(&content), content.size))
        requirement_failed(__FILE__, __LINE__, path);
    return 0;
}

void any_layers_check(const struct any_layers *layers)
{
    nftw(layers->state.folder, check_file, 8, FTW_PHYS);
    nftw(WORKSPACE, check_file, 8, FTW_PHYS);
}
