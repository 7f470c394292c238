/* The certificate authorities that the caller's tools are told to trust. Such a file may hold a key, which stays out.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/listing.h"
#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "support/files.h"

#define COPIES VIEW_COPIES_FOLDER "/certificates"
#define MOST_ENTRIES_READ 1024

/* Each names a file or a folder. */
static const char *const variables[] = {
    "SSL_CERT_FILE",     "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE",      "REQUESTS_CA_BUNDLE",
    "PIP_CERT",          "CONDA_SSL_VERIFY",  "NODE_EXTRA_CA_CERTS", "npm_config_cafile",
    "NPM_CONFIG_CAFILE", "DENO_CERT",         "GIT_SSL_CAINFO",      "GIT_SSL_CAPATH",
    "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",     "BUNDLE_SSL_CA_CERT",  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

/* The rest of these files stays out of view, since they hold tokens too. A later row stands. */
static const struct setting {
    const char *file, *key;
    const char *variable; /* that has the same effect; without one, the guest gets a file with only this key */
} settings[] = {
    { ".npmrc", "cafile", "npm_config_cafile" },
    { ".pip/pip.conf", "cert", "PIP_CERT" },
    { ".config/pip/pip.conf", "cert", "PIP_CERT" },
    { ".condarc", "ssl_verify", "CONDA_SSL_VERIFY" },
    { ".cargo/config.toml", "cainfo", "CARGO_HTTP_CAINFO" },
    { ".curlrc", "cacert", NULL },
    { ".wgetrc", "ca_certificate", NULL },
};

static const char *const public_labels[] = { "CERTIFICATE-----", "TRUSTED CERTIFICATE-----", "X509 CRL-----", NULL };

static void pick_certificates(char *text, struct buffer *picked)
{
    size_t complete = 0;
    const char *label = NULL;

    for (char *line; (line = next_line(&text));) {
        for (size_t length = strlen(line); length && strchr(" \t", line[length - 1]);)
            line[--length] = '\0';

        const char *begun = after_prefix(line, "-----BEGIN "), *ended = after_prefix(line, "-----END ");
        if (begun) {
            buffer_truncate(picked, complete);
            label = is_one_of(begun, public_labels) ? begun : NULL;
        }
        if (label)
            buffer_format(picked, "%s\n", line);
        if (label && ended && strcmp(ended, label) == 0)
            complete = picked->size;
        if (ended)
            label = NULL;
    }
    buffer_truncate(picked, complete);
}

static bool is_public_system_file(const struct view_builder *builder, const char *real)
{
    const struct policy_mount *mount = view_find_showing(builder, real);
    char path[PATH_MAX];
    struct stat status;

    if (!mount || mount->origin != POLICY_ORIGIN_SYSTEM)
        return false;
    for (strcpy(path, real); path_text_beneath(path, mount->guest_path) && path[1]; path_text_go_up(path))
        if (stat(path, &status) < 0 || !(status.st_mode & S_IROTH))
            return false;
    return true;
}

static bool add_copy(struct view_builder *builder, char *text, const char *guest_path)
{
    AUTO_BUFFER struct buffer picked = { 0 };

    pick_certificates(text, &picked);
    builder->failed |= picked.failed;
    if (picked.size)
        view_add_file(builder, guest_path, buffer_text(&picked), false);
    return picked.size;
}

/* OpenSSL finds a certificate in a folder by its file's name, so the names stay. */
static bool copy_folder(struct view_builder *builder, const char *folder, const char *guest_folder)
{
    AUTO_LISTING DIR *listing = opendir(folder);
    int left = MOST_ENTRIES_READ;
    bool has_any = false;

    for (const struct dirent *entry; left-- > 0 && (entry = listing_next(listing));) {
        AUTO_BUFFER struct buffer content = { 0 };
        char path[PATH_MAX];

        if (path_text_join(path, folder, entry->d_name) && view_read_callers_file(builder, path, &content) &&
            path_text_join(path, guest_folder, entry->d_name))
            has_any |= add_copy(builder, content.data, path);
    }
    return has_any;
}

bool view_carry_certificates(struct view_builder *builder, const char *named, char guest_path[static PATH_MAX])
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX], real[PATH_MAX];

    if (!realpath(view_expand_callers_path(builder, named, path) ? path : named, real))
        return false;
    if (is_public_system_file(builder, real)) {
        strcpy(guest_path, real);
        return true;
    }
    view_name_copy(COPIES, real, guest_path);
    /* Half a dozen variables often name one large bundle. */
    for (size_t index = 0; index < builder->policy->mount_count; index++)
        if (path_text_beneath(builder->policy->mounts[index].guest_path, guest_path))
            return true;
    if (view_read_callers_file(builder, real, &content))
        return add_copy(builder, content.data, guest_path);
    return copy_folder(builder, real, guest_path);
}

/* The last "key = value", "key: value" or "--key value", in whatever section. */
static const char *find_value(char *text, const char *key)
{
    const char *found = NULL;

    for (char *line; (line = next_line(&text));) {
        line += strspn(line, " \t-");
        if (!after_prefix(line, key) || !strspn(line + strlen(key), " \t=:"))
            continue;

        char *value = line + strlen(key) + strspn(line + strlen(key), " \t=:\"'");
        size_t length = strcspn(value, "\"'#");
        while (length && strchr(" \t", value[length - 1]))
            length--;
        value[length] = '\0';
        found = value;
    }
    return found;
}

static void carry_setting(struct view_builder *builder, const struct setting *setting)
{
    AUTO_BUFFER struct buffer content = { 0 };
    AUTO_BUFFER struct buffer line = { 0 };
    char path[PATH_MAX];

    if (!view_find_callers_file(builder, setting->file, path) || !view_read_callers_file(builder, path, &content))
        return;

    const char *named = find_value(content.data, setting->key);
    if (!named || !view_carry_certificates(builder, named, path))
        return;
    if (setting->variable) {
        view_set_variable(builder, setting->variable, path);
    } else {
        buffer_format(&line, "%s = %s\n", setting->key, path);
        view_put_in_home(builder, setting->file, &line);
    }
}

static void carry_folder_list(struct view_builder *builder, const char *variable)
{
    AUTO_FREE char *copy = mem_strdup(getenv(variable) ?: "");
    AUTO_BUFFER struct buffer list = { 0 };
    char path[PATH_MAX];

    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
        if (view_carry_certificates(builder, folder, path))
            buffer_format(&list, "%s%s", list.size ? ":" : "", path);
    if (list.size)
        view_set_variable(builder, variable, buffer_text(&list));
    builder->failed |= !copy || list.failed;
}

void view_carry_trust(struct view_builder *builder)
{
    char path[PATH_MAX];

    for (size_t index = 0; index < ARRAY_SIZE(settings); index++)
        if (!settings[index].variable || !getenv(settings[index].variable))
            carry_setting(builder, &settings[index]);
    for (size_t index = 0; index < ARRAY_SIZE(variables); index++) {
        const char *named = getenv(variables[index]);

        if (named && view_carry_certificates(builder, named, path))
            view_set_variable(builder, variables[index], path);
    }
    carry_folder_list(builder, "SSL_CERT_DIR");
}
