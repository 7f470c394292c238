/* Notices and requests to the real launcher, with all its records on, from a process in the sentry's place. */
#include <unistd.h>

#include "base/host.h"
#include "launcher/confined.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/launcher_client.h"
#include "tests/fuzz/support/planted.h"

static struct wire_reader input;

pid_t __wrap_sentry_start(struct sentry_config given, int errors, struct error *error);

pid_t __wrap_sentry_start(struct sentry_config given, int errors, struct error *error)
{
    const struct sentry_config *config = &given;
    const int kept[] = { config->control_fd, config->request_fd };
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    host_close_others(kept, ARRAY_SIZE(kept));
    while (read_has_more(&input)) {
        if (input_rarely(&input, 8))
            launcher_client_ask_any(config->request_fd, &input);
        else
            launcher_client_tell_any(config->control_fd, &input);
    }
    _exit(0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct planted planted;

    input = wire_reader_on(data, size);
    planted_make(&planted);
    scratch_run((const char *[]){ "run", "--rm", "--workspace=granted", "--hide=secret", "--volume=./shown:/shown:ro",
                                  "--trace", "--trace-file=trace", "--audit=audit", "--result=result", "--learn=learnt",
                                  "--", "true", NULL });
    /* It is written last, so a launcher that crashed has left it empty. */
    struct stat result;
    REQUIRE(stat("result", &result) == 0 && result.st_size > 0);
    planted_check(&planted);
}
