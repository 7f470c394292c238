/*
 * Sequences of syscalls against the real, confined sentry: a sandbox for each input, in which guests/make_calls.c
 * plays it. The sentry must answer to the end and leave no object behind, and the planted files must stay as they are.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/failing.h"
#include "tests/fuzz/support/planted.h"

/* Roughly. tests/faults/failing_allocations.c fails each of those. */
#define ALLOCATIONS_TO_START 400

void fuzz_one(const uint8_t *data, size_t size)
{
    static const char *const platforms[] = { "--no-fast-path", "--platform=ptrace", "--quiet", "--quiet" };
    static const char *const workspaces[] = { "--rm", "--workspace-mode=hold", "--workspace-mode=write" };
    static const char *const records[] = { "--quiet", "--trace-file=trace.jsonl", "--audit=audit", "--disk-limit=64k" };
    struct wire_reader input = wire_reader_on(data, size);
    const char *platform = PICK(&input, platforms), *workspace = PICK(&input, workspaces);
    struct planted planted;

    planted_make(&planted);
    scratch_write("input", data, size);
    const char *arguments[] = {
        "run",
        "--quiet",
        platform,
        workspace,
        PICK(&input, records),
        "--user=0",
        "--cap-add=ALL",
        "--pids-limit=32",
        "--memory=1g",
        "--timeout=100s",
        "--workspace=granted",
        "--hide=secret",
        "--hide=*.pem",
        PLANTED_LOCKED_VOLUME,
        "--volume=./input:/input:ro",
        ("--volume=" MAKE_CALLS ":/make_calls:ro"),
        "--",
        "/make_calls",
        "/input",
        NULL,
    };
    bool is_short_of_memory = input_rarely(&input, 4);
    if (is_short_of_memory)
        failing_begin(FAILING_SENTRY, ALLOCATIONS_TO_START + read_u8(&input), 5 + read_u8(&input) % 64);
    int status = scratch_run_soundly(arguments);
    failing_end();
    REQUIRE(is_short_of_memory ? status != PLANTED_SECRET_WAS_READ : status == 0);
    planted_check(&planted);
}
