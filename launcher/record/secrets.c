#include "launcher/record/secrets.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Replacing every "1" because of DEBUG=1 would leave no log to read. */
#define SHORTEST_SECRET 4

static const char *const public_prefixes[] = { "PATH=", "HOME=", "USER=", "TERM=", "TZ=", "LANG=", "LC_" };

static const char *value_of(const char *entry)
{
    return strchr(entry, '=') + 1;
}

static int compare_entries(const void *first, const void *second)
{
    const char *one = *(char *const *)first, *other = *(char *const *)second;

    return strcmp(value_of(one), value_of(other)) ?: strcmp(one, other);
}

/* Orders the entries by value, and keeps one for each value. */
static void sort_entries(struct strings *secrets)
{
    size_t kept = 1;

    qsort(secrets->items, secrets->count, sizeof(*secrets->items), compare_entries);
    for (size_t index = 1; index < secrets->count; index++) {
        if (strcmp(value_of(secrets->items[index]), value_of(secrets->items[kept - 1])) == 0)
            mem_free(secrets->items[index]);
        else
            secrets->items[kept++] = secrets->items[index];
    }
    secrets->count = kept;
    secrets->items[kept] = NULL;
}

void secrets_add(struct strings *secrets, const char *const *variables)
{
    size_t count_before = secrets->count;

    for (; *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        bool is_secret = equals && strlen(equals + 1) >= SHORTEST_SECRET;

        for (size_t index = 0; is_secret && index < ARRAY_SIZE(public_prefixes); index++)
            is_secret = !after_prefix(*variables, public_prefixes[index]);
        if (is_secret)
            strings_add(secrets, *variables);
    }
    if (secrets->count > count_before)
        sort_entries(secrets);
}

/* Among entries whose values agree before `depth`, the first whose byte there is at least `byte`; or `end`. */
static char **first_from(char **start, char **end, size_t depth, unsigned byte)
{
    while (start < end) {
        char **middle = start + (end - start) / 2;

        if ((uint8_t)value_of(*middle)[depth] < byte)
            start = middle + 1;
        else
            end = middle;
    }
    return start;
}

/* The entry with the longest value that begins `text`, or NULL. Each byte narrows the range of those that may. */
static const char *secret_at(const struct strings *secrets, const char *text, size_t *length)
{
    char **start = secrets->items, **end = start + secrets->count;
    const char *found = NULL;

    *length = 0;
    for (size_t depth = 0; start < end && text[depth]; depth++) {
        start = first_from(start, end, depth, (uint8_t)text[depth]);
        end = first_from(start, end, depth, (uint8_t)text[depth] + 1U);
        if (start < end && !value_of(*start)[depth + 1]) {
            *length = depth + 1;
            found = *start;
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
