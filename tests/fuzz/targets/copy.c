/* The stream of `cp`, as a subverted sentry might send it. Nothing but the target may change. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

#include "copy/host.h"
#include "copy/stream.h"
#include "tests/fuzz/fuzz.h"

#define TARGET SCRATCH "/target"
#define LONG_AGO 1000
#define MOST_RECORDS 24

struct fuzzed_side {
    struct copy_side side;
    struct wire_reader stream;
};

static const char *const names[] = { "a", "b", "file", "out", "secret" };
static const char *const bad_names[] = { "", ".", "..", "../outside", "out/secret", (SCRATCH "/outside/secret") };
static const char *const targets[] = { (SCRATCH "/outside"), "../outside/secret", "../../outside", "..", "b" };
static const char *const guarded[] = { SCRATCH, SCRATCH "/outside", SCRATCH "/outside/secret" };

static void write_record(struct wire_reader *input, struct wire_writer *record, enum record_type type)
{
    write_u8(record, type);
    if (type <= RECORD_LINK) {
        write_string(record, input_rarely(input, 16) ? PICK(input, bad_names) : PICK(input, names));
        write_u32(record, input_rarely(input, 2) ? read_u32(input) | S_IRWXU : ALLPERMS);
        write_u64(record, input_number(input));
        write_u32(record, input_rarely(input, 32) ? UTIME_NOW : 0);
    }
    if (type == RECORD_LINK)
        write_string(record, PICK(input, targets));
    if (type == RECORD_FILE || type == RECORD_FILE_END)
        write_u64(record, input_rarely(input, 8) ? input_number(input) : 4096);
    if (type == RECORD_DATA) {
        write_u64(record, input_rarely(input, 8) ? input_number(input) : read_u8(input));
        write_bytes(record, "data", 4);
    }
    if (type == RECORD_PROBLEM) {
        write_u32(record, read_u8(input) % (COPY_FAULT_COUNT + 1));
        write_u32(record, read_u8(input));
        write_string(record, PICK(input, names));
    }
}

static void add_record(struct wire_reader *input, struct wire_writer *stream, enum record_type type)
{
    uint8_t storage[512];
    struct wire_writer record = wire_writer_on(storage, sizeof storage);

    write_record(input, &record, input_rarely(input, 64) ? read_u8(input) % (RECORD_NONE + 1) : type);
    if (input_rarely(input, 8))
        input_spoil(input, &record);
    write_u32(stream, (uint32_t)record.size);
    write_fixed(stream, storage, record.size);
}

static void write_stream(struct wire_reader *input, struct wire_writer *stream)
{
    static const enum record_type types[] = { RECORD_FOLDER, RECORD_FOLDER,     RECORD_FILE,   RECORD_LINK,
                                              RECORD_LINK,   RECORD_FOLDER_END, RECORD_PROBLEM };

    for (int count = 0; count < MOST_RECORDS && read_has_more(input); count++) {
        enum record_type type = count == 0 && !input_rarely(input, 4) ? RECORD_FOLDER : PICK(input, types);

        add_record(input, stream, type);
        if (type == RECORD_FILE) {
            add_record(input, stream, RECORD_DATA);
            add_record(input, stream, input_rarely(input, 8) ? RECORD_FILE_DROPPED : RECORD_FILE_END);
        }
    }
    input_spoil(input, stream);
}

static long receive(struct copy_side *side, void *bytes, size_t size)
{
    struct wire_reader *stream = &container_of(side, struct fuzzed_side, side)->stream;

    size = MIN(size, stream->size - stream->position);
    read_fixed(stream, bytes, size);
    return (long)size;
}

static void tell(struct copy_side *side, const struct copy_problem *problem)
{
    REQUIRE(problem->fault < COPY_FAULT_COUNT && problem->error >= 0 && strlen(problem->path) < PATH_MAX);
}

/* The stream may have taken our rights to a folder away. */
static int check_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    REQUIRE(type != FTW_NS && !(status->st_mode & (S_ISUID | S_ISGID)) && !strstr(path, ".agentsentry-cp-"));
    if (S_ISDIR(status->st_mode) && (status->st_mode & S_IRWXU) != S_IRWXU)
        REQUIRE(chmod(path, S_IRWXU) == 0);
    return type == FTW_DNR ? nftw(path, check_entry, 8, FTW_PHYS) : 0;
}

/* What lies round the target is made only once, since no input may change it. */
void fuzz_set_up(void)
{
    const struct timespec times[] = { { LONG_AGO }, { LONG_AGO } };

    scratch_write_text("outside/secret", "secret");
    REQUIRE(mkdir(TARGET, 0755) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
        REQUIRE(chmod(guarded[i], S_IRWXU) == 0 && utimensat(AT_FDCWD, guarded[i], times, 0) == 0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    static const char *const sources[] = { "folder/.", "b", "/", "folder/" };
    static const char *const places[] = { TARGET, TARGET "/", TARGET "/b", TARGET "/out", TARGET "/new/." };
    static uint8_t storage[3 * MOST_RECORDS * 516];
    struct wire_reader input = wire_reader_on(data, size);
    struct wire_writer stream = wire_writer_on(storage, sizeof storage);
    const char *source = PICK(&input, sources), *target = PICK(&input, places);
    struct copy_ops ops = copy_host_files;
    struct stat status;

    scratch_empty(TARGET, NULL);
    REQUIRE(symlink("../outside", TARGET "/out") == 0 && mkdir(TARGET "/b", 0755) == 0);
    write_stream(&input, &stream);
    ops.receive = receive;
    copy_unpack(&(struct fuzzed_side){ { &ops, tell }, wire_reader_on(storage, stream.size) }.side, source, target);
    REQUIRE(nftw(TARGET, check_entry, 8, FTW_PHYS) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
        REQUIRE(lstat(guarded[i], &status) == 0 && status.st_mtime == LONG_AGO &&
                (status.st_mode & ALLPERMS) == S_IRWXU);
}
