/* The caller's well-known credentials stay hidden, under every name that they have in a granted tree. */
#include "policy/credentials.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/listing.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"

/* Of one credential's folder, so that a browser's profile does not slow every start. */
#define MOST_ENTRIES 200
#define MOST_DEPTH 2

/* What people keep beside their keys, and link from a repository of dotfiles. */
static const char *const harmless_files[] = {
    ".ssh/config",     ".ssh/known_hosts",      ".ssh/authorized_keys", ".ssh/allowed_signers",
    ".gnupg/gpg.conf", ".gnupg/gpg-agent.conf", "gh/config.yml",        ".pub",
};

/* Variables that move a credential, or name more of them. `name` is the file's within that folder. */
static const struct {
    const char *variable, *name;
} movable_credentials[] = {
    { "AWS_SHARED_CREDENTIALS_FILE", "" },
    { "AWS_WEB_IDENTITY_TOKEN_FILE", "" },
    { "AZURE_CONFIG_DIR", "msal_token_cache.json" },
    { "CARGO_HOME", "credentials" },
    { "CARGO_HOME", "credentials.toml" },
    { "CLAUDE_CONFIG_DIR", ".credentials.json" },
    { "CLOUDSDK_CONFIG", "" },
    { "CODEX_HOME", "auth.json" },
    { "DOCKER_CONFIG", "config.json" },
    { "GH_CONFIG_DIR", "hosts.yml" },
    { "GNUPGHOME", "" },
    { "GOOGLE_APPLICATION_CREDENTIALS", "" },
    { "HF_HOME", "token" },
    { "KUBECONFIG", "" },
    { "NETRC", "" },
    { "PASSWORD_STORE_DIR", "" },
    { "PGPASSFILE", "" },
    { "SOPS_AGE_KEY_FILE", "" },
};

static void hide(struct view_builder *builder, const char *path)
{
    builder->failed |= policy_add_hide(builder->policy, POLICY_HIDE_CREDENTIAL, false, path) < 0;
}

static bool is_harmless(const char *path, const struct stat *status)
{
    for (size_t index = 0; index < ARRAY_SIZE(harmless_files); index++) {
        size_t length = strlen(harmless_files[index]);
        if (strlen(path) >= length && strcmp(path + strlen(path) - length, harmless_files[index]) == 0)
            return true;
    }
    /* A link to a program, or to a file of the system's. */
    return ((status->st_mode & S_IXOTH) || status->st_uid != geteuid()) && (status->st_mode & S_IROTH);
}

/* Hides the other names of a file, or of the files in a folder. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static void hide_links(struct view_builder *builder, const char *path, int depth, int *entries_left)
{
    char other[PATH_MAX];
    struct stat status;

    if (stat(path, &status) < 0)
        return;
    if (S_ISREG(status.st_mode) && (depth == 0 || !is_harmless(path, &status))) {
        if (status.st_nlink > 1 && status.st_size)
            builder->failed |=
                policy_add_linked_credential(builder->policy, (struct policy_file){ status.st_dev, status.st_ino }) < 0;
        if (depth > 0 && realpath(path, other) && !policy_hide_above(builder->policy, other))
            hide(builder, other);
    }

    AUTO_LISTING DIR *listing = S_ISDIR(status.st_mode) && depth < MOST_DEPTH ? opendir(path) : NULL;
    for (const struct dirent *entry; --*entries_left > 0 && (entry = listing_next(listing));)
        if (path_text_join(other, path, entry->d_name))
            hide_links(builder, other, depth + 1, entries_left);
}

/* The file may be a link into the workspace, as in a repository of dotfiles, so its real place is hidden too. */
static void hide_credential(struct view_builder *builder, const char *folder, const char *name)
{
    char path[PATH_MAX], real[PATH_MAX];
    int entries_left = MOST_ENTRIES;

    if (!folder || folder[0] != '/' || !path_text_join(path, folder, name))
        return;
    hide(builder, path);
    if (access(path, F_OK) < 0 || !realpath(path, real))
        return;
    if (strcmp(real, path) != 0)
        hide(builder, real);
    hide_links(builder, path, 0, &entries_left);
}

/* The value may be a list, as KUBECONFIG's is. */
static void hide_moved_credential(struct view_builder *builder, const char *value, const char *name)
{
    char path[PATH_MAX];

    for (size_t length; *value; value += length + (value[length] == ':')) {
        length = strcspn(value, ":");
        if (length == 0 || length >= sizeof(path))
            continue;
        *(char *)mempcpy(path, value, length) = '\0';
        if (*name || !path_text_beneath(builder->workspace->path, path))
            hide_credential(builder, path, name);
    }
}

void view_hide_credentials(struct view_builder *builder)
{
    for (const struct credential_file *file = credential_files; file->path; file++) {
        hide_credential(builder, builder->host_home, file->path);
        if (after_prefix(file->path, ".config/"))
            hide_credential(builder, getenv("XDG_CONFIG_HOME"), after_prefix(file->path, ".config/"));
    }
    for (size_t index = 0; index < ARRAY_SIZE(movable_credentials); index++) {
        const char *value = getenv(movable_credentials[index].variable);
        hide_moved_credential(builder, value ? value : "", movable_credentials[index].name);
    }
}
