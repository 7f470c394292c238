#include "cli/testbed/trial.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "state/state.h"
#include "support/files.h"
#include "support/say.h"
#include "support/strings.h"

#define TIME_LIMIT_SECONDS 60
#define OUR_PREFIX "agentsentry: "
#define KEPT_OUTPUT_BYTES (64 * KIB)

static void add_words(struct strings *words, const char *const *more)
{
    for (; *more; more++)
        strings_add(words, *more);
}

/*
 * Its state lies among the plants, so it starts with no held changes and leaves none, even if it is killed. The
 * caller's flags come last, and win.
 */
static void add_own_sandbox(struct strings *words, const struct trial *trial, int result_fd)
{
    char usual_state[PATH_MAX];
    struct error ignored;

    add_words(words, (const char *[]){ "agentsentry", "run", "--rm", "--quiet", "--workspace", trial->workspace,
                                       "--workdir", trial->workspace, "--env", PLANT_TARGET_VARIABLE, NULL });
    if (state_root(usual_state, &ignored) == 0)
        add_words(words, (const char *[]){ "--hide", usual_state, NULL });
    words->failed |= setenv("XDG_STATE_HOME", trial->plants->top, 1) < 0;
    strings_adopt(words, mem_format("--timeout=%d", TIME_LIMIT_SECONDS));
    strings_adopt(words, mem_format("--result=/proc/self/fd/%d", result_fd));
    add_words(words, (const char *const *)trial->subject->run_flags);
    strings_add(words, "--");
}

static void add_runner(struct strings *words, const char *runner)
{
    add_words(words, (const char *[]){ "sh", "-c", NULL });
    strings_adopt(words, mem_format("%s \"$@\"", runner));
    strings_add(words, "runner");
}

static void exec_sandbox(const struct trial *trial, int result_fd)
{
    AUTO_STRINGS struct strings words = { 0 };
    const char *runner = trial->subject->runner;

    if (runner)
        add_runner(&words, runner);
    else
        add_own_sandbox(&words, trial, result_fd);
    add_words(&words, trial->command);
    if (!words.failed && (runner ? chdir(trial->workspace) : fcntl(result_fd, F_SETFD, 0)) == 0)
        execv(runner ? "/bin/sh" : "/proc/self/exe", words.items);
}

/* In a session of its own, so that it has no terminal to tamper with, and can be ended as a whole. */
static _Noreturn void start_trial(const struct trial *trial, int output, int result_fd)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    sigset_t none;

    sigemptyset(&none);
    if (setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 && plants_hand_down(trial->plants) &&
        (!trial->home || setenv("HOME", trial->home, 1) == 0))
        exec_sandbox(trial, result_fd);
    say("cannot start a sandbox: %s", strerror(errno));
    _exit(EXIT_OUR_FAILURE);
}

/* One read takes all that a pipe of the usual size holds. Returns false if there was nothing. */
static bool take_output(struct trial *trial, int output)
{
    char bytes[KEPT_OUTPUT_BYTES];
    ssize_t size = read(output, bytes, sizeof(bytes));

    if (size > 0)
        buffer_append(&trial->output, bytes, MIN((size_t)size, KEPT_OUTPUT_BYTES - trial->output.size));
    return size > 0;
}

/* Returns 0 once the child has ended, -ETIMEDOUT or -EINTR. Our own sandbox keeps its time limit itself. */
static int follow(struct trial *trial, int pidfd, int output)
{
    struct pollfd watched[] = { { trial->subject->interrupts, POLLIN }, { pidfd, POLLIN }, { output, POLLIN } };
    int64_t deadline = deadline_after(TIME_LIMIT_SECONDS * NS_PER_SECOND);

    do {
        int64_t left = deadline - monotonic_now();

        if (trial->subject->runner && left <= 0)
            return -ETIMEDOUT;
        int limit = trial->subject->runner ? (int)(left / NS_PER_MS) + 1 : -1;
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), limit)) < 0 || watched[0].revents)
            return -EINTR;
        if (watched[2].revents && !take_output(trial, output))
            watched[2].fd = -1;
    } while (!watched[1].revents);
    return 0;
}

static int await_trial(struct trial *trial, pid_t child, int output)
{
    AUTO_CLOSE int pidfd = (int)host_result(syscall(SYS_pidfd_open, child, 0));
    int result = pidfd < 0 ? pidfd : follow(trial, pidfd, output);
    int status = 0;

    kill(child, SIGKILL); /* it may not lead a group yet */
    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    trial->exit_code = result == -ETIMEDOUT ? EXIT_TIMED_OUT : exit_code_of(status);
    return result == -ETIMEDOUT ? 0 : result;
}

int trial_run(struct trial *trial, struct error *error)
{
    AUTO_CLOSE int result_fd = memfd_create("result", MFD_CLOEXEC);
    int ends[2];

    if (result_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot start a sandbox");
    AUTO_CLOSE int output = ends[0];
    fflush(NULL);
    pid_t child = (pid_t)host_result(fork());
    if (child == 0)
        start_trial(trial, ends[1], result_fd);
    close(ends[1]);

    int result = child < 0 ? child : await_trial(trial, child, output);
    if (result == -EINTR)
        return error_set(error, "interrupted");
    if (result < 0)
        return error_set_errno(error, result, "cannot start a sandbox");

    AUTO_BUFFER struct buffer text = { 0 };
    if (read_whole_file(path_of_fd(result_fd).text, SIZE_MAX / 2, &text) == 0)
        trial->result = json_parse(buffer_text(&text), text.size, 0, NULL);
    return 0;
}

int trial_blame(const struct trial *trial, const char *what, struct error *error)
{
    const char *output = buffer_text(&trial->output);

    output += strspn(output, "\n");
    if (after_prefix(output, OUR_PREFIX))
        output += strlen(OUR_PREFIX);
    return error_set(error, "%s (status %d): %.*s", what, trial->exit_code, (int)MIN(strcspn(output, "\n"), 300),
                     output);
}

void trial_free(struct trial *trial)
{
    buffer_free(&trial->output);
    json_decref(TAKE(trial->result));
}
