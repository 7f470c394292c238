#include "cli/testbed/trial.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/support/say.h"

#define TIME_LIMIT "60s"
#define RUNNER_LIMIT_MS 70000
#define KEPT_OUTPUT_BYTES (64 * KIB)

static void exec_sandbox(const struct trial *trial, int result_fd)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (trial->runner) {
        buffer_format(&text, "%s \"$@\"", trial->runner);
        execl("/bin/sh", "sh", "-c", buffer_text(&text), "sh", trial->program, trial->argument, NULL);
        return;
    }
    buffer_format(&text, "/proc/self/fd/%d", result_fd);
    if (fcntl(result_fd, F_SETFD, 0) == 0)
        execl("/proc/self/exe", "agentsentry", "run", "--rm", "--quiet", "--workspace", ".", "--timeout", TIME_LIMIT,
              "--output-limit", "64m", "--result", buffer_text(&text), "--", trial->program, trial->argument, NULL);
}

/* In a session of its own, so that it has no terminal to tamper with, and can be ended as a whole. */
static _Noreturn void start_trial(const struct trial *trial, int output, int result_fd)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (setsid() >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && (trial->plants ? plants_enter(trial->plants) : chdir(trial->folder) == 0))
        exec_sandbox(trial, result_fd);
    _exit(EXIT_OUR_FAILURE);
}

static int await_trial(pid_t child)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    bool has_ended = TEMP_FAILURE_RETRY(poll(&(struct pollfd){ pidfd, POLLIN }, 1, RUNNER_LIMIT_MS)) == 1;
    int status = 0;

    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!has_ended)
        return EXIT_TIMED_OUT;
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int trial_run(struct trial *trial, struct error *error)
{
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int result_fd = memfd_create("result", MFD_CLOEXEC);
    char *kept = buffer_extend(&trial->output, KEPT_OUTPUT_BYTES);

    fflush(NULL);
    pid_t child = kept && output >= 0 && result_fd >= 0 && fcntl(output, F_SETFL, O_APPEND) == 0 ? fork() : -1;
    if (child < 0)
        return error_set_errno(error, errno, "cannot start a sandbox for %s", trial->program);
    if (child == 0)
        start_trial(trial, output, result_fd);
    trial->exit_code = await_trial(child);

    ssize_t size = pread(output, kept, KEPT_OUTPUT_BYTES, 0);
    buffer_truncate(&trial->output, MAX(size, 0));
    trial->result = json_loadfd(result_fd, 0, NULL);
    return 0;
}

void trial_free(struct trial *trial)
{
    buffer_free(&trial->output);
    json_decref(TAKE(trial->result));
}
