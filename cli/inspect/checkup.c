#include "cli/inspect/checkup.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/host.h"
#include "support/say.h"
#include "support/strings.h"

#define GREETING "a guest ran"

static _Noreturn void become_launcher(bool may_lack_layers, int output)
{
    char *option = may_lack_layers ? "--security-opt=outer-layers=none" : "--security-opt=seccomp=unconfined";
    char *script = "echo " GREETING " | cat >/tmp/said && cat /tmp/said";
    char *words[] = { "agentsentry", "run", "--rm", "--quiet", "--workspace-mode=none", "--timeout=60", option, "--",
                      "/bin/sh",     "-c",  script, NULL };
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execv("/proc/self/exe", words);
    perror("cannot start /proc/self/exe");
    _exit(EXIT_OUR_FAILURE);
}

static int explain(const char *output, int status, struct error *error)
{
    AUTO_BUFFER struct buffer shown = { 0 };
    const char *ours = after_prefix(output, "agentsentry: ");
    const char *line = ours ? ours : output;

    buffer_append_printable(&shown, line, strcspn(line, "\n"));
    return error_set(error, "status %d: %s", exit_code_of(status), shown.size ? buffer_text(&shown) : "no output");
}

int checkup_run(bool may_lack_layers, struct error *error)
{
    AUTO_CLOSE int output = host_memfd("checkup");
    char text[512] = "";
    int status;

    if (output < 0)
        return error_set_errno(error, output, "cannot make a file in memory");
    pid_t child = fork();
    if (child == 0)
        become_launcher(may_lack_layers, output);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || pread(output, text, sizeof text - 1, 0) < 0)
        return error_set_errno(error, errno, "cannot start a run");
    return status == 0 && strstr(text, GREETING "\n") ? 0 : explain(text, status, error);
}
