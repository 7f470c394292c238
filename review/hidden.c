#include "review/hidden.h"

#include <argz.h>
#include <string.h>

#include "base/hash.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/json.h"

#define NOTE_NAME "hidden"
#define LARGEST_NOTE (64 * MIB)

/* A rule is 'G' for a glob or 'P', a checksum, the pattern and a NUL. Each is there twice. An older note has 'g' or 'p'
 * alone. */
#define CHECKSUM_DIGITS 8

static void append_rule(struct buffer *note, bool is_glob, const char *pattern)
{
    buffer_format(note, "%c%0*x%s", is_glob ? 'G' : 'P', CHECKSUM_DIGITS,
                  (unsigned)hash_bytes(pattern, strlen(pattern), is_glob), pattern);
    buffer_append_char(note, '\0');
}

static int recall_rule(struct policy *rules, const char *rule)
{
    AUTO_BUFFER struct buffer whole = { 0 };

    if ((rule[0] == 'g' || rule[0] == 'p'))
        return policy_add_hide(rules, POLICY_HIDE_FLAG, rule[0] == 'g', rule + 1);
    const char *pattern = rule + strnlen(rule, 1 + CHECKSUM_DIGITS);
    append_rule(&whole, rule[0] == 'G', pattern);
    if (whole.failed)
        return -ENOMEM;
    return strcmp(whole.data, rule) == 0 ? policy_add_hide(rules, POLICY_HIDE_FLAG, rule[0] == 'G', pattern) : 0;
}

static int read_note(const struct sandbox_state *state, char path[static PATH_MAX], struct buffer *note)
{
    path_text_join(path, state->folder, NOTE_NAME);

    int result = read_whole_file(path, LARGEST_NOTE, note);
    /* A rule that is cut short would hide too much. */
    const char *end = memrchr(buffer_text(note), '\0', note->size);
    buffer_truncate(note, end ? (size_t)(end + 1 - note->data) : 0);
    return result == -ENOENT ? 0 : result;
}

static bool is_held_path(const struct sandbox_state *state, const char *path)
{
    for (size_t index = 0; index < state->volumes.count; index++)
        if (path_text_beneath(path, state->volumes.items[index]))
            return true;
    return state->workspace && path_text_beneath(path, state->workspace);
}

int hidden_remember(const struct sandbox_state *state, const struct policy *policy)
{
    AUTO_BUFFER struct buffer note = { 0 }, added = { 0 };
    AUTO_JSON json_t *noted = json_object(); /* as a set */
    char path[PATH_MAX];
    int result = read_note(state, path, &note);

    if (result < 0)
        return result;
    for (const char *rule = NULL; (rule = argz_next(note.data, note.size, rule));)
        if (json_object_set_new_nocheck(noted, rule, json_null()) < 0)
            return -ENOMEM;
    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++) {
        size_t start = added.size;

        if (!hide->is_glob && !is_held_path(state, hide->pattern))
            continue;
        append_rule(&added, hide->is_glob, hide->pattern);
        if (added.failed)
            return -ENOMEM;
        if (json_object_get(noted, added.data + start))
            buffer_truncate(&added, start);
    }
    if (!added.size)
        return 0;
    buffer_append(&note, added.data, added.size);
    buffer_append(&note, added.data, added.size);
    return note.failed ? -ENOMEM : replace_file(path, note.data, note.size);
}

int hidden_recall(const struct sandbox_state *state, struct policy *rules)
{
    AUTO_BUFFER struct buffer note = { 0 };
    char path[PATH_MAX];
    int result = read_note(state, path, &note);

    for (const char *rule = NULL; result == 0 && (rule = argz_next(note.data, note.size, rule));)
        result = recall_rule(rules, rule);
    return result;
}
