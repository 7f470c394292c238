#include "cli/oci/hooks.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/config.h"
#include "support/say.h"

#define OUTPUT_SHOWN 400

struct hook {
    const char *path;
    int timeout_seconds;  /* 0 for none */
    bool has_environment; /* or else it has ours */
    struct strings arguments, environment;
};

static void hook_free(struct hook *hook)
{
    strings_free(&hook->arguments);
    strings_free(&hook->environment);
}

static int hook_read(struct hook *hook, const json_t *entry, struct error *error)
{
    if (config_unpack(entry, "a hook", error, "{ss s?i}", "path", &hook->path, "timeout", &hook->timeout_seconds) < 0 ||
        config_strings(entry, "args", &hook->arguments, error) < 0 ||
        config_strings(entry, "env", &hook->environment, error) < 0)
        return -1;
    if (hook->path[0] != '/')
        return error_set(error, "the hook %s needs an absolute path", hook->path);
    if (hook->arguments.count == 0)
        strings_add(&hook->arguments, hook->path);
    hook->has_environment = json_object_get(entry, "env");
    return 0;
}

int hooks_check(const json_t *config, struct error *error)
{
    static const char *const refused[] = { "createContainer", "startContainer" };
    static const char *const stages[] = { "prestart", "createRuntime", "poststart", "poststop" };

    for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
        if (json_array_size(config_at(config, "hooks", refused[i])) > 0)
            return error_set(error, "%s hooks are not supported: the container has no mounts on the host", refused[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
        const json_t *hooks = config_at(config, "hooks", stages[i]);
        for (size_t index = 0; index < json_array_size(hooks); index++) {
            CLEANUP(hook_free) struct hook hook = { 0 };
            if (hook_read(&hook, json_array_get(hooks, index), error) < 0)
                return -1;
        }
    }
    return 0;
}

static int spawn_with(const struct hook *hook, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int result = posix_spawn(pid, hook->path, &actions, NULL, (char **)strings_list(&hook->arguments),
                             hook->has_environment ? (char **)strings_list(&hook->environment) : environ);
    posix_spawn_file_actions_destroy(&actions);
    return -result;
}

static bool ends_in_time(pid_t pid, int seconds)
{
    AUTO_CLOSE int pidfd = seconds > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    struct pollfd end = { .fd = pidfd, .events = POLLIN };

    return pidfd < 0 || ppoll(&end, 1, &(struct timespec){ .tv_sec = seconds }, NULL) != 0;
}

/* Files stand in for pipes, so that neither side can hold the other up. A failure has the end of its output. */
static int hook_run(const struct hook *hook, const char *state, struct error *error)
{
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    char said[OUTPUT_SHOWN + 1] = "";
    int status = 0;
    pid_t pid;

    int result = input < 0 || output < 0 ? -errno : (int)host_result(pwrite(input, state, strlen(state), 0));
    if (result < 0 || (result = spawn_with(hook, input, output, &pid)) < 0)
        return error_set_errno(error, result, "cannot run %s", hook->path);
    bool is_late = !ends_in_time(pid, hook->timeout_seconds);
    if (is_late)
        kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (is_late)
        return error_set(error, "%s ran past its timeout of %d s", hook->path, hook->timeout_seconds);
    if (status == 0)
        return 0;
    off_t size = lseek(output, 0, SEEK_END);
    ssize_t length = pread(output, said, OUTPUT_SHOWN, MAX(size - OUTPUT_SHOWN, 0));
    if (length > 0 && said[length - 1] == '\n')
        said[length - 1] = '\0';
    return error_set(error, "%s failed: %s", hook->path, *said ? said : "it said nothing");
}

int hooks_run(const struct container *container, const char *stage, enum container_status status, struct error *error)
{
    const json_t *hooks = config_at(container_config(container), "hooks", stage);
    AUTO_JSON json_t *state = container_state(container, status);
    AUTO_BUFFER struct buffer input = { 0 };

    json_append_line(&input, state, JSON_COMPACT);
    for (size_t index = 0; index < json_array_size(hooks); index++) {
        CLEANUP(hook_free) struct hook hook = { 0 };
        if (hook_read(&hook, json_array_get(hooks, index), error) < 0 ||
            hook_run(&hook, buffer_text(&input), error) < 0)
            return error_prefix(error, "%s hook", stage);
    }
    return 0;
}

void hooks_run_or_warn(const struct container *container, const char *stage, enum container_status status)
{
    struct error error;

    if (hooks_run(container, stage, status, &error) < 0)
        say("%s", error.message);
}
