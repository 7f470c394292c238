/*
 * The Python behind a project's virtual environment, which works without being on PATH. A guest or a stranger may have
 * made the environment, so all that it can bring into view is an interpreter and that interpreter's libraries.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/listing.h"
#include "launcher/view/builder.h"
#include "launcher/view/installation.h"
#include "policy/path_text.h"
#include "support/files.h"

/* Start-up must not grow with the workspace. For an environment that this misses, the refusal names the flag. */
#define MOST_ENTRIES_READ 128
#define LARGEST_SETTINGS (16 * KIB)

static const char *const usual_names[] = { ".venv", "venv", "env" };
static const char *const interpreter_names[] = { "python", "python3" };

/* "python3.13t" and "pypy3", but not "python-backup". */
static bool is_interpreter_name(const char *name)
{
    const char *version = after_prefix(name, "python") ?: after_prefix(name, "pypy") ?: after_prefix(name, "graalpy");

    return version && !version[strspn(version, "0123456789.dmt")];
}

void view_add_base_python(struct view_builder *builder, const char *named)
{
    char real[PATH_MAX], folder[PATH_MAX], prefix[PATH_MAX];
    struct stat status;

    if (!realpath(named, real) || !is_interpreter_name(path_text_last_name(real)) || stat(real, &status) < 0 ||
        !S_ISREG(status.st_mode) || !(status.st_mode & 0111) || !path_text_join(folder, real, "..") ||
        !installation_prefix_of(folder, prefix) || folder_has(prefix, "pyvenv.cfg") ||
        view_is_off_limits(builder, real))
        return;
    if (!view_find_showing(builder, real)) {
        /* conda's root holds every other environment as well. */
        if (installation_fills(prefix) && !folder_has(prefix, "conda-meta")) {
            view_show(builder, prefix, false);
        } else {
            view_show_part(builder, prefix, "lib");
            view_show_part(builder, prefix, "lib64");
            view_show_part(builder, prefix, "include");
            view_show_part(builder, prefix, "ssl/cacert.pem");
            view_show(builder, real, true);
        }
    }
    view_show_links(builder, named);
}

static void add_interpreters_in(struct view_builder *builder, const char *folder)
{
    char path[PATH_MAX];

    for (size_t index = 0; index < ARRAY_SIZE(interpreter_names); index++)
        if (path_text_join(path, folder, interpreter_names[index]))
            view_add_base_python(builder, path);
}

/* An environment made with --copies has no link to its Python, which only this setting names. */
static void follow_home_setting(struct view_builder *builder, const char *settings)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (read_whole_file(settings, LARGEST_SETTINGS, &content) < 0)
        return;
    for (char *text = content.data, *line; (line = next_line(&text));) {
        if (after_prefix(line, "home = /")) {
            add_interpreters_in(builder, strchr(line, '/'));
            return;
        }
    }
}

static void add_environment(struct view_builder *builder, const char *folder, const char *name)
{
    char environment[PATH_MAX], path[PATH_MAX], real[PATH_MAX];
    struct stat status;

    if (!path_text_join(environment, folder, name) || !path_text_join(path, environment, "pyvenv.cfg") ||
        lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || !realpath(path, real) ||
        !path_text_beneath(real, builder->workspace->path))
        return;
    follow_home_setting(builder, path);
    if (path_text_join(path, environment, "bin"))
        add_interpreters_in(builder, path);
}

static void try_usual_names(struct view_builder *builder, const char *folder)
{
    for (size_t index = 0; index < ARRAY_SIZE(usual_names); index++)
        add_environment(builder, folder, usual_names[index]);
}

void view_add_virtual_environments(struct view_builder *builder)
{
    const char *workspace = builder->workspace->path;
    char folder[PATH_MAX];

    if (!workspace[0])
        return;
    try_usual_names(builder, workspace);
    if (getcwd(folder, sizeof(folder)))
        for (; *(path_text_beneath(folder, workspace) ?: ""); path_text_go_up(folder))
            try_usual_names(builder, folder);

    AUTO_LISTING DIR *listing = opendir(workspace);
    int left = MOST_ENTRIES_READ;
    for (const struct dirent *entry; left-- > 0 && (entry = listing_next(listing));) {
        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
            is_one_of(entry->d_name, (const char *[]){ ".git", ".venv", "venv", "env", NULL }) ||
            !path_text_join(folder, workspace, entry->d_name))
            continue;
        add_environment(builder, folder, ".");
        try_usual_names(builder, folder);
    }
}
