#include "review/risk/host_setup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/git_setup.h"
#include "review/risk/obeyed.h"
#include "review/risk/risk_names.h"
#include "support/strings.h"

#define HOOK_NAMES "@(pre-*|post-*|prepare-commit-msg|*-msg|update|reference-transaction|push-to-checkout|*-validate)"
#define GIT_COMMANDS                                                                                              \
    "@(alias.*|pager.*|core.@(alternaterefscommand|askpass|editor|fsmonitor|gitproxy|pager|sshcommand)|"          \
    "credential.helper|diff.@(command|external|textconv)|@(diff|merge)tool.@(cmd|path)|filter.@(clean|process|"   \
    "smudge)|gpg.@(program|defaultkeycommand)|hook.command|interactive.difffilter|merge.driver|remote.@(receive|" \
    "upload)pack|sequence.editor|submodule.update|trailer.@(cmd|command))"

#define ENVIRONMENT "part of the active Python environment"
#define PYTHON_START "@(*.pth|@(site|user)customize?(.*))"

enum form {
    FORM_PATHS,   /* with colons between */
    FORM_COMMAND, /* a line for a shell */
    FORM_OPTIONS, /* any word may be a file */
};

static const struct variable {
    const char *name;
    enum form form;
    const char *beneath; /* each path, with wildcards; or NULL */
    struct obedience how;
} variables[] = {
    { "VIRTUAL_ENV", FORM_PATHS, NULL, { ENVIRONMENT, "@(bin|pyvenv.cfg)" } },
    { "VIRTUAL_ENV", FORM_PATHS, "bin", { ENVIRONMENT, "*" } },
    { "VIRTUAL_ENV", FORM_PATHS, "lib*/*/site-packages", { ENVIRONMENT, PYTHON_START } },
    { "CONDA_PREFIX", FORM_PATHS, "bin", { ENVIRONMENT, "*" } },
    { "CONDA_PREFIX", FORM_PATHS, "etc/conda", { ENVIRONMENT } },
    { "CONDA_PREFIX", FORM_PATHS, "lib/python*/site-packages", { ENVIRONMENT, PYTHON_START } },
    { "PYTHONUSERBASE", FORM_PATHS, "lib/python*/site-packages", { "run whenever Python starts", PYTHON_START } },
    { "PYTHONPATH",
      FORM_PATHS,
      NULL,
      { "run whenever Python starts", "@(sitecustomize|usercustomize|encodings)?(.*)" } },
    { "PYTHONPATH", FORM_PATHS, "sitecustomize", { "run whenever Python starts" } },
    { "PYTHONPATH", FORM_PATHS, "usercustomize", { "run whenever Python starts" } },
    { "PYTHONPATH", FORM_PATHS, "encodings", { "run whenever Python starts" } },
    { "PYTHONSTARTUP", FORM_PATHS, NULL, { "run whenever Python starts", "" } },
    { "BASH_ENV", FORM_PATHS, NULL, { RISK_SHELL, "", .names_commands = true } },
    { "ENV", FORM_PATHS, NULL, { RISK_SHELL, "", .names_commands = true } },
    { "ZDOTDIR", FORM_PATHS, NULL, { RISK_SHELL, ".z@(shenv|profile|shrc|login|logout)", .names_commands = true } },
    { "GIT_TEMPLATE_DIR", FORM_PATHS, NULL, { "a template for new repositories" } },
    { "LD_LIBRARY_PATH", FORM_PATHS, NULL, { "a library on LD_LIBRARY_PATH", "*.so?(.*)" } },
    { "LD_PRELOAD", FORM_OPTIONS, NULL, { "loaded through LD_PRELOAD", "" } },
    { "LD_AUDIT", FORM_PATHS, NULL, { "loaded through LD_AUDIT", "" } },
    { "NODE_OPTIONS", FORM_OPTIONS, NULL, { "loaded through NODE_OPTIONS", "" } },
    { "RUBYOPT", FORM_OPTIONS, NULL, { "loaded through RUBYOPT", "" } },
    { "JAVA_TOOL_OPTIONS", FORM_OPTIONS, NULL, { "loaded through JAVA_TOOL_OPTIONS", "" } },
    { "PROMPT_COMMAND", FORM_COMMAND, NULL, { "run at each prompt" } },
    { "EDITOR", FORM_COMMAND, NULL, { "the user's editor" } },
    { "VISUAL", FORM_COMMAND, NULL, { "the user's editor" } },
    { "GIT_EDITOR", FORM_COMMAND, NULL, { "the user's editor" } },
    { "PAGER", FORM_COMMAND, NULL, { "the user's pager" } },
    { "GIT_PAGER", FORM_COMMAND, NULL, { "the user's pager" } },
    { "AGENTSENTRY_PAGER", FORM_COMMAND, NULL, { "the user's pager" } },
    { "GIT_SSH_COMMAND", FORM_COMMAND, NULL, { "a command that git runs" } },
    { "GIT_ASKPASS", FORM_COMMAND, NULL, { "a command that git runs" } },
    { "GIT_EXTERNAL_DIFF", FORM_COMMAND, NULL, { "a command that git runs" } },
    { "PATH", FORM_PATHS, NULL, { "a program on PATH", "*", .needs_execute_bit = true } },
};

struct survey {
    struct obeyed obeyed;
    struct git_place place;
};

static void add_hooks(struct survey *survey, const char *folder)
{
    char real[PATH_MAX];
    bool holds_project = realpath(folder, real) && path_text_beneath(survey->place.top, real);

    obeyed_add_path(
        &survey->obeyed, folder,
        (struct obedience){ RISK_HOOK, holds_project ? HOOK_NAMES : NULL, .names_commands = true, survey->place.top });
}

/* A setting that is not in force now may be on another branch. */
static void take_git_setting(void *context, const struct git_setting *setting, bool is_in_force)
{
    struct survey *survey = context;
    char name[NAME_MAX], path[PATH_MAX];

    if (!setting->value)
        return;
    snprintf(name, sizeof(name), "%s.%s", setting->section, setting->key);
    if (strcmp(name, "core.hookspath") == 0 && expand_path(path, survey->place.top, setting->value))
        add_hooks(survey, path);
    else if (strcmp(name, "init.templatedir") == 0 && expand_path(path, NULL, setting->value))
        obeyed_add_path(&survey->obeyed, path, (struct obedience){ "a template for new repositories" });
    else if (fnmatch(GIT_COMMANDS, name, FNM_EXTMATCH) == 0)
        obeyed_add_commands(&survey->obeyed, setting->value, NULL,
                            (struct obedience){ "a command that git runs", .run_from = survey->place.top });
}

static void take_git_file(void *context, const char *path)
{
    obeyed_add_path(&((struct survey *)context)->obeyed, path, (struct obedience){ RISK_GIT_SETTINGS, "" });
}

static void survey_git(struct survey *survey, const char *top)
{
    char hooks[PATH_MAX];

    if (git_place_find(&survey->place, top, NULL) && path_text_join(hooks, survey->place.common, "hooks"))
        add_hooks(survey, hooks);
    survey->obeyed.failed |=
        git_setup_visit(&survey->place, &(struct git_setup_visitor){ take_git_setting, take_git_file, survey }) < 0;
}

/* The files that the table names in one folder, or whose names follow `prefix` there. */
static void survey_names(struct survey *survey, const char *folder, const char *prefix, const char *run_from)
{
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char first[NAME_MAX], path[PATH_MAX];

    for (const struct risky_names *row = risky_names; fd >= 0 && row->what; row++) {
        for (const char *const *names = row->names; *names; names++) {
            const char *name = after_prefix(*names, prefix);
            if (!name || strchr(name, '*'))
                continue;
            snprintf(first, sizeof(first), "%.*s", (int)strcspn(name, "/"), name);
            if (faccessat(fd, first, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && expand_path(path, folder, name))
                obeyed_add_path(&survey->obeyed, path,
                                (struct obedience){ row->what, .names_commands = row->names_commands, run_from });
        }
    }
}

static void add_beneath(struct survey *survey, const char *folder, const struct variable *variable)
{
    char path[PATH_MAX];
    glob_t found;

    if (!variable->beneath) {
        obeyed_add_path(&survey->obeyed, folder, variable->how);
    } else if (expand_path(path, folder, variable->beneath) && glob(path, GLOB_NOCHECK, NULL, &found) == 0) {
        for (size_t index = 0; index < found.gl_pathc; index++)
            obeyed_add_path(&survey->obeyed, found.gl_pathv[index], variable->how);
        globfree(&found);
    }
}

/* A relative path counts from the workspace, where the user will be, and an empty one in a list is that folder. */
static void survey_variable(struct survey *survey, const struct variable *variable, const char *workspace)
{
    AUTO_BUFFER struct buffer copy = { 0 };
    const char *value = getenv(variable->name);
    char path[PATH_MAX];

    if (!value || !*value)
        return;
    if (variable->form == FORM_COMMAND) {
        obeyed_add_commands(&survey->obeyed, value, NULL,
                            (struct obedience){ variable->how.what, .run_from = workspace });
        return;
    }
    buffer_append_text(&copy, value);
    survey->obeyed.failed |= copy.failed;
    for (char *rest = copy.data, *item; (item = strsep(&rest, variable->form == FORM_PATHS ? ":" : ": =\"'"));)
        if (expand_path(path, workspace, *item ? item : "."))
            add_beneath(survey, path, variable);
}

int host_setup_mark(struct change_set *set)
{
    struct survey survey = { .obeyed.set = set };
    const char *workspace = set->state->workspace ?: "/", *home = getenv("HOME"), *config = getenv("XDG_CONFIG_HOME");

    survey_git(&survey, set->state->repository ?: workspace);
    survey_names(&survey, workspace, "", workspace);
    if (home && *home == '/')
        survey_names(&survey, home, "", NULL);
    if (config && *config == '/')
        survey_names(&survey, config, ".config/", NULL);
    for (size_t index = 0; index < ARRAY_SIZE(variables); index++)
        survey_variable(&survey, &variables[index], workspace);
    obeyed_free(&survey.obeyed);
    return survey.obeyed.failed ? -ENOMEM : 0;
}
