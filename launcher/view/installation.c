#include "launcher/view/installation.h"

#include <string.h>

#include "base/listing.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "state/personal.h"
#include "support/files.h"
#include "support/strings.h"

static const char *const program_folder_names[] = { "bin", "sbin", "shims", "condabin", ".bin", NULL };
static const char *const library_folders[] = { "lib", "lib64", "libexec", "include", "share", NULL };

/* What installers leave in a prefix besides. No program needs it, and it does not make the prefix a project. */
static const char *const trimmings[] = {
    "etc",          "man",       ".gitignore", ".lock",        "CACHEDIR.TAG",  "BUILD", "pip.conf",
    "CHANGELOG.md", "README.md", "LICENSE",    ".crates.toml", ".crates2.json", NULL,
};

static const struct kind {
    const char *marks[2]; /* the prefix has all of these */
    bool owns_prefix;     /* nobody works in such a folder, and its parts are too many to list */
    const char *parts[3]; /* beside the programs and libraries */
} kinds[] = {
    { { "pyvenv.cfg" }, .parts = { "pyvenv.cfg", "etc/jupyter" } },
    { { "conda-meta" }, .owns_prefix = true },
    { { "lib/jvm.cfg" }, .owns_prefix = true },
    { { "pkg/tool", "src/runtime" }, .owns_prefix = true },        /* Go */
    { { "bin/rustup" }, .owns_prefix = true },                     /* ~/.cargo */
    { { "shims", "versions" }, .owns_prefix = true },              /* pyenv, rbenv and their kin */
    { { "shims", "installs" }, .owns_prefix = true },              /* asdf, mise */
    { { "Cellar" }, .owns_prefix = true },                         /* Homebrew */
    { { "tools/image", "tools/inventory" }, .owns_prefix = true }, /* Volta */
    { { "install/global" }, .parts = { "install/global" } },       /* Bun */
    { .marks = { "shims" } },
    { .marks = { "lib/node_modules" } },
    { .marks = { "lib/rustlib" } },
    { .marks = { ".crates.toml" } },
    { .marks = { "bin/python3" } },
};

bool installation_prefix_of(const char *folder, char prefix[static PATH_MAX])
{
    return is_one_of(path_text_last_name(folder), program_folder_names) && path_text_join(prefix, folder, "..");
}

static const struct kind *find_kind(const char *prefix)
{
    for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
        if (folder_has(prefix, kind->marks[0]) && (!kind->marks[1] || folder_has(prefix, kind->marks[1])))
            return kind;
    return NULL;
}

/* Such as ~/.bun or ~/.local/share/tool, unless it is a repository of dotfiles. */
static bool is_programs_own_folder(const char *prefix)
{
    for (const char *const *home = personal_homes(); *home; home++) {
        const char *in_home = path_text_beneath(prefix, *home);

        if (in_home && in_home[0] == '.')
            return !folder_has(prefix, ".git");
    }
    return false;
}

static bool has_only_parts(const char *prefix, const struct kind *kind)
{
    AUTO_LISTING DIR *listing = opendir(prefix);

    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (!is_one_of(entry->d_name, program_folder_names) && !is_one_of(entry->d_name, library_folders) &&
            !is_one_of(entry->d_name, trimmings) && !is_one_of(entry->d_name, kind->parts))
            return false;
    return listing;
}

bool installation_fills(const char *prefix)
{
    const struct kind *kind = folder_is_broad(prefix) ? NULL : find_kind(prefix);

    return kind && (kind->owns_prefix || is_programs_own_folder(prefix) || has_only_parts(prefix, kind));
}

void view_show_installation(struct view_builder *builder, const char *prefix)
{
    bool is_broad = folder_is_broad(prefix);
    const struct kind *kind = find_kind(prefix);

    for (const char *const *name = library_folders; *name; name++)
        if (!is_broad || after_prefix(*name, "lib"))
            view_show_part(builder, prefix, *name);
    for (size_t index = 0; kind && kind->parts[index]; index++)
        view_show_part(builder, prefix, kind->parts[index]);
}

bool installation_node_modules(const char *path, char folder[static PATH_MAX])
{
    char above[PATH_MAX];
    bool is_found = false;

    strcpy(above, path);
    do {
        if (strcmp(path_text_last_name(above), "node_modules") == 0) {
            strcpy(folder, above);
            is_found = true;
        }
    } while (path_text_go_up(above));
    return is_found;
}

bool installation_around(const char *path, char prefix[static PATH_MAX])
{
    strcpy(prefix, path);
    while (path_text_go_up(prefix))
        if (installation_fills(prefix))
            return true;
    return installation_node_modules(path, prefix);
}
