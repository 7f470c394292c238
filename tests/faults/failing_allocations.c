/*
 * failing_allocations STEP [PROCESS [FIRST]]: runs one job again and again, and fails another allocation each time:
 * with a STEP of 1, every one that the launcher, the sentry and each gofer makes. The job must end well and whole, or
 * fail with a reason. No process may crash, hang or, under the sanitizers, leave an object behind.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/files.h"
#include "tests/fuzz/support/failing.h"
#include "tests/fuzz/support/net_client.h"
#include "tests/fuzz/support/planted.h"

static const char job[] = "mkdir -p /tmp/a/b new; echo one >/tmp/a/b/file; ln -s a/b /tmp/link; mv /tmp/a/b/file new;"
                          "echo four >>file; mv a moved; ln file other; rm link; chmod 600 other; ls . /dev >/dev/null;"
                          "grep -q Name /proc/self/status; if cat folder/secret 2>&-; then exit 3; fi;"
                          "echo | nc -w 9 listed.test 4000 -e true;"
                          "cat new/file other moved/b/file | tr -d '\\n' >/volume/result";

static bool job_is_whole(void)
{
    AUTO_BUFFER struct buffer result = { 0 };

    return read_whole_file("volume/result", KIB, &result) == 0 &&
           !strcmp(buffer_text(&result), "oneonetwothreefourdeep");
}

/* Gives the exit status, or -1 if the process made fewer allocations than that. */
static int run_job(const char *process, size_t allocation)
{
    struct planted planted;
    struct mocks mocks;

    planted_make(&planted);
    mocks_start(&mocks);
    scratch_write_text("volume/result", "");
    fprintf(stderr, "failing allocation %zu of %s\n", allocation, process);
    failing_begin(process, allocation, 0);
    int status = scratch_run_soundly((const char *[]){ "run", "--quiet", "--timeout=60s", "--workspace=granted",
                                                       "--hide=secret", "--volume=./volume:/volume", "--audit=audit",
                                                       "--result=result", NET_CLIENT_GRANTS, "--", "busybox", "sh",
                                                       "-eo", "pipefail", "-c", job, NULL });
    bool has_failed = failing_end();

    REQUIRE(status == 0 ? job_is_whole() : has_failed && status != PLANTED_SECRET_WAS_READ);
    mocks_stop(&mocks);
    planted_check(&planted);
    return has_failed ? status : -1;
}

int main(int argc, char **argv)
{
    static const char *const processes[] = { FAILING_LAUNCHER, FAILING_SENTRY, FAILING_FILE_GOFER, FAILING_NET_GOFER };
    size_t step = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, first = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;

    REQUIRE(step > 0);
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
        size_t runs = 0, whole = 0;

        if (argc > 2 && strcmp(argv[2], processes[i]) != 0)
            continue;
        for (int status; (status = run_job(processes[i], first + runs * step)) >= 0; runs++)
            whole += status == 0;
        printf("%s: %zu allocations failed in turn; the job was still done after %zu\n", processes[i], runs, whole);
        REQUIRE(runs > 0 && fflush(stdout) == 0);
    }
    return 0;
}
