/*
 * Masks a text, and restores its secrets in a copy that a guest has edited. An input is the syntax, the text, a byte
 * 0xff, and the edit: where it is, how much it removes, and what it adds. The text is also read as git's index.
 */
#include <jansson.h>

#include "secrets/git_index.h"
#include "secrets/host_file.h"
#include "secrets/keys.h"
#include "secrets/text/mask.h"
#include "tests/fuzz/fuzz.h"

static void check_entry(void *context, const struct git_entry *entry)
{
    INVARIANT(!memchr(entry->path.start, '\0', slice_size(entry->path)));
}

static void apply_edit(struct slice masked, struct slice edit, struct buffer *edited)
{
    uint16_t numbers[2] = { 0 };

    memcpy(numbers, edit.start, MIN(slice_size(edit), sizeof(numbers)));
    edit.start += MIN(slice_size(edit), sizeof(numbers));
    size_t start = MIN(numbers[0], slice_size(masked)), end = MIN(start + numbers[1], slice_size(masked));
    buffer_append(edited, masked.start, start);
    buffer_append(edited, edit.start, slice_size(edit));
    buffer_append(edited, masked.start + end, slice_size(masked) - end);
}

static void check_order(struct slice text, enum secret_syntax syntax)
{
    AUTO_SECRETS struct secret_list list = { 0 };
    const char *reached = text.start;
    int result = secret_scan(&list, text, syntax);

    for (size_t index = 0; result == 0 && index < list.count; index++) {
        const struct secret *secret = &list.items[index];
        INVARIANT(reached <= secret->part.start && secret->part.start <= secret->part.end);
        INVARIANT(secret->value.start <= secret->part.start && secret->part.end <= secret->value.end);
        INVARIANT(secret->value.end <= text.end);
        reached = secret->part.end;
    }
}

static bool is_json(struct slice text)
{
    json_t *document = json_loadb(text.start, slice_size(text), 0, NULL);

    json_decref(document);
    return document != NULL;
}

void fuzz_one(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer masked = { 0 }, edited = { 0 }, restored = { 0 }, altered = { 0 }, concealed = { 0 };

    if (size == 0)
        return;
    enum secret_syntax syntax = SYNTAX_ENV + data[0] % (SYNTAX_COUNT - SYNTAX_ENV);
    struct slice all = slice_of((const char *)data + 1, size - 1);
    struct slice text = { all.start, skip_until(all.start, all.end, "\xff") };

    git_index_visit(all, check_entry, NULL);
    INVARIANT(text_holds_private_key(text) || !text_starts_private_key(text));
    check_order(text, syntax);
    if (secrets_mask(text, syntax, &masked) < 0)
        return;
    if (syntax == SYNTAX_SECRETS || syntax == SYNTAX_SETTINGS)
        INVARIANT(!is_json(text) || is_json(buffer_slice(&masked)));
    INVARIANT(secrets_restore(buffer_slice(&masked), text, syntax, &restored, &altered) == 0);
    INVARIANT(slice_equals(buffer_slice(&restored), text) && !altered.size);
    INVARIANT(secrets_conceal(text, text, syntax, CONCEAL_UNCHANGED, &concealed) == 0);
    INVARIANT(slice_equals(buffer_slice(&concealed), buffer_slice(&masked)));

    apply_edit(buffer_slice(&masked), (struct slice){ MIN(text.end + 1, all.end), all.end }, &edited);
    buffer_truncate(&restored, 0);
    int result = secrets_restore(buffer_slice(&edited), text, syntax, &restored, &altered);
    INVARIANT(result == 0 || result == -E2BIG);
}
