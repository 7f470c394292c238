/* Setters for -e and --env-file. No message quotes a value, since it may be a secret. */
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "settings/setters.h"
#include "support/files.h"

#define LARGEST_VARIABLE_FILE (4 * MIB)

/* getenv() would search from the start for each name. */
static const char *callers_value(struct settings *settings, const char *name)
{
    if (settings->callers_variables.count == 0 && environ)
        strings_set_variables(&settings->callers_variables, (const char *const *)environ);
    return strings_get_variable(&settings->callers_variables, name);
}

/* NAME alone takes the caller's value, if there is one. */
static int add_to(struct settings *settings, struct strings *variables, const char *entry, struct error *error)
{
    size_t name_length = strcspn(entry, "=");
    const char *value = entry[name_length] ? entry + name_length + 1 : callers_value(settings, entry);

    if (name_length == 0)
        return error_set(error, "a variable has no name; write NAME or NAME=VALUE");
    if (strcspn(entry, " \t") < name_length)
        return error_set(error, "a variable's name has a space in it; write NAME=VALUE%s",
                         after_prefix(entry, "export ") ? ", without `export`" : "");
    if (value)
        strings_set_variable(variables, entry, name_length, value);
    return variables->failed || settings->callers_variables.failed ? error_set(error, "out of memory") : 0;
}

int add_variable(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    return add_to(settings, &settings->variables, value, error);
}

/* What of this line's value a shell or a dotenv library would drop, or NULL. */
static const char *doubt_about(const char *line)
{
    const char *value = strchr(line, '=');

    if (value && (value[1] == '"' || value[1] == '\''))
        return "the quotes are";
    if (value && (strstr(value, " #") || strstr(value, "\t#")))
        return "the # and what follows it are";
    return value && strchr(" \t", value[strlen(value) - 1]) ? "the spaces at the end are" : NULL;
}

/* As in Docker, quotes and trailing spaces are part of the value, and only a whole line can be a comment. */
int add_variable_file(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];

    if (settings_host_path(settings, value, path, error) < 0)
        return -1;

    int result = read_text_file(path, LARGEST_VARIABLE_FILE, &content);
    if (result < 0)
        return error_set_errno(error, result, "cannot read it");
    if (strlen(buffer_text(&content)) != content.size)
        return error_set(error, "it holds a NUL byte, so it is not a text file");

    char *text = content.data;
    bool has_doubted = false;
    size_t number = 1;
    for (const char *line; (line = next_line(&text)); number++) {
        line += strspn(line, " \t");
        if (!*line || *line == '#')
            continue;
        if (add_to(settings, &settings->file_variables, line, error) < 0)
            return error_prefix(error, "line %zu", number);
        if (has_doubted || !doubt_about(line))
            continue;
        has_doubted = true;
        strings_adopt(&settings->doubts, mem_format("%s, line %zu: %s part of the value, as in Docker's --env-file; "
                                                    "remove them unless that is meant",
                                                    value, number, doubt_about(line)));
    }
    return 0;
}
