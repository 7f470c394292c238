/*
 * failing_allocations STEP [PART [FIRST]]: does one job again and again, and fails another allocation each time: with a
 * STEP of 1, every one that the launcher, the sentry, each gofer, `diff` and `apply` make. The job must end well and
 * whole, or fail with a reason. No process may crash, hang or, under the sanitizers, leave an object behind.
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

static int try_diff(const char *process, size_t allocation)
{
    static const char *const diff[] = { "diff", "job", NULL };
    AUTO_BUFFER struct buffer patch = { 0 };

    if (access("patch", F_OK) < 0) {
        try_run(NULL, 0);
        REQUIRE(scratch_run_soundly(diff) == 0 && rename("output", "patch") == 0);
    }
    REQUIRE(read_whole_file("patch", MIB, &patch) == 0 && patch.size > 0);
    int status = run_failing(process, allocation, diff);
    REQUIRE(status > 0 || file_holds("output", patch.data));
    return status;
}

/* Nothing may be lost: after a failure, a second `apply` lands the rest. */
static int try_apply(const char *process, size_t allocation)
{
    static const char *const apply[] = { "apply", "job", NULL };

    try_run(NULL, 0);
    int status = run_failing(process, allocation, apply);
    REQUIRE(status <= 0 || scratch_run_soundly(apply) == 0);
    REQUIRE(file_holds("granted/other", "one\ntwo\nthree\nfour\n") && file_holds("granted/new/file", "one\n"));
    REQUIRE(file_holds("granted/moved/b/file", "deep\n") && access("granted/a", F_OK) < 0);
    return status;
}

static const struct part {
    const char *name, *process;
    int (*attempt)(const char *process, size_t allocation);
} parts[] = {
    { "launcher", FAILING_LAUNCHER, try_run },     { "sentry", FAILING_SENTRY, try_run },
    { "file_gofer", FAILING_FILE_GOFER, try_run }, { "net_gofer", FAILING_NET_GOFER, try_run },
    { "diff", FAILING_LAUNCHER, try_diff },        { "apply", FAILING_LAUNCHER, try_apply },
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
