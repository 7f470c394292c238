#include "review/hidden.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "support/files.h"

#define NOTE_NAME "hidden"
#define LARGEST_NOTE (64 * MIB)

struct noted_rule {
    struct hash_node in_table;
    const char *text;
};

static int read_note(const struct sandbox_state *state, char path[static PATH_MAX], struct buffer *note)
{
    path_text_join(path, state->folder, NOTE_NAME);

    int result = read_whole_file(path, LARGEST_NOTE, note);
    return result == -ENOENT ? 0 : result;
}

static const char *next_rule(const struct buffer *note, const char *rule)
{
    const char *next = rule ? rule + strlen(rule) + 1 : buffer_text(note);

    return next < buffer_text(note) + note->size && *next ? next : NULL;
}

static bool is_noted(const struct hash_table *noted, const char *rule)
{
    hash_for_each_match(known, noted, hash_bytes(rule, strlen(rule), 0), struct noted_rule, in_table)
        if (strcmp(known->text, rule) == 0)
            return true;
    return false;
}

/* Indexes the note's rules. Gives their storage, for mem_free, or NULL. */
static struct noted_rule *index_note(const struct buffer *note, struct hash_table *noted)
{
    size_t count = 0;

    for (const char *rule = NULL; (rule = next_rule(note, rule));)
        count++;
    struct noted_rule *rules = mem_alloc_array(count + 1, sizeof(*rules)), *next = rules;
    for (const char *rule = NULL; rules && (rule = next_rule(note, rule)); next++) {
        next->text = rule;
        hash_insert(noted, &next->in_table, hash_bytes(rule, strlen(rule), 0));
    }
    return rules;
}

int hidden_remember(const struct sandbox_state *state, const struct policy *policy)
{
    AUTO_BUFFER struct buffer note = { 0 }, added = { 0 };
    CLEANUP(hash_destroy) struct hash_table noted = { 0 };
    char path[PATH_MAX];
    int result = read_note(state, path, &note);
    AUTO_FREE struct noted_rule *storage = index_note(&note, &noted);

    if (result < 0 || !storage)
        return result < 0 ? result : -ENOMEM;
    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++) {
        size_t start = added.size;

        if (!hide->is_glob && !path_text_beneath(hide->pattern, state->workspace))
            continue;
        buffer_format(&added, "%c%s", hide->is_glob ? 'g' : 'p', hide->pattern);
        buffer_append_char(&added, '\0');
        if (added.failed)
            return -ENOMEM;
        if (is_noted(&noted, added.data + start))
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

    for (const char *rule = NULL; result == 0 && (rule = next_rule(&note, rule));)
        result = policy_add_hide(rules, POLICY_HIDE_FLAG, rule[0] == 'g', rule + 1);
    return result;
}
