#include "support/git_config.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define BLANKS " \t\r"
#define MOST_LINES 4096

/* A setting under its own heading. */
struct line {
    struct list link;
    size_t rank;
    char text[];
};

/* Each reader returns what follows its part of the text, or NULL if that part is malformed. */

static const char *read_word(const char *text, struct buffer *word)
{
    buffer_truncate(word, 0);
    for (; isalnum((unsigned char)*text) || *text == '-'; text++)
        buffer_append_char(word, (char)tolower((unsigned char)*text));
    return word->size ? text : NULL;
}

static const char *read_heading(const char *text, struct buffer *section, struct buffer *subsection)
{
    buffer_truncate(subsection, 0);
    if (!(text = read_word(text + 1, section)))
        return NULL;
    if (*text == '.') {
        for (text++; *text && !strchr("]\n", *text); text++)
            buffer_append_char(subsection, (char)tolower((unsigned char)*text));
    } else if (text[strspn(text, BLANKS)] == '"') {
        for (text = strchr(text, '"') + 1; *text != '"'; text++) {
            text += *text == '\\';
            if (!*text || *text == '\n')
                return NULL;
            buffer_append_char(subsection, *text);
        }
        text++;
    }
    return *text == ']' ? text + 1 : NULL;
}

/* `text` follows a backslash. */
static const char *read_escape(const char *text, struct buffer *value)
{
    static const char letters[] = "ntb\\\"", meanings[] = "\n\t\b\\\"";
    const char *letter = *text ? strchr(letters, *text) : NULL;

    if (letter) {
        buffer_append_char(value, meanings[letter - letters]);
        return text + 1;
    }
    text += *text == '\r';
    return *text == '\n' ? text + 1 : *text ? NULL : text;
}

static const char *read_value(const char *text, struct buffer *value)
{
    bool is_quoted = false;
    size_t kept = 0; /* without the blanks at its end */

    buffer_truncate(value, 0);
    while (text && *text && *text != '\n' && (is_quoted || !strchr("#;", *text))) {
        char next = *text++;
        bool is_blank = !is_quoted && strchr(BLANKS, next);

        if (next == '\\')
            text = read_escape(text, value);
        else if (next == '"')
            is_quoted = !is_quoted;
        else if (!is_blank || value->size)
            buffer_append_char(value, next);
        if (!is_blank)
            kept = value->size;
    }
    buffer_truncate(value, kept);
    return is_quoted ? NULL : text;
}

int git_config_parse(const char *text, void (*take)(void *context, const struct git_setting *setting), void *context)
{
    AUTO_BUFFER struct buffer section = { 0 };
    AUTO_BUFFER struct buffer subsection = { 0 };
    AUTO_BUFFER struct buffer key = { 0 };
    AUTO_BUFFER struct buffer value = { 0 };

    while (text && *(text += strspn(text, BLANKS "\n"))) {
        if (*text == '#' || *text == ';') {
            text += strcspn(text, "\n");
        } else if (*text == '[') {
            text = read_heading(text, &section, &subsection);
        } else if ((text = read_word(text, &key))) {
            text += strspn(text, BLANKS);

            bool has_value = *text == '=';
            if (has_value)
                text = read_value(text + 1, &value);
            else if (*text && *text != '\n')
                text = NULL;
            if (section.failed || subsection.failed || key.failed || value.failed)
                return -ENOMEM;
            if (text)
                take(context, &(struct git_setting){ .section = buffer_text(&section),
                                                     .subsection = subsection.size ? buffer_text(&subsection) : NULL,
                                                     .key = buffer_text(&key),
                                                     .value = has_value ? buffer_text(&value) : NULL });
        }
    }
    return section.failed || key.failed ? -ENOMEM : 0;
}

static void append_quoted(struct buffer *config, const char *text)
{
    buffer_append_char(config, '"');
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            buffer_append_char(config, '\\');
        buffer_append(config, *text == '\n' ? "n" : text, 1);
    }
    buffer_append_char(config, '"');
}

/* Returns the size of all but the value. */
static size_t spell(const struct git_setting *setting, struct buffer *text)
{
    buffer_format(text, "[%s%s", setting->section, setting->subsection ? " " : "");
    if (setting->subsection)
        append_quoted(text, setting->subsection);
    buffer_format(text, "]\n\t%s = ", setting->key);

    size_t name_size = text->size;
    append_quoted(text, setting->value ?: "true");
    buffer_append_char(text, '\n');
    return name_size;
}

void git_config_set(struct git_config *config, const struct git_setting *setting, size_t rank)
{
    AUTO_BUFFER struct buffer text = { 0 };
    size_t name_size = spell(setting, &text);

    if (config->count == MOST_LINES)
        return;

    struct line *added = text.failed ? NULL : NEW_WITH_TEXT(struct line, text, buffer_text(&text));
    if (!added) {
        config->failed = true;
        return;
    }
    added->rank = rank;

    struct line *successor = NULL;
    list_for_each_safe(line, &config->lines, struct line, link) {
        if (rank && strncmp(line->text, added->text, name_size) == 0) {
            list_remove(&line->link);
            mem_free(line);
            config->count--;
        } else if (line->rank == 0) {
            successor = NULL;
        } else if (rank && line->rank > rank && !successor) {
            successor = line;
        }
    }
    list_insert_before(successor ? &successor->link : &config->lines, &added->link);
    config->count++;
}

void git_config_finish(struct git_config *config, struct buffer *text)
{
    list_for_each_safe(line, &config->lines, struct line, link) {
        buffer_append_text(text, line->text);
        mem_free(line);
    }
    text->failed |= config->failed;
    *config = (struct git_config){ 0 };
}
