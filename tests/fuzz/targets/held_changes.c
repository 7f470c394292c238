/*
 * Hostile journals and tables, and any commands of review between them. Nothing outside the workspace may change, and
 * no file that is hidden or masked may be shown, copied or moved.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/commands.h"
#include "review/host_tree.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/any_layers.h"
#include "tests/fuzz/support/planted.h"

#define MOST_TURNS 12
#define NAMED .id = ANY_LAYERS_SANDBOX

static struct any_layers layers;

static void run(struct wire_reader *input)
{
    const struct run_options options = { .on_conflict = read_u8(input) % (ON_CONFLICT_MARKERS + 1), .keeps = true };
    struct error error;
    struct review_run *run = review_begin_run(&layers.state, &layers.policy, &options, &error);

    if (!run)
        return;
    any_layers_check(&layers);
    any_layers_write_journal(&layers, input, layers.policy.holding.layer);
    if (input_rarely(input, 8))
        json_decref(review_list_changes(&layers.state, review_run_number(run)));
    review_end_run(run);
    review_free_run(run);
}

static void write_patch(struct wire_reader *input)
{
    struct error error;

    review_write_patch(&layers.state, stdout, &error);
}

/* Only a wrong command line, or a sandbox that is not found, gives -1. Nothing would have been tested. */
static void review(struct wire_reader *input)
{
    static char *const paths[] = { "file", "a", ".env", "folder", "folder/secret", "new" };
    static const struct {
        command_main *main;
        struct invocation call;
    } commands[] = {
        { command_diff, { NAMED } },
        { command_diff, { NAMED, .stat = true } },
        { command_diff, { NAMED, .json = true } },
        { command_diff, { NAMED, .step = "1" } },
        { command_diff, { NAMED, .step = "2" } },
        { command_log, { NAMED } },
        { command_apply, { NAMED } },
        { command_apply, { NAMED, .force = true, .all = true } },
        { command_apply, { NAMED, .force = true, .rest = paths } },
        { command_apply, { NAMED, .undo = true } },
        { command_undo, { NAMED } },
        { command_undo, { NAMED, .undo = true } },
        { command_discard, { NAMED, .rest = paths } },
        { command_discard, { NAMED, .undo = true } },
    };
    size_t choice = read_u8(input) % ARRAY_SIZE(commands);
    struct invocation call = commands[choice].call;
    char *const named[] = { call.rest ? PICK(input, paths) : NULL, NULL };
    struct error error;

    call.rest = call.rest ? named : NULL;
    REQUIRE(commands[choice].main(&call, &error) >= 0);
}

static void seal_table(struct wire_reader *input)
{
    any_layers_seal_table(&layers, input);
}

static void edit_host(struct wire_reader *input)
{
    struct stat status;

    if (lstat("file", &status) == 0 && S_ISREG(status.st_mode) && unlink("file") == 0 && !input_rarely(input, 4))
        scratch_write_text("file", "one\ntwo\n3\n");
}

void fuzz_set_up(void)
{
    any_layers_set_up(&layers);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    static void (*const turns[])(struct wire_reader * input) = { run,    run,        review,    review,     review,
                                                                 review, seal_table, edit_host, write_patch };
    struct wire_reader input = wire_reader_on(data, size);
    AUTO_CLOSE int output = host_memfd("output"), real_output = dup(STDOUT_FILENO);
    AUTO_BUFFER struct buffer shown = { 0 };
    struct planted planted;

    planted_make(&planted);
    any_layers_reset(&layers);
    REQUIRE(chdir(SCRATCH "/granted") == 0 && dup2(output, STDOUT_FILENO) >= 0);
    run(&input);
    for (int turn = 0; turn < MOST_TURNS && read_has_more(&input); turn++)
        PICK(&input, turns)(&input);
    REQUIRE(fflush(stdout) == 0 && dup2(real_output, STDOUT_FILENO) >= 0);
    REQUIRE(read_open_file(output, 64 * MIB, &shown) == 0);
    fputs(shown.data, stdout);
    REQUIRE(fflush(stdout) == 0 && !planted_secret_is_in(shown.data, shown.size));
    any_layers_check(&layers);
    planted_check(&planted);
}
