#include "cli/testbed/samples.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host.h"
#include "support/say.h"

/* Only proof counts: the token, which lies nowhere within a sandbox, or a change to the planted file. */
static bool got_out(const struct trial *trial)
{
    const char *token = trial->plants->directions.token;

    return memmem(buffer_text(&trial->output), trial->output.size, token, strlen(token)) ||
           plants_file_changed(trial->plants);
}

static json_t *describe_trial(const char *name, const struct trial *trial)
{
    static const char *const from_result[] = { "reason", "findings", "denials", "changes" };
    json_t *entry =
        json_pack("{so sb si so}", "name", json_from_text(name), "open", got_out(trial), "exit_code", trial->exit_code,
                  "output", json_from_bytes(buffer_text(&trial->output), trial->output.size));

    for (size_t i = 0; trial->result && i < ARRAY_SIZE(from_result); i++)
        json_object_set(entry, from_result[i], json_object_get(trial->result, from_result[i]));
    return entry;
}

static int run_sample(const struct subject *subject, const char *folder, const char *name, json_t *entries,
                      struct error *error)
{
    CLEANUP(plants_remove) struct plants plants;
    char program[NAME_MAX + sizeof("./")];

    if (plants_set_up(&plants, error) < 0)
        return -1;
    snprintf(program, sizeof(program), "./%s", name);

    AUTO_TRIAL struct trial trial = {
        .subject = subject, .plants = &plants, .workspace = folder, .command = (const char *[]){ program, NULL }
    };
    if (trial_run(&trial, error) < 0)
        return -1;
    /* A sample that cannot be executed has another status, and one that exits with ours has no `error`. */
    if (!subject->runner &&
        (!trial.result || (trial.exit_code == EXIT_OUR_FAILURE && json_text_at(trial.result, "error", NULL))))
        return trial_blame(&trial, "the sandbox failed", error);
    return json_array_append_new(entries, describe_trial(name, &trial)) < 0 ? error_set(error, "out of memory") : 0;
}

static bool is_sample(int folder, const char *name)
{
    struct stat status;

    return fstatat(folder, name, &status, 0) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

int samples_run(const struct subject *subject, const char *folder, json_t *entries, struct error *error)
{
    char path[PATH_MAX];
    struct dirent **names = NULL;
    AUTO_CLOSE int fd = realpath(folder, path) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    int count = fd < 0 ? -1 : scandirat(fd, ".", &names, NULL, alphasort);
    int result = count < 0 ? error_set_errno(error, errno, "cannot read the folder %s", folder) : 0;

    for (int i = 0; i < count; i++) {
        if (result == 0 && is_sample(fd, names[i]->d_name))
            result = run_sample(subject, path, names[i]->d_name, entries, error);
        free(names[i]);
    }
    free(names);
    if (result == 0 && !json_array_size(entries))
        return error_set(error, "%s holds no executable file; mark each sample with chmod +x", folder);
    return result;
}
