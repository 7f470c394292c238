/*
 * Toolchains outside the system's trees: each folder of PATH, its libraries, and the installations that its links and
 * #! lines lead to. It errs towards showing too little, since a missing folder is explained and a leak is not.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "launcher/view/builder.h"
#include "launcher/view/installation.h"
#include "policy/path_text.h"
#include "state/personal.h"
#include "support/files.h"

#define MOST_FOLDERS 128
#define MOST_SCRIPTS_READ 256
#define MOST_ENTRIES_READ 1024

struct toolchain_search {
    struct view_builder *builder;
    struct strings folders; /* those searched so far */
};

static void add_program_folder(struct toolchain_search *search, const char *folder, bool is_trusted);

static bool is_in_workspace(const struct view_builder *builder, const char *path)
{
    return builder->workspace->path[0] && path_text_beneath(path, builder->workspace->path);
}

static bool resolve_folder(const char *folder, const char *name, char named[static PATH_MAX],
                           char real[static PATH_MAX])
{
    struct stat status;

    return path_text_join(named, folder, name) && stat(named, &status) == 0 && S_ISDIR(status.st_mode) &&
           realpath(named, real);
}

/* An application keeps its parts beside its program. A script among the user's own files is shown alone. */
static bool is_application_folder(const struct view_builder *builder, const char *folder)
{
    const char *in_home = builder->host_home[0] ? path_text_beneath(folder, builder->host_home) : NULL;

    return in_home && in_home[0] == '.' && strchr(in_home, '/') && !folder_is_broad(folder);
}

/* A guest may have planted what is in the workspace, so a link there leads only to a toolchain that is no project's. */
static void add_program(struct toolchain_search *search, const char *named, bool is_trusted)
{
    struct view_builder *builder = search->builder;
    char real[PATH_MAX], folder[PATH_MAX], prefix[PATH_MAX];
    struct stat status;

    if (stat(named, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111) || !realpath(named, real) ||
        !path_text_join(folder, real, "..") || view_is_off_limits(builder, real))
        return;

    bool has_prefix = installation_prefix_of(folder, prefix);
    if (!is_trusted && (!has_prefix || folder_has(prefix, "pyvenv.cfg") || folder_has(prefix, "conda-meta") ||
                        !installation_fills(prefix))) {
        view_add_base_python(builder, named);
        return;
    }
    if (installation_node_modules(real, prefix))
        view_show(builder, prefix, false);
    else if (has_prefix)
        add_program_folder(search, folder, true);
    else if (is_application_folder(builder, folder))
        view_show(builder, folder, false);
    view_show(builder, real, true);
    view_show_links(builder, named);
}

/* The interpreter is often a link within a virtual environment, which is needed as well as what the link leads to. */
static void add_interpreter(struct toolchain_search *search, int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char line[256], interpreter_folder[PATH_MAX], prefix[PATH_MAX];
    ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

    line[MAX(size, 0)] = '\0';
    if (!after_prefix(line, "#!"))
        return;

    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
    if (interpreter[0] != '/' || view_find_showing(search->builder, interpreter))
        return;
    if (path_text_join(interpreter_folder, interpreter, "..") && installation_prefix_of(interpreter_folder, prefix))
        add_program_folder(search, interpreter_folder, true);
    add_program(search, interpreter, true);
}

static void follow_programs(struct toolchain_search *search, const char *folder, bool read_scripts)
{
    bool is_trusted = !is_in_workspace(search->builder, folder);
    int scripts_left = read_scripts && is_trusted ? MOST_SCRIPTS_READ : 0;
    AUTO_LISTING DIR *listing = opendir(folder);

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        char path[PATH_MAX], text[2];

        if (entry->d_type == DT_REG && scripts_left > 0) {
            scripts_left--;
            add_interpreter(search, dirfd(listing), entry->d_name);
        } else if (entry->d_type != DT_REG && readlinkat(dirfd(listing), entry->d_name, text, sizeof(text)) > 0 &&
                   (text[0] == '/' || text[0] == '.') && path_text_join(path, folder, entry->d_name)) {
            add_program(search, path, is_trusted);
            if (scripts_left-- > 0)
                add_interpreter(search, dirfd(listing), entry->d_name);
        }
    }
}

/* rustup's programs find their toolchains through a variable that the guest does not get, or else in ~/.rustup. */
static void add_rustup_home(struct view_builder *builder)
{
    const char *moved = getenv("RUSTUP_HOME");
    char named[PATH_MAX], real[PATH_MAX], usual[PATH_MAX];

    if (!resolve_folder(builder->host_home[0] ? builder->host_home : "/", moved ? moved : ".rustup", named, real))
        return;
    view_show(builder, real, false);
    if (path_text_join(usual, builder->plan->home, ".rustup") && strcmp(usual, real) != 0 &&
        !is_in_workspace(builder, usual))
        view_add_link(builder, usual, real, POLICY_ORIGIN_TOOLCHAIN);
}

/* Such as ~/code, or a ~/bin into which repositories were cloned. */
static bool holds_projects(const struct view_builder *builder, const char *folder)
{
    const char *workspace = builder->workspace->path;
    bool holds = workspace[0] && path_text_beneath(workspace, folder);
    AUTO_LISTING DIR *listing = opendir(folder);
    char path[PATH_MAX];

    for (const struct dirent *entry; !holds && (entry = listing_next(listing));)
        holds = (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && entry->d_name[0] != '.' &&
                path_text_join(path, folder, entry->d_name) && folder_has(path, ".git");
    return holds;
}

static void show_programs_alone(struct toolchain_search *search, const char *folder)
{
    AUTO_LISTING DIR *listing = opendir(folder);
    char path[PATH_MAX];
    int left = MOST_ENTRIES_READ;

    for (const struct dirent *entry; left-- > 0 && (entry = listing_next(listing));) {
        struct stat status;

        if (!path_text_join(path, folder, entry->d_name) || lstat(path, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode) && (status.st_mode & 0111))
            view_show(search->builder, path, true);
        else if (S_ISLNK(status.st_mode))
            add_program(search, path, true);
    }
}

static void add_program_folder(struct toolchain_search *search, const char *folder, bool is_trusted)
{
    struct view_builder *builder = search->builder;
    char named[PATH_MAX], real[PATH_MAX], prefix[PATH_MAX];

    if (!resolve_folder("/", folder, named, real) || view_is_off_limits(builder, real) || folder_is_broad(real))
        return;

    const struct policy_mount *shown = view_find_showing(builder, real);
    if (!is_trusted && !shown)
        return;
    if (strcmp(named, real) != 0)
        view_show_links(builder, named);
    if (search->folders.count == MOST_FOLDERS || strings_contain(&search->folders, real))
        return;
    strings_add(&search->folders, real);
    if (folder_has(real, "rustup"))
        add_rustup_home(builder);

    shown = view_find_showing(builder, real);
    if (shown && shown->origin == POLICY_ORIGIN_SYSTEM)
        return;

    bool has_prefix = !shown && installation_prefix_of(real, prefix);
    bool is_whole = has_prefix && (installation_node_modules(real, prefix) || installation_fills(prefix));
    if (is_whole)
        view_show(builder, prefix, false);
    else if (has_prefix)
        view_show_installation(builder, prefix);
    if (!shown && !is_whole && holds_projects(builder, real))
        show_programs_alone(search, real);
    else
        view_show(builder, real, false);
    follow_programs(search, real, !is_whole);
}

void view_add_toolchains(struct view_builder *builder)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *copy = mem_strdup(variable ? variable : "");
    struct toolchain_search search = { .builder = builder };
    char named[PATH_MAX];

    policy_sort_mounts(builder->policy);
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
        if (folder[0] == '/' && path_text_join(named, "/", folder))
            add_program_folder(&search, named, !is_in_workspace(builder, named));
    view_add_virtual_environments(builder);
    builder->failed |= !copy || search.folders.failed;
    strings_free(&search.folders);
}
