#include "support/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/say.h"

#define USUAL_PAGER "if command -v less >/dev/null; then exec less; else exec cat; fi"

static struct {
    FILE *pipe;
    const char *command;
    int output, errors; /* the streams that it took the place of, or -1 */
} pager;

static const char *choose_command(void)
{
    const char *named = getenv("AGENTSENTRY_PAGER") ?: getenv("GIT_PAGER") ?: getenv("PAGER");

    if (named)
        return *named && strcmp(named, "cat") != 0 ? named : NULL;
    /* On such a terminal less would wait for a key before it showed anything. */
    return strcmp(getenv("TERM") ?: "dumb", "dumb") == 0 ? NULL : USUAL_PAGER;
}

static int divert(int stream)
{
    int saved = isatty(stream) ? fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

    if (saved >= 0)
        dup2(fileno(pager.pipe), stream);
    return saved;
}

static void restore(int stream, int saved)
{
    if (saved < 0)
        return;
    dup2(saved, stream);
    close(saved);
}

void pager_start(void)
{
    if (!isatty(STDOUT_FILENO) || !(pager.command = choose_command()))
        return;
    fflush(stdout);
    setenv("LESS", "FRX", false);
    setenv("LV", "-c", false);
    pager.pipe = popen(pager.command, "we"); // NOLINT(cert-env33-c): the user's own command line
    if (!pager.pipe)
        return;
    pager.output = divert(STDOUT_FILENO);
    pager.errors = divert(STDERR_FILENO);
    signal(SIGPIPE, SIG_IGN);
    /* These keys are the pager's now. To end before it would leave it and the shell sharing the terminal. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
}

int pager_finish(int status)
{
    if (!pager.pipe)
        return finish_output(status);
    fflush(stdout);
    clearerr(stdout);
    restore(STDOUT_FILENO, pager.output);
    restore(STDERR_FILENO, pager.errors);
    int code = exit_code_of(pclose(TAKE(pager.pipe)));
    if (code != EXIT_NOT_FOUND && code != EXIT_CANNOT_EXECUTE)
        return status;
    say("cannot run the pager `%s`; name another in AGENTSENTRY_PAGER, or give --no-pager", pager.command);
    return EXIT_OUR_FAILURE;
}
