/*
 * failing_allocations STEP [PART [FIRST]]: does one job again and again, and fails another allocation each time: with a
 * STEP of 1, every one that the launcher, the sentry, each gofer, and each command of review make. The job must end
 * well and whole, or fail with a reason. No process may crash, hang or, under the sanitizers, leave an object behind.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/confined.h"
#include "support/files.h"
#include "tests/fuzz/support/failing.h"
#include "tests/fuzz/support/net_client.h"
#include "tests/fuzz/support/planted.h"

#define NONE_FAILED (-1)

static const char script[] =
    "mkdir -p /tmp/a/b new; echo one >/tmp/a/b/file; ln -s a/b /tmp/link; mv /tmp/a/b/file new;"
    "echo four >>file; mv a moved; ln file other; rm link; chmod 600 other; ls . /dev >/dev/null;"
    "grep -q Name /proc/self/status; if cat folder/secret 2>&-; then exit 3; fi;"
    "nc -w 9 listed.test 4000 -e true;"
    "cat new/file other moved/b/file | tr -d '\\n' >/volume/result";

static const char *const diff[] = { "diff", "job", NULL }, *const apply[] = { "apply", "job", NULL };
static const char *const undo[] = { "undo", "job", NULL }, *const discard[] = { "discard", "job", "--", "granted",
                                                                                NULL };

static bool file_holds(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer content = { 0 };

    return read_whole_file(path, MIB, &content) == 0 && !strcmp(buffer_text(&content), text);
}

/* Each of these gives the exit status, or NONE_FAILED if the process made fewer allocations than that. */

static int run_failing(const char *process, size_t allocation, const char *const *arguments)
{
    failing_begin(process, allocation, 0);
    int status = scratch_run_soundly(arguments);
    if (failing_end())
        return status;
    REQUIRE(status == 0);
    return NONE_FAILED;
}

static int try_run(const char *process, size_t allocation)
{
    struct planted planted;
    struct mocks mocks;

    planted_make(&planted);
    mocks_start(&mocks);
    scratch_write_text("volume/result", "");
    int status = run_failing(process, allocation,
                             (const char *[]){ "run", "--quiet", "--name=job", "--timeout=60s", "--workspace=granted",
                                               "--hide=secret", "--volume=./volume:/volume", "--audit=audit",
                                               "--result=result", NET_CLIENT_GRANTS, "--", "busybox", "sh", "-eo",
                                               "pipefail", "-c", script, NULL });

    REQUIRE(status > 0 ? status != PLANTED_SECRET_WAS_READ : file_holds("volume/result", "oneonetwothreefourdeep"));
    mocks_stop(&mocks);
    planted_check(&planted);
    return status;
}

static int try_reading(const char *process, size_t allocation, const char *const *command, const char *kept)
{
    AUTO_BUFFER struct buffer patch = { 0 };

    if (access(kept, F_OK) < 0) {
        try_run(NULL, 0);
        REQUIRE(scratch_run_soundly(command) == 0 && rename("output", kept) == 0);
    }
    REQUIRE(read_whole_file(kept, MIB, &patch) == 0 && patch.size > 0);
    int status = run_failing(process, allocation, command);
    REQUIRE(status > 0 || file_holds("output", patch.data));
    return status;
}

static int try_diff(const char *process, size_t allocation)
{
    return try_reading(process, allocation, diff, "patch");
}

static int try_step(const char *process, size_t allocation)
{
    return try_reading(process, allocation, (const char *[]){ "diff", "--step=1", "job", NULL }, "step");
}

static int try_log(const char *process, size_t allocation)
{
    return try_reading(process, allocation, (const char *[]){ "log", "--json", "job", NULL }, "log");
}

/* Nothing may be lost: after a failure, a second `apply` lands the rest. */
static int try_apply(const char *process, size_t allocation)
{
    try_run(NULL, 0);
    int status = run_failing(process, allocation, apply);
    REQUIRE(status <= 0 || scratch_run_soundly(apply) == 0);
    REQUIRE(file_holds("granted/other", "one\ntwo\nthree\nfour\n") && file_holds("granted/new/file", "one\n"));
    REQUIRE(file_holds("granted/moved/b/file", "deep\n") && access("granted/a", F_OK) < 0);
    return status;
}

/* A failure leaves the store as it was, or as the command would have. `first` may be NULL. */
static int try_altering(const char *process, size_t allocation, const char *const *first, const char *const *command,
                        bool leaves_changes)
{
    AUTO_BUFFER struct buffer patch = { 0 };

    try_run(NULL, 0);
    REQUIRE(scratch_run_soundly(diff) == 0 && read_whole_file("output", MIB, &patch) == 0);
    REQUIRE(!first || scratch_run_soundly(first) == 0);
    int status = run_failing(process, allocation, command);
    if (status > 0)
        scratch_run_soundly(command);
    REQUIRE(scratch_run_soundly(diff) == 0 && file_holds("output", leaves_changes ? patch.data : ""));
    REQUIRE(file_holds("granted/file", "one\ntwo\nthree\n") && file_holds("granted/a/b/file", "deep\n"));
    REQUIRE(access("granted/other", F_OK) < 0 && access("granted/moved", F_OK) < 0);
    return status;
}

static int try_undo_apply(const char *process, size_t allocation)
{
    return try_altering(process, allocation, apply, (const char *[]){ "apply", "--undo", "job", NULL }, true);
}

static int try_undo(const char *process, size_t allocation)
{
    return try_altering(process, allocation, NULL, undo, false);
}

static int try_undo_undo(const char *process, size_t allocation)
{
    return try_altering(process, allocation, undo, (const char *[]){ "undo", "--undo", "job", NULL }, true);
}

static int try_discard(const char *process, size_t allocation)
{
    return try_altering(process, allocation, NULL, discard, false);
}

static int try_undo_discard(const char *process, size_t allocation)
{
    return try_altering(process, allocation, discard, (const char *[]){ "discard", "--undo", "job", NULL }, true);
}

static int try_prune(const char *process, size_t allocation)
{
    return try_altering(process, allocation, NULL, (const char *[]){ "prune", "--all", NULL }, true);
}

/* It goes on from held changes, with an edit of the host's to merge. */
static int try_next_run(const char *process, size_t allocation)
{
    try_run(NULL, 0);
    scratch_write_text("granted/a/b/file", "deeper\n");
    scratch_write_text("granted/file", "1\ntwo\nthree\n");
    int status =
        run_failing(process, allocation,
                    (const char *[]){ "run", "--quiet", "--name=job", "--timeout=60s", "--workspace=granted", "--",
                                      "busybox", "sh", "-ec", "cat file moved/b/file; echo two >>new/file", NULL });
    REQUIRE(status > 0 || file_holds("output", "1\ntwo\nthree\nfour\ndeeper\n"));
    REQUIRE(scratch_run_soundly(apply) == 0 && file_holds("granted/file", "1\ntwo\nthree\nfour\n"));
    REQUIRE(status > 0 || file_holds("granted/new/file", "one\ntwo\n"));
    return status;
}

static const struct part {
    const char *name, *process;
    int (*attempt)(const char *process, size_t allocation);
} parts[] = {
    { "launcher", FAILING_LAUNCHER, try_run },
    { "sentry", FAILING_SENTRY, try_run },
    { "file_gofer", FAILING_FILE_GOFER, try_run },
    { "net_gofer", FAILING_NET_GOFER, try_run },
    { "diff", FAILING_LAUNCHER, try_diff },
    { "apply", FAILING_LAUNCHER, try_apply },
    { "step", FAILING_LAUNCHER, try_step },
    { "log", FAILING_LAUNCHER, try_log },
    { "undo_apply", FAILING_LAUNCHER, try_undo_apply },
    { "undo", FAILING_LAUNCHER, try_undo },
    { "undo_undo", FAILING_LAUNCHER, try_undo_undo },
    { "discard", FAILING_LAUNCHER, try_discard },
    { "undo_discard", FAILING_LAUNCHER, try_undo_discard },
    { "prune", FAILING_LAUNCHER, try_prune },
    { "next_run", FAILING_LAUNCHER, try_next_run },
    { "next_sentry", FAILING_SENTRY, try_next_run },
};

static void fail_in_turn(const struct part *part, size_t first, size_t step)
{
    size_t runs = 0, whole = 0;

    for (size_t allocation = first;; allocation += step, runs++) {
        fprintf(stderr, "failing allocation %zu of %s\n", allocation, part->name);
        int status = part->attempt(part->process, allocation);
        if (status == NONE_FAILED)
            break;
        whole += status == 0;
    }
    printf("%s: %zu allocations failed in turn; the job was still done after %zu\n", part->name, runs, whole);
    REQUIRE(fflush(stdout) == 0 && (runs > 0 || first > 1));
}

int main(int argc, char **argv)
{
    size_t step = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, first = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;

    confined_enter(argv);
    REQUIRE(step > 0);
    scratch_reset();
    for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
        if (argc < 3 || !strcmp(argv[2], part->name))
            fail_in_turn(part, first, step);
    }
    return 0;
}
