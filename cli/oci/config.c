#include "cli/oci/config.h"

#include <string.h>

#include "support/files.h"
#include "support/wide_json.h"

#define CONFIG_MAX_BYTES (16 * MIB)

/* Go writes null for what is empty. jansson bounds the depth. */
static void drop_nulls(json_t *value)
{
    const char *key;
    json_t *member;
    void *next;

    for (size_t i = 0; i < json_array_size(value); i++)
        drop_nulls(json_array_get(value, i));
    json_object_foreach_safe(value, next, key, member)
    {
        if (json_is_null(member))
            json_object_del(value, key);
        else
            drop_nulls(member);
    }
}

json_t *config_load(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_error_t mistake;

    int result = read_text_file(strcmp(path, "-") == 0 ? "/dev/stdin" : path, CONFIG_MAX_BYTES, &text);
    if (result < 0) {
        error_set_errno(error, result, "cannot read %s", path);
        return NULL;
    }
    AUTO_JSON json_t *config = json_load_with_wide_numbers(buffer_text(&text), &mistake);
    if (!config)
        error_set(error, "%s, line %d: %s", path, mistake.line, mistake.text);
    else if (!json_is_object(config))
        error_set(error, "%s must hold a JSON object", path);
    drop_nulls(config);
    return json_is_object(config) ? TAKE(config) : NULL;
}

int config_unpack(const json_t *object, const char *what, struct error *error, const char *format, ...)
{
    AUTO_JSON json_t *empty = object ? NULL : json_object();
    json_error_t mistake;
    va_list targets;

    va_start(targets, format);
    int result = json_vunpack_ex(object ? (json_t *)object : empty, &mistake, 0, format, targets);
    va_end(targets);
    return result < 0 ? error_set(error, "%s is malformed: %s", what, mistake.text) : 0;
}

int config_strings(const json_t *object, const char *key, struct strings *strings, struct error *error)
{
    const json_t *list;

    if (json_read_list(object, key, &list, error) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (!text)
            return error_set(error, "\"%s\" must be a list of strings", key);
        strings_add(strings, text);
    }
    return strings->failed ? error_set(error, "out of memory") : 0;
}

int config_id(const json_t *value, const char *what, uint32_t *id, struct error *error)
{
    json_int_t number = json_integer_value(value);

    if ((value && !json_is_integer(value)) || number < 0 || number >= UINT32_MAX)
        return error_set(error, "%s must be a whole number from 0 to %u", what, UINT32_MAX - 1);
    *id = (uint32_t)number;
    return 0;
}
