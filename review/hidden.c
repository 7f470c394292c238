#include "review/hidden.h"

#include <argz.h>

#include "policy/path_text.h"
#include "support/files.h"
#include "support/json.h"

#define NOTE_NAME "hidden"
#define LARGEST_NOTE (64 * MIB)

static int read_note(const struct sandbox_state *state, char path[static PATH_MAX], struct buffer *note)
{
    path_text_join(path, state->folder, NOTE_NAME);

    int result = read_whole_file(path, LARGEST_NOTE, note);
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
    for (const char *rule = NULL; (rule = argz_next(note.data, note.size, rule)) && *rule;)
        if (json_object_set_new_nocheck(noted, rule, json_null()) < 0)
            return -ENOMEM;
    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++) {
        size_t start = added.size;

        if (!hide->is_glob && !is_held_path(state, hide->pattern))
            continue;
        buffer_format(&added, "%c%s", hide->is_glob ? 'g' : 'p', hide->pattern);
        buffer_append_char(&added, '\0');
        if (added.failed)
            return -ENOMEM;
        if (json_object_get(noted, added.data + start))
            buffer_truncate(&added, start);
    }
    if (!added.size)
        return 0;
    buffer_append(&note, added.data, added.size);
    return note.failed ? -ENOMEM : replace_file(path, note.data, note.size);
}

int hidden_recall(const struct sandbox_state *state, struct policy *rules)
{
    AUTO_BUFFER struct buffer note = { 0 };
    char path[PATH_MAX];
    int result = read_note(state, path, &note);

    for (const char *rule = NULL; result == 0 && (rule = argz_next(note.data, note.size, rule)) && *rule;)
        result = policy_add_hide(rules, POLICY_HIDE_FLAG, rule[0] == 'g', rule + 1);
    return result;
}
