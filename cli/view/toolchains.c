/*
 * Toolchains outside the system's trees: each folder of PATH, its libraries, and the installations that its links and
 * #! lines lead to. It errs towards showing too little, since a missing folder is explained and a leak is not.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/support/files.h"
#include "cli/view/builder.h"
#include "policy/path_text.h"

#define MOST_FOLDERS 128
#define MOST_SCRIPTS_READ 256
#define MOST_LINKS_IN_A_PATH 40

static const char *const program_folder_names[] = { "bin", "sbin", "shims", "condabin", ".bin", NULL };

/* A folder that has one of these is an installation, and is shown whole. */
static const char *const installation_marks[] = {
    "pyvenv.cfg",   "conda-meta", "lib/node_modules", "lib/jvm.cfg", "pkg/tool",       "lib/rustlib", "bin/rustup",
    ".crates.toml", "shims",      "Cellar",           "tools/image", "install/global", NULL,
};

/* What is shown beside the programs of any other prefix. */
static const char *const library_folders[] = { "lib", "lib64", "libexec", "include", "share", NULL };

/* Folders that hold too much else ever to be shown whole, beside $HOME and what lies above it. */
static const char *const broad_in_home[] = { ".local", ".local/share", ".local/state", ".config", ".cache", NULL };
static const char *const broad_elsewhere[] = {
    "/home", "/root", "/tmp", "/var", "/var/tmp", "/var/lib", "/run", "/mnt", "/media", "/srv", NULL,
};

struct toolchain_search {
    struct view_builder *builder;
    struct strings folders; /* those searched so far */
};

static void add_program_folder(struct toolchain_search *search, const char *folder, bool is_trusted);

static bool is_broad(const struct view_builder *builder, const char *folder)
{
    const char *home = builder->host_home[0] ? builder->host_home : "/";
    const char *in_home = path_text_beneath(folder, home);
    const char *in_homes = path_text_beneath(folder, "/home");

    return path_text_beneath(home, folder) || is_one_of(folder, broad_elsewhere) ||
           (in_home && is_one_of(in_home, broad_in_home)) || (in_homes && !strchr(in_homes, '/'));
}

static bool is_installation(const struct view_builder *builder, const char *folder)
{
    if (is_broad(builder, folder))
        return false;
    for (const char *const *mark = installation_marks; *mark; mark++)
        if (folder_has(folder, *mark))
            return true;
    return false;
}

static bool is_in_workspace(const struct view_builder *builder, const char *path)
{
    return builder->workspace->path[0] && path_text_beneath(path, builder->workspace->path);
}

static bool is_off_limits(const struct view_builder *builder, const char *path)
{
    return path_text_beneath(path, "/proc") || path_text_beneath(path, "/sys") || path_text_beneath(path, "/dev") ||
           policy_hide_above(builder->policy, path);
}

/* `path` has no link in it. Toolchain entries beneath it become spare, and go. */
static void show(struct view_builder *builder, const char *path, bool is_file)
{
    struct policy *policy = builder->policy;

    if (view_find_showing(builder, path) || is_broad(builder, path) || is_off_limits(builder, path))
        return;
    for (size_t index = policy->mount_count; index-- > 0;)
        if (policy->mounts[index].origin == POLICY_ORIGIN_TOOLCHAIN &&
            path_text_beneath(policy->mounts[index].guest_path, path))
            policy_remove_mount(policy, index);
    view_add_vanishing(builder, path, POLICY_ORIGIN_TOOLCHAIN, is_file);
}

/* Gives the guest each link on the way to `path`, so that the name leads where it does on the host. */
static void show_links(struct view_builder *builder, const char *path)
{
    char walked[PATH_MAX] = "/", rest[2 * PATH_MAX], text[PATH_MAX];
    int links = 0;

    strcpy(rest, path);
    for (char *next = rest, *name; (name = strsep(&next, "/"));) {
        if (!path_text_join(walked, walked, name))
            return;

        ssize_t length = readlink(walked, text, sizeof(text) - 1);
        if (length <= 0)
            continue;
        text[length] = '\0';
        if (++links > MOST_LINKS_IN_A_PATH || (next && strlen(next) >= PATH_MAX) || is_off_limits(builder, walked))
            return;

        const struct policy_mount *same = policy_mount_of(builder->policy, walked);
        if (!view_find_showing(builder, walked) && !(same && strcmp(same->guest_path, walked) == 0))
            view_add_link(builder, walked, text, POLICY_ORIGIN_TOOLCHAIN);
        memmove(rest + length + 1, next ? next : "", next ? strlen(next) + 1 : 1);
        *(char *)mempcpy(rest, text, length) = '/';
        next = rest;
        path_text_join(walked, walked, text[0] == '/' ? "/" : "..");
    }
}

static bool resolve_folder(const char *folder, const char *name, char named[static PATH_MAX],
                           char real[static PATH_MAX])
{
    struct stat status;

    return path_text_join(named, folder, name) && stat(named, &status) == 0 && S_ISDIR(status.st_mode) &&
           realpath(named, real);
}

static void show_folder(struct view_builder *builder, const char *folder, const char *name)
{
    char named[PATH_MAX], real[PATH_MAX];

    if (!resolve_folder(folder, name, named, real))
        return;
    show(builder, real, false);
    show_links(builder, named);
}

/* The prefix of a folder such as bin/, if it is one. */
static bool find_prefix(const char *folder, char prefix[static PATH_MAX])
{
    return is_one_of(path_text_last_name(folder), program_folder_names) && path_text_join(prefix, folder, "..");
}

/* An application keeps its parts beside its program. A script among the user's own files is shown alone. */
static bool is_application_folder(const struct view_builder *builder, const char *folder)
{
    const char *in_home = builder->host_home[0] ? path_text_beneath(folder, builder->host_home) : NULL;

    return in_home && in_home[0] == '.' && strchr(in_home, '/') && !is_broad(builder, folder);
}

/* A guest may have planted what is in the workspace, so from there only an installation is followed to. */
static void add_program(struct toolchain_search *search, const char *named, bool is_trusted)
{
    struct view_builder *builder = search->builder;
    char real[PATH_MAX], folder[PATH_MAX], prefix[PATH_MAX];
    struct stat status;

    if (stat(named, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111) || !realpath(named, real) ||
        !path_text_join(folder, real, "..") || is_off_limits(builder, real))
        return;

    bool has_prefix = find_prefix(folder, prefix);
    bool is_installed = has_prefix && (is_installation(builder, prefix) || folder_has(prefix, "bin/python3"));
    if (!is_trusted && !is_installed)
        return;
    if (has_prefix)
        add_program_folder(search, folder, true);
    else if (is_application_folder(builder, folder))
        show(builder, folder, false);
    show(builder, real, true);
    show_links(builder, named);
}

/* The interpreter is often a link within a virtual environment, which is needed as well as what the link leads to. */
static void add_interpreter(struct toolchain_search *search, int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char line[256], interpreter_folder[PATH_MAX];
    ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

    line[MAX(size, 0)] = '\0';
    if (!after_prefix(line, "#!"))
        return;

    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
    if (interpreter[0] != '/' || view_find_showing(search->builder, interpreter))
        return;
    if (path_text_join(interpreter_folder, interpreter, "..") &&
        is_one_of(path_text_last_name(interpreter_folder), program_folder_names))
        add_program_folder(search, interpreter_folder, true);
    add_program(search, interpreter, true);
}

static void follow_programs(struct toolchain_search *search, const char *folder, bool read_scripts)
{
    bool is_trusted = !is_in_workspace(search->builder, folder);
    int scripts_left = read_scripts && is_trusted ? MOST_SCRIPTS_READ : 0;
    DIR *listing = opendir(folder);

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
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
    if (listing)
        closedir(listing);
}

/* rustup's programs find their toolchains through a variable that the guest does not get, or else in ~/.rustup. */
static void add_rustup_home(struct view_builder *builder)
{
    const char *moved = getenv("RUSTUP_HOME");
    char named[PATH_MAX], real[PATH_MAX], usual[PATH_MAX];

    if (!resolve_folder(builder->host_home[0] ? builder->host_home : "/", moved ? moved : ".rustup", named, real))
        return;
    show(builder, real, false);
    if (path_text_join(usual, builder->plan->home, ".rustup") && strcmp(usual, real) != 0 &&
        !is_in_workspace(builder, usual))
        view_add_link(builder, usual, real, POLICY_ORIGIN_TOOLCHAIN);
}

static void add_prefix(struct view_builder *builder, const char *prefix)
{
    bool only_libraries = is_broad(builder, prefix);

    for (const char *const *name = library_folders; *name; name++)
        if (!only_libraries || after_prefix(*name, "lib"))
            show_folder(builder, prefix, *name);
}

static void add_program_folder(struct toolchain_search *search, const char *folder, bool is_trusted)
{
    struct view_builder *builder = search->builder;
    char named[PATH_MAX], real[PATH_MAX], prefix[PATH_MAX];

    if (!resolve_folder("/", folder, named, real) || is_off_limits(builder, real) || is_broad(builder, real))
        return;

    const struct policy_mount *shown = view_find_showing(builder, real);
    if (!is_trusted && !shown)
        return;
    show_links(builder, named);
    if (search->folders.count == MOST_FOLDERS || strings_contain(&search->folders, real))
        return;
    strings_add(&search->folders, real);
    if (folder_has(real, "rustup"))
        add_rustup_home(builder);

    shown = view_find_showing(builder, real);
    if (shown && shown->origin == POLICY_ORIGIN_SYSTEM)
        return;

    bool has_prefix = !shown && find_prefix(real, prefix);
    bool is_installed = has_prefix && is_installation(builder, prefix);
    if (is_installed)
        show(builder, prefix, false);
    else if (has_prefix)
        add_prefix(builder, prefix);
    show(builder, real, false);
    follow_programs(search, real, !is_installed);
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
    builder->failed |= !copy || search.folders.failed;
    strings_free(&search.folders);
}
