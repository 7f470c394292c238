#include "cli/record/secrets.h"

#include <string.h>

/* Replacing every "1" because of DEBUG=1 would leave no log to read. */
#define SHORTEST_SECRET 4

static const char *const public_prefixes[] = { "PATH=", "HOME=", "USER=", "TERM=", "TZ=", "LANG=", "LC_" };

void secrets_add(struct strings *secrets, const char *const *variables)
{
    for (; *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        bool is_secret = equals && strlen(equals + 1) >= SHORTEST_SECRET && !strings_contain(secrets, *variables);

        for (size_t index = 0; is_secret && index < ARRAY_SIZE(public_prefixes); index++)
            is_secret = !after_prefix(*variables, public_prefixes[index]);
        if (is_secret)
            strings_add(secrets, *variables);
    }
}

/* The entry with the longest value that begins `text`, or NULL. */
static const char *secret_at(const struct strings *secrets, const char *text, size_t *length)
{
    const char *found = NULL;

    *length = 0;
    for (size_t index = 0; index < secrets->count; index++) {
        const char *value = strchr(secrets->items[index], '=') + 1;
        const char *end = *value == *text ? after_prefix(text, value) : NULL;

        if (end && (size_t)(end - text) > *length) {
            *length = end - text;
            found = secrets->items[index];
        }
    }
    return found;
}

const char *secrets_redact(const struct strings *secrets, const char *original, struct buffer *text)
{
    const char *plain = original;

    buffer_truncate(text, 0);
    while (secrets->count && *original) {
        size_t length;
        const char *entry = secret_at(secrets, original, &length);

        if (entry) {
            buffer_append(text, plain, original - plain);
            buffer_format(text, "${%.*s}", (int)strcspn(entry, "="), entry);
            plain = original + length;
        }
        original += MAX(length, 1);
    }
    buffer_append_text(text, plain);
    return buffer_text(text);
}

json_t *secrets_redact_json(const struct strings *secrets, const char *original)
{
    AUTO_BUFFER struct buffer text = { 0 };

    return json_from_text(secrets->count ? secrets_redact(secrets, original, &text) : original);
}
