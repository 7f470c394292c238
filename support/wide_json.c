#include "support/wide_json.h"

#include <stdlib.h>
#include <string.h>

#include "support/json.h"

#include "base/buffer.h"

static void quote_large_numbers(const char *text, struct buffer *quoted)
{
    const size_t safe_digits = 18;
    bool in_string = false;

    while (*text) {
        size_t digits = in_string ? 0 : strspn(text, "0123456789");
        size_t size = in_string && text[0] == '\\' && text[1] ? 2 : MAX(digits, 1);
        const char *quote = digits > safe_digits ? "\"" : "";
        in_string ^= *text == '"';
        buffer_append_text(quoted, quote);
        buffer_append(quoted, text, size);
        buffer_append_text(quoted, quote);
        text += size;
    }
}

json_t *json_load_with_wide_numbers(const char *text, json_error_t *mistake)
{
    AUTO_BUFFER struct buffer quoted = { 0 };

    quote_large_numbers(text, &quoted);
    return json_parse(buffer_text(&quoted), quoted.failed ? 0 : quoted.size, JSON_REJECT_DUPLICATES, mistake);
}

int json_read_wide_number(const json_t *object, const char *key, uint64_t most, uint64_t *value, struct error *error)
{
    const json_t *number = json_object_get(object, key);
    const char *digits = json_string_value(number);
    bool is_valid = !number || json_is_null(number);

    if (json_is_integer(number)) {
        *value = (uint64_t)json_integer_value(number);
        is_valid = json_integer_value(number) >= 0;
    } else if (digits && *digits && !digits[strspn(digits, "0123456789")]) {
        errno = 0;
        *value = strtoull(digits, NULL, 10);
        is_valid = errno == 0;
    }
    return is_valid && *value <= most ? 0 : error_set(error, "\"%s\" must be a whole number from 0 to %lu", key, most);
}
