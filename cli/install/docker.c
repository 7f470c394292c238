/* agentsentry install docker: adds the runtime to daemon.json, and keeps all else that is there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/json.h"
#include "support/say.h"

#define DEFAULT_CONFIG "/etc/docker/daemon.json"
#define RUNTIME_NAME "agentsentry"
#define CONFIG_MAX_BYTES (4 * MIB)

static int find_runtime(char path[static PATH_MAX], struct error *error)
{
    char own[PATH_MAX];

    if (!realpath("/proc/self/exe", own) || !path_text_join(path, own, "../agentsentry-oci"))
        return error_set_errno(error, errno, "cannot tell where this program is");
    return access(path, X_OK) < 0 ? error_set(error, "%s is missing; keep the two programs in one folder", path) : 0;
}

/* Docker takes a missing or blank file as an empty object. */
static json_t *load_config(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_error_t mistake;

    int result = read_text_file(path, CONFIG_MAX_BYTES, &text);
    if (result < 0 && result != -ENOENT) {
        error_set_errno(error, result, "cannot read %s", path);
        return NULL;
    }
    bool is_blank = strspn(buffer_text(&text), " \t\r\n") == text.size;
    json_t *config =
        is_blank ? json_object() : json_parse(text.data, strlen(text.data), JSON_REJECT_DUPLICATES, &mistake);
    if (!config)
        error_set(error, "%s, line %d: %s; mend it first (it was left as it is)", path, mistake.line, mistake.text);
    return config;
}

/* Where the file is a link, what it leads to is replaced. */
static int save_config(const json_t *config, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char real[PATH_MAX];
    char folder[PATH_MAX];
    struct stat before;
    bool existed = stat(path, &before) == 0;

    json_append_line(&text, config, JSON_INDENT(2));
    int result = text.failed ? -ENOMEM : 0;
    if (result == 0 && !existed && getcwd(real, sizeof real) && path_text_join(folder, real, path) &&
        path_text_join(folder, folder, ".."))
        result = make_folders(folder, 0755);
    if (result == 0)
        result = resolve_future_path(path, real);
    if (result == 0)
        result = replace_file(real, text.data, text.size);
    if (result == 0 && chmod(real, existed ? before.st_mode & ALLPERMS : 0644) < 0)
        result = -errno;
    if (result == -EACCES)
        return error_set(error, "cannot write %s; run this with sudo, or name another file with --config", path);
    return result < 0 ? error_set_errno(error, result, "cannot write %s", path) : 0;
}

int command_install(const struct invocation *call, struct error *error)
{
    const char *path = call->config ?: DEFAULT_CONFIG;
    char runtime[PATH_MAX];

    if (!*path)
        return error_set(error, "--config needs the name of the file to edit");
    if (find_runtime(runtime, error) < 0)
        return -1;
    AUTO_JSON json_t *config = load_config(path, error);
    if (!config)
        return -1;
    json_t *entry = json_ensure_member(json_ensure_member(config, "runtimes", json_object), RUNTIME_NAME, json_object);
    if (!json_is_object(entry))
        return error_set(error, "in %s, the whole, \"runtimes\" and its entries must be objects; mend it first", path);
    if (strcmp(json_text_at(entry, "path", ""), runtime) == 0) {
        say("%s has the runtime already", path);
        return 0;
    }
    if (json_object_set_new(entry, "path", json_string(runtime)) < 0)
        return error_set(error, "JSON cannot hold the path %s; move the programs", runtime);
    if (save_config(config, path, error) < 0)
        return -1;
    say("added the runtime to %s; next: `systemctl reload docker`, then `docker run --runtime=" RUNTIME_NAME " IMAGE`",
        path);
    return 0;
}
