#include "settings/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "policy/path_text.h"

#define DEFAULT_TASK_LIMIT 4096

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .policy.fast_path = true,
        .policy.limits.tasks = DEFAULT_TASK_LIMIT,
        .policy.limits.memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES / 2,
    };
}

void settings_free(struct settings *settings)
{
    char *texts[] = {
        settings->workspace,   settings->name,       settings->rootfs,
        settings->directory,   settings->user,       settings->seccomp_profile,
        settings->result_file, settings->audit_file, settings->learn_file,
        settings->trace_file,
    };

    for (size_t index = 0; index < ARRAY_SIZE(texts); index++)
        mem_free(texts[index]);
    for (size_t index = 0; index < settings->given_count; index++)
        mem_free(settings->given[index].value);
    mem_free(settings->given);
    strings_free(&settings->hides);
    strings_free(&settings->shows);
    strings_free(&settings->file_variables);
    strings_free(&settings->variables);
    strings_free(&settings->callers_variables);
    strings_free(&settings->policy_files);
    strings_free(&settings->doubts);
    policy_destroy(&settings->policy);
}

int settings_host_path(const struct settings *settings, const char *text, char path[static PATH_MAX],
                       struct error *error)
{
    char current[PATH_MAX];
    const char *base = settings->base_folder;

    if (!*text)
        return error_set(error, "the path is empty");
    if (text[0] == '~' && (!text[1] || text[1] == '/')) {
        base = getenv("HOME");
        if (!base || base[0] != '/')
            return error_set(error, "HOME is not set, so ~ means nothing; write the whole path");
        text += strspn(text + 1, "/") + 1;
    } else if (text[0] != '/' && !base && !(base = getcwd(current, sizeof(current)))) {
        return error_set_errno(error, errno, "cannot find the current directory");
    }
    return path_text_join(path, base, text) ? 0 : error_set(error, "the path is too long");
}
