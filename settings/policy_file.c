#include "settings/policy_file.h"

#include <string.h>

#include "policy/path_text.h"
#include "settings/setters.h"
#include "support/files.h"
#include "support/spelling.h"

#define LARGEST_POLICY (4 * MIB)

/* Keys that say something about the file and set nothing. `refused` is where --learn lists what it left out. */
static const char *const remark_keys[] = { "$schema", "comment", "refused", NULL };

/* jansson keeps no positions, but it keeps keys in order, and tells where a value ends. `text` is a valid object. */
static int line_of_key(const char *text, size_t index)
{
    const char *next = strchr(text, '{') + 1;
    json_error_t end;
    int line = 1;

    for (size_t passed = 0; passed < 2 * index; passed++) {
        json_decref(json_parse(next, strlen(next), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end));
        next += end.position;
        next += strspn(next, " \t\r\n:,");
    }
    for (next = strchrnul(next, '"'); text < next; text++)
        line += *text == '\n';
    return line;
}

const char *policy_file_key(const struct flag *flag, char key[static LONGEST_POLICY_KEY])
{
    size_t length = 0;

    for (; flag->name[length]; length++)
        key[length] = (char)(flag->name[length] == '-' ? '_' : flag->name[length]);
    key[length] = '\0';
    return key;
}

static int refuse_type(const struct flag *flag, struct error *error)
{
    if (flag->type == FLAG_SWITCH)
        return error_set(error, "expected true or false, without quotes");
    if (flag->type == FLAG_LIST)
        return error_set(error, "expected a list of strings, as [\"%s\"]", flag->value_name);
    return error_set(error, "expected a string%s, as \"%s\"", flag->type == FLAG_AMOUNT ? " or a number" : "",
                     flag->value_name);
}

static int apply_text(struct settings *settings, const struct flag *flag, const json_t *value, struct error *error)
{
    const char *text = json_string_value(value);

    if (!text)
        return refuse_type(flag, error);
    if (setting_apply(settings, flag, text, error) == 0)
        return 0;
    return flag->is_secret ? -1 : error_prefix(error, "\"%.200s\"", text);
}

static int apply_value(struct settings *settings, const struct flag *flag, const json_t *value, struct error *error)
{
    char number[64];

    if (flag->type == FLAG_SWITCH)
        return json_is_boolean(value) ? setting_apply(settings, flag, json_is_true(value) ? "true" : "false", error)
                                      : refuse_type(flag, error);
    if (flag->type == FLAG_AMOUNT && json_is_number(value)) {
        snprintf(number, sizeof(number), json_is_integer(value) ? "%.0f" : "%.6f", json_number_value(value));
        return setting_apply(settings, flag, number, error);
    }
    if (flag->type != FLAG_LIST)
        return apply_text(settings, flag, value, error);
    if (!json_is_array(value))
        return refuse_type(flag, error);
    for (size_t index = 0; index < json_array_size(value); index++)
        if (apply_text(settings, flag, json_array_get(value, index), error) < 0)
            return -1;
    return 0;
}

static int check_version(const json_t *version, struct error *error)
{
    if (json_number_value(version) < 1)
        return error_set(error, "\"version\": expected the number %d, without quotes", POLICY_FILE_VERSION);
    if (json_number_value(version) > POLICY_FILE_VERSION)
        return error_set(error, "\"version\": this agentsentry reads version %d; upgrade it", POLICY_FILE_VERSION);
    return 0;
}

static int refuse_unknown(const char *key, struct error *error)
{
    struct spelling spelling = { .word = key };
    char meant[LONGEST_POLICY_KEY];

    for (const struct flag *flag = setting_table; flag->name; flag++)
        if (!flag->flag_only)
            spelling_consider(&spelling, flag->name);
    if (spelling.best)
        return error_set(error, "unknown key \"%.100s\"; did you mean \"%s\"?", key,
                         policy_file_key(setting_find(spelling.best), meant));
    return error_set(error, "unknown key \"%.100s\"; keys are the flags' names, as `agentsentry schema` lists", key);
}

static int apply_entry(struct settings *settings, const char *key, const json_t *value, struct strings *seen,
                       struct error *error)
{
    if (strcmp(key, "version") == 0)
        return check_version(value, error);
    if (is_one_of(key, remark_keys))
        return 0;

    const struct flag *flag = setting_find(key);
    if (!flag)
        return refuse_unknown(key, error);
    if (flag->flag_only)
        return error_set(error, "\"%s\" cannot be in a policy; pass --%s", key, flag->name);
    if (strings_contain(seen, flag->name))
        return error_set(error, "duplicate key \"%s\"; keep one of the two", key);
    strings_add(seen, flag->name);
    return apply_value(settings, flag, value, error) < 0 ? error_prefix(error, "\"%s\"", key) : 0;
}

static const char *cure_for(const json_error_t *problem)
{
    if (json_error_code(problem) == json_error_duplicate_key)
        return "keep one of the two";
    if (json_error_code(problem) == json_error_null_character)
        return "no setting can hold a NUL character";
    if (json_error_code(problem) == json_error_invalid_utf8)
        return "save the file as UTF-8";
    if (json_error_code(problem) == json_error_premature_end_of_input)
        return "a policy is one whole JSON object, such as {\"version\": 1}";
    return "a policy is strict JSON: straight double quotes, no comments, no comma after the last item";
}

/* Sets `*line` to where it fails. */
static int apply_policy(struct settings *settings, const struct buffer *text, int *line, struct error *error)
{
    json_error_t problem;
    AUTO_JSON json_t *policy =
        json_parse(buffer_text(text), text->size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);

    *line = policy ? 1 : MAX(problem.line, 1);
    if (!policy)
        return error_set(error, "%s; %s", problem.text, cure_for(&problem));
    if (!json_is_object(policy))
        return error_set(error, "expected an object, such as {\"version\": 1}");

    /* A newer format may have keys that we do not know: say that first. */
    const json_t *version = json_object_get(policy, "version");
    bool is_newer = json_number_value(version) > POLICY_FILE_VERSION;
    AUTO_STRINGS struct strings seen = { 0 };
    size_t index = 0;

    for (void *entry = json_object_iter(policy); entry; entry = json_object_iter_next(policy, entry), index++) {
        const json_t *value = json_object_iter_value(entry);

        if ((!is_newer || value == version) &&
            apply_entry(settings, json_object_iter_key(entry), value, &seen, error) < 0) {
            *line = line_of_key(buffer_text(text), index);
            return -1;
        }
    }
    return 0;
}

int add_policy_file(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char path[PATH_MAX];

    if (settings_host_path(settings, value, path, error) < 0)
        return error_prefix(error, "bad --policy");

    int result = read_text_file(path, LARGEST_POLICY, &text);
    if (result == -EFBIG)
        return error_set(error, "cannot read --policy %s: a policy is at most 4 MB; is this the right file?", value);
    if (result < 0)
        return error_set_errno(error, result, "cannot read --policy %s", value);
    strings_add(&settings->policy_files, path);
    if (settings->policy_files.failed)
        return error_set(error, "out of memory");

    int line;
    bool is_stream = path_text_beneath(path, "/dev/fd") || strcmp(path, "/dev/stdin") == 0;
    path_text_go_up(path);
    settings->base_folder = is_stream ? NULL : path;
    result = apply_policy(settings, &text, &line, error);
    settings->base_folder = NULL;
    return result < 0 ? error_prefix(error, "%s, line %d", value, line) : 0;
}

static json_t *schema_of(const struct flag *flag)
{
    switch (flag->type) {
    case FLAG_SWITCH:
        return json_pack("{ss ss}", "description", flag->help, "type", "boolean");
    case FLAG_AMOUNT:
        return json_pack("{ss s[ss]}", "description", flag->help, "type", "string", "number");
    case FLAG_LIST:
        return json_pack("{ss ss s{ss ss}}", "description", flag->help, "type", "array", "items", "title",
                         flag->value_name, "type", "string");
    default:
        return json_pack("{ss ss ss}", "description", flag->help, "title", flag->value_name, "type", "string");
    }
}

json_t *policy_file_schema(void)
{
    json_t *properties = json_pack("{s{ss} s{si} s{ss} s{ss ss}}", "$schema", "type", "string", "version", "const",
                                   POLICY_FILE_VERSION, "comment", "description", "anything; it is not read", "refused",
                                   "description", "what --learn saw refused; it grants nothing", "type", "array");
    char key[LONGEST_POLICY_KEY];

    for (const struct flag *flag = setting_table; flag->name; flag++)
        if (!flag->flag_only)
            json_object_set_new(properties, policy_file_key(flag, key), schema_of(flag));
    return json_pack("{ss ss ss sb so}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title",
                     "agentsentry policy", "type", "object", "additionalProperties", false, "properties", properties);
}
