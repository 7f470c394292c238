/* Reads the caller's own settings, of which a guest gets copies with the secrets left out. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "launcher/view/builder.h"
#include "policy/path_text.h"
#include "support/files.h"

#define LARGEST_FILE (4 * MIB)
#define LONGEST_COPY_NAME 200

bool view_find_callers_file(const struct view_builder *builder, const char *name, char path[static PATH_MAX])
{
    const char *config_home = getenv("XDG_CONFIG_HOME");

    if (config_home && config_home[0] == '/' && after_prefix(name, ".config/"))
        return path_text_join(path, config_home, after_prefix(name, ".config/"));
    return builder->host_home[0] && path_text_join(path, builder->host_home, name);
}

bool view_expand_callers_path(const struct view_builder *builder, const char *text, char path[static PATH_MAX])
{
    if (after_prefix(text, "~/"))
        return builder->host_home[0] && path_text_join(path, builder->host_home, text + 1 + strspn(text + 1, "/"));
    return text[0] == '/' && snprintf(path, PATH_MAX, "%s", text) < PATH_MAX;
}

bool view_read_callers_file(struct view_builder *builder, const char *path, struct buffer *content)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    int result = read_text_file(path, LARGEST_FILE, content);
    builder->failed |= result == -ENOMEM;
    return result == 0;
}

void view_name_copy(const char *folder, const char *host_path, char path[static PATH_MAX])
{
    size_t length = strlen(host_path);

    snprintf(path, PATH_MAX, "%s/%s", folder,
             host_path + (length > LONGEST_COPY_NAME ? length - LONGEST_COPY_NAME : 1));
    for (char *next = path + strlen(folder) + 1; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("._-", *next) && isascii(*next))
            *next = '%';
}

void view_put_in_home(struct view_builder *builder, const char *name, const struct buffer *content)
{
    if (content->size && !strings_contain(&builder->home_names, name)) {
        strings_add(&builder->home_names, name);
        strings_add(&builder->home_texts, buffer_text(content));
    }
    builder->failed |= content->failed || builder->home_names.failed || builder->home_texts.failed;
}
