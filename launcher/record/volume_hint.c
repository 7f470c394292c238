#include "launcher/record/volume_hint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "launcher/view/installation.h"
#include "policy/path_text.h"
#include "secrets/host_file.h"
#include "secrets/screen.h"
#include "state/personal.h"
#include "state/state.h"
#include "support/say.h"
#include "support/strings.h"

#define MOST_ENTRIES_READ 512
#define MOST_BYTES_READ (64 * KIB)

/* Where the host finds what it runs. In a home, so is everything whose name begins with a dot. */
static const char *const system_folders[] = {
    "/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/boot", "/var/spool", "/run", "/nix", "/gnu",
};
static const char *const start_up_variables[] = {
    "PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_DIRS",   "ZDOTDIR",    "BASH_ENV",
    "ENV",  "PYTHONSTARTUP",   "PYTHONPATH",    "NODE_PATH",       "LD_LIBRARY_PATH", "CARGO_HOME", "GIT_CONFIG_GLOBAL",
};

static bool overlaps(const char *real, const char *other)
{
    char resolved[PATH_MAX];

    return other[0] == '/' && realpath(other, resolved) &&
           (path_text_beneath(resolved, real) ||
            (path_text_beneath(real, resolved) && personal_kind_of(resolved) != PERSONAL_HOME));
}

static bool is_named_by_variable(const char *real, const char *variable)
{
    AUTO_FREE char *copy = mem_strdup(getenv(variable) ?: "");

    for (char *rest = copy, *path; (path = strsep(&rest, ":"));)
        if (overlaps(real, path))
            return true;
    return !copy;
}

/* Dotfiles are often links into a repository, which is then as good as the files themselves. */
static bool is_linked_from(const char *real, const char *home, const char *name, const char *prefix)
{
    char folder[PATH_MAX], path[PATH_MAX];
    AUTO_LISTING DIR *listing = path_text_join(folder, home, name) ? opendir(folder) : NULL;
    bool is_linked = false;
    int left = MOST_ENTRIES_READ;

    for (const struct dirent *entry; !is_linked && left-- > 0 && (entry = listing_next(listing));)
        is_linked = (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) && after_prefix(entry->d_name, prefix) &&
                    path_text_join(path, folder, entry->d_name) && overlaps(real, path);
    return is_linked;
}

static bool is_start_up_place(const char *real)
{
    char prefix[PATH_MAX];

    if (path_text_matches("**/.git/**", real) || path_text_matches("**/.git", real) ||
        installation_around(real, prefix))
        return true;
    for (size_t index = 0; index < ARRAY_SIZE(system_folders); index++)
        if (path_text_beneath(real, system_folders[index]) && !path_text_beneath(real, "/run/media"))
            return true;
    for (size_t index = 0; index < ARRAY_SIZE(start_up_variables); index++)
        if (is_named_by_variable(real, start_up_variables[index]))
            return true;
    for (const char *const *home = personal_homes(); *home; home++) {
        const char *in_home = path_text_beneath(real, *home);

        if ((in_home && (in_home[0] == '.' || path_text_matches("bin", in_home) || after_prefix(in_home, "bin/"))) ||
            is_linked_from(real, *home, ".", ".") || is_linked_from(real, *home, ".config", ""))
            return true;
    }
    return false;
}

/* Whoever grants ~/.cargo does not expect to give away the token in it. */
static bool holds_credentials(const struct policy *policy, const char *folder)
{
    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++)
        if (hide->reason == POLICY_HIDE_CREDENTIAL && !hide->is_glob &&
            *(path_text_beneath(hide->pattern, folder) ?: ""))
            return true;
    return false;
}

static bool is_our_state(const char *real)
{
    char state[PATH_MAX], resolved[PATH_MAX];
    struct error ignored;

    return state_root(state, &ignored) == 0 && realpath(state, resolved) && path_text_beneath(real, resolved);
}

static bool may_suggest(const struct policy *policy, const char *host_path, bool writable)
{
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(host_path, real) || stat(real, &status) < 0 || path_text_beneath(real, "/proc") ||
        path_text_beneath(real, "/sys") || is_our_state(real))
        return false;
    if (S_ISSOCK(status.st_mode))
        return true;
    if (S_ISDIR(status.st_mode) ? folder_is_broad(real) || holds_credentials(policy, real) : !S_ISREG(status.st_mode))
        return false;
    if (!writable)
        return true;

    const struct policy_hide *hide = policy_hide_above(policy, real);
    return (!hide || hide->reason == POLICY_HIDE_FLAG) && !is_start_up_place(real);
}

bool volume_hint_append(struct buffer *hint, const struct policy *policy, const char *host_path, const char *guest_path,
                        bool writable)
{
    AUTO_BUFFER struct buffer value = { 0 };

    if (strchr(host_path, ':') || strchr(guest_path, ':') || !may_suggest(policy, host_path, writable))
        return false;
    buffer_format(&value, "%s:%s%s", host_path, guest_path, writable ? "" : ":ro");
    buffer_append_text(hint, hint->size ? " -v " : "-v ");
    append_shell_word(hint, buffer_text(&value));
    return true;
}

static bool path_has_secrets(const struct policy *policy, const char *path, struct slice content)
{
    const struct policy_hide *hide = policy_hide_above(policy, path);
    char folder[PATH_MAX];

    return (hide && hide->reason == POLICY_HIDE_CREDENTIAL) ||
           (path_text_join(folder, path, "..") && screen_finds_secrets(folder, path_text_last_name(path), content));
}

bool volume_hint_shows_secrets(const struct policy *policy, const char *host_path)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(host_path, real) || stat(real, &status) < 0)
        return false;
    /* Nothing is masked in a volume of a hidden folder. */
    if (S_ISDIR(status.st_mode))
        return policy_hide_above(policy, host_path) || policy_hide_above(policy, real);
    AUTO_CLOSE int fd = S_ISREG(status.st_mode) ? host_file_open(AT_FDCWD, real, 0, &status) : -1;
    if (fd >= 0 && buffer_read(&content, fd, MIN((size_t)status.st_size, MOST_BYTES_READ)) < 0)
        return true;
    return path_has_secrets(policy, host_path, buffer_slice(&content)) ||
           (strcmp(real, host_path) != 0 && path_has_secrets(policy, real, buffer_slice(&content)));
}
