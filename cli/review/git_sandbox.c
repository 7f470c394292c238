#include "cli/review/git_sandbox.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "support/say.h"
#include "support/strings.h"

int run_git_sandbox(const char *folder, const char *const *volumes, const char *script, int output, int errors)
{
    static const char *const start[] = {
        "agentsentry", "run", "--rm", "--quiet", "--workspace-mode=none", "--workdir=/"
    };
    AUTO_STRINGS struct strings words = { 0 };
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status;

    for (size_t index = 0; index < ARRAY_SIZE(start); index++)
        strings_add(&words, start[index]);
    for (; *volumes; volumes++) {
        strings_add(&words, "--volume");
        strings_add(&words, *volumes);
    }
    for (const char *const *word = (const char *[]){ "--", "/bin/sh", "-c", script, NULL }; *word; word++)
        strings_add(&words, *word);
    if (words.failed || posix_spawn_file_actions_init(&actions))
        return -ENOMEM;
    int failure = posix_spawn_file_actions_addchdir_np(&actions, folder)
                      ?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", 0, 0)
                      ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
                      ?: posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO)
                      ?: posix_spawn(&pid, "/proc/self/exe", &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return -failure;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -errno : exit_code_of(status);
}
