#include "review/risk/script_words.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "policy/path_text.h"
#include "secrets/text/slice.h"
#include "support/strings.h"

#define ENDS_COMMAND "\n;&|(`!"
#define ENDS_WORD ENDS_COMMAND " \t\r)<>,"

#define INTERPRETERS                                                                                               \
    "@(.|source|source_env|source_env_if_exists|?(ba|da|z|k|fi)sh|python*([0-9.])|node|tsx|ts-node|bun|deno|ruby|" \
    "perl|php|lua|pwsh)"
/* A command follows these. */
#define PREFIXES "@(if|then|elif|else|while|until|do|{|exec|env|command|nohup|time|sudo|xargs|npx|uv|poetry|run|-*|*=*)"
#define KEYS "*([[{])@(command|entry|run|script):"

enum expectation {
    EXPECT_COMMAND,
    EXPECT_SCRIPT,
    EXPECT_ARGUMENT,
};

static bool is_like(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

/* Copies a word without its quotes, and with a lone `$` for each "$(...)". Returns what follows it. */
static const char *read_word(const char *text, char word[static PATH_MAX], const char **inner)
{
    size_t length = 0;

    for (char quote = 0; *text && *text != '\n' && (quote || !is_among(*text, ENDS_WORD)); text++) {
        const char *close = text[0] == '$' && text[1] == '(' ? text + strcspn(text, ")\n") : NULL;
        if (close && close[0] == ')' && close[1 + is_among(close[1], QUOTES)] == '/') {
            text = close;
            length = 0;
            word[length++] = '$';
        } else if (close) {
            *inner = text + 1;
            break;
        } else if (is_among(*text, QUOTES) && (!quote || quote == *text)) {
            quote = quote ? 0 : *text;
            /* In JSON a key or a value ends here. */
            if (!quote && is_among(text[1], ":]}") && length < PATH_MAX - 1) {
                word[length] = ':';
                length += text[1] == ':';
                text += 2;
                break;
            }
        } else if (*text != '\\' && length < PATH_MAX - 1) {
            word[length++] = *text;
        }
    }
    word[length] = '\0';
    return text;
}

static void visit_word(char *word, script_word_visitor *visit, void *context)
{
    char *rest = strchr(word, '/');

    if (*word != '$') {
        visit(context, word, false);
    } else if (rest && is_like("$@(HOME|{HOME})/*", word)) {
        rest[-1] = '~';
        visit(context, rest - 1, false);
    } else if (rest) {
        visit(context, rest + 1, true);
    }
}

static enum expectation take_word(char *word, enum expectation expected, script_word_visitor *visit, void *context)
{
    char *equals = strchr(word, '='), *value = equals ? equals + 1 : word;
    bool is_prefix = expected != EXPECT_ARGUMENT && is_like(PREFIXES, word);

    if (strchr(word, ':') && is_like(KEYS, word))
        return EXPECT_COMMAND;
    if (is_like(INTERPRETERS, path_text_last_name(word)) && (expected == EXPECT_COMMAND || strcmp(word, ".") != 0))
        return EXPECT_SCRIPT;
    if (is_like("*.?(ba|z)sh", value) || (!is_prefix && expected == EXPECT_SCRIPT) ||
        (!is_prefix && expected == EXPECT_COMMAND && strchr(word, '/')))
        visit_word(value, visit, context);
    return is_prefix ? expected : EXPECT_ARGUMENT;
}

void script_words_visit(const char *text, script_word_visitor *visit, void *context)
{
    enum expectation expected = EXPECT_COMMAND;
    char word[PATH_MAX];

    while (*text) {
        const char *inner = NULL;
        if (*text == '#') {
            text += strcspn(text, "\n");
        } else if (is_among(*text, ENDS_WORD)) {
            expected = is_among(*text++, ENDS_COMMAND) ? EXPECT_COMMAND : expected;
        } else {
            text = read_word(text, word, &inner);
            /* A quoted word may be a path with a space, or a command line of its own. */
            if (expected != EXPECT_ARGUMENT && strchr(word, ' '))
                script_words_visit(word, visit, context);
            expected = *word ? take_word(word, expected, visit, context) : expected;
            if (inner)
                text = inner;
        }
    }
}
