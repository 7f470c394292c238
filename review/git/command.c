#include "review/git/command.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/say.h"

static const char *const safeguards[] = {
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "core.fsmonitor=false",
    "protocol.allow=never",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsync=committed,reference",
};

/* A folder of the workspace may be on the PATH, and a guest may have put a `git` there. */
int git_find_program(const struct git_dir *dir, char path[static PATH_MAX], struct error *error)
{
    AUTO_FREE char *folders = mem_strdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
    const char *workspace = dir->set->state->workspace;
    struct stat status;
    char *rest = folders;

    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/' && realpath(folder, path) && !(workspace && path_text_beneath(path, workspace)) &&
            path_text_join(path, path, "git") && access(path, X_OK) == 0 && stat(path, &status) == 0 &&
            S_ISREG(status.st_mode))
            return 0;
    return error_set(error, folders ? "git is not installed on the host, or is not on the PATH" : "out of memory");
}

static void list_variables(const struct git_call *call, struct strings *variables)
{
    for (char **variable = environ; *variable; variable++)
        if (!after_prefix(*variable, "GIT_") || after_prefix(*variable, "GIT_AUTHOR_") ||
            after_prefix(*variable, "GIT_COMMITTER_"))
            strings_add(variables, *variable);
    strings_set_variables(variables, WORDS("LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
                                           "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1"));
    strings_set_variable(variables, "GIT_DIR", strlen("GIT_DIR"), call->scratch ?: call->dir->location);
    /* Otherwise git would go to the folder that core.worktree names, which may be gone. */
    if (call->work || !call->scratch)
        strings_set_variable(variables, "GIT_WORK_TREE", strlen("GIT_WORK_TREE"), call->work ?: call->dir->location);
    if (call->scratch)
        strings_set_variables(variables, WORDS("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
                                               "GIT_ATTR_NOSYSTEM=1", "HOME=/dev/null", "XDG_CONFIG_HOME=/dev/null"));
    if (call->variables)
        strings_set_variables(variables, call->variables);
}

static int open_input(const struct git_call *call)
{
    if (!call->input)
        return (int)host_result(open(call->input_file ?: "/dev/null", O_RDONLY | O_CLOEXEC));
    AUTO_CLOSE int fd = call->input->failed ? -ENOMEM : host_memfd("git-input");
    int result = fd < 0 ? fd : host_write_all(fd, buffer_text(call->input), call->input->size);
    return result < 0 ? result : (int)host_result(lseek(fd, 0, SEEK_SET)) ?: take_fd(&fd);
}

/* It has a session of its own and all of its input, so whatever ends us, it finishes and leaves no lock behind. */
static int start(const char *program, const struct git_call *call, const char *const *words,
                 const int streams[static 3])
{
    AUTO_STRINGS struct strings arguments = { 0 }, variables = { 0 };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;

    strings_add(&arguments, "git");
    for (size_t index = 0; index < ARRAY_SIZE(safeguards); index++) {
        strings_add(&arguments, "-c");
        strings_add(&arguments, safeguards[index]);
    }
    for (; *words; words++)
        strings_add(&arguments, *words);
    list_variables(call, &variables);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int failure = arguments.failed || variables.failed
                      ? ENOMEM
                      : posix_spawn_file_actions_addchdir_np(&actions, call->work ?: call->scratch ?: call->dir->location);
    for (int stream = 0; stream < 3 && !failure; stream++)
        failure = streams[stream] < 0 ? -streams[stream]
                                      : posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    failure = failure ?: posix_spawn(&pid, program, &actions, &attributes, arguments.items, variables.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure ? -failure : pid;
}

int git_quote_failure(int errors, const char *program, struct error *error)
{
    AUTO_BUFFER struct buffer said = { 0 };

    if (lseek(errors, 0, SEEK_SET) == 0)
        buffer_read(&said, errors, 64 * KIB);
    char *text = said.data;
    for (const char *line; text && (line = next_line(&text));)
        if (*line && !after_prefix(line, "warning: ") && !after_prefix(line, "hint: "))
            return error_set(error, "%s says: %s", program, after_prefix(line, "fatal: ") ?: line);
    return error_set(error, "%s has failed", program);
}

int git_status_of(struct git_call call, const char *const *words, struct error *error)
{
    char program[PATH_MAX];
    int status;

    if (git_find_program(call.dir, program, error) < 0)
        return -1;
    AUTO_CLOSE int input = open_input(&call), errors = host_memfd("git-errors");
    AUTO_CLOSE int output =
        call.output
            ? host_memfd("git-output")
            : (int)host_result(open(call.output_file ?: "/dev/null", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    int pid = start(program, &call, words, (int[]){ input, output, errors });
    int result = pid < 0 ? pid : (int)host_result(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)));
    if (result >= 0 && call.output) {
        buffer_truncate(call.output, 0);
        result = read_open_file(output, SIZE_MAX, call.output);
    }
    if (result < 0)
        return error_set_errno(error, result, "cannot run git %s", words[0]);
    if (status)
        git_quote_failure(errors, "git", error);
    return exit_code_of(status);
}

int git_run(struct git_call call, const char *const *words, struct error *error)
{
    return git_status_of(call, words, error) == 0 ? 0 : -1;
}
