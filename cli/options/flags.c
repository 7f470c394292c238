/* Reads flags as Docker does: --name value, --name=value, -v value, -vvalue, and switches run together, as -it. */
#include <string.h>

#include "settings/setters.h"
#include "support/say.h"

#define HELP_COLUMN 32

struct flag_parser {
    struct settings *settings;
    enum option_scope scope;
    char *const *next;
    bool policy_pass; /* apply --policy alone; otherwise all the rest */
    struct error *error;
};

static bool is_in_scope(const struct option *option, enum option_scope scope)
{
    return scope == OPTIONS_OF_RUN || option->for_exec;
}

/* Flags of Docker's that we lack, and what to do instead. */
static const char *advice_for(const char *name)
{
    static const char *const advice[][2] = {
        { "d", "end the line with &, and give it a --name for `agentsentry exec`" },
        { "detach", "end the line with &, and give it a --name for `agentsentry exec`" },
        { "device", "a sandbox reaches no device of the host" },
        { "entrypoint", "there is no image; give the command after --" },
        { "gpus", "a sandbox reaches no device of the host" },
        { "init", "leave it out: process 1 always reaps orphans" },
        { "memory-swap", "leave it out: --memory counts swapped pages too" },
        { "mount", "use -v HOST:GUEST[:ro] or --tmpfs PATH" },
        { "privileged", "-u 0 --cap-add ALL gives every right within the sandbox" },
        { "shm-size", "use --tmpfs /dev/shm:size=SIZE" },
    };

    for (size_t index = 0; index < ARRAY_SIZE(advice); index++)
        if (strcmp(name, advice[index][0]) == 0)
            return advice[index][1];
    return NULL;
}

static int refuse_unknown(struct flag_parser *parser, const char *dashes, const char *name, size_t length)
{
    char word[64];

    snprintf(word, sizeof(word), "%.*s", (int)length, name);
    if (advice_for(word))
        return error_set(parser->error, "unknown flag %s%s; %s", dashes, word, advice_for(word));

    const struct option *meant = length > 1 ? option_suggest(word) : NULL;
    if (meant && is_in_scope(meant, parser->scope))
        return error_set(parser->error, "unknown flag %s%s; did you mean --%s?", dashes, word, meant->name);
    return error_set(parser->error, "unknown flag %s%s; `agentsentry help %s` lists them, and a command goes after --",
                     dashes, word, parser->scope == OPTIONS_OF_RUN ? "run" : "exec");
}

/* `value` is NULL unless it was part of the flag's own word. */
static int apply(struct flag_parser *parser, const struct option *option, const char *spelling, const char *value)
{
    if (!is_in_scope(option, parser->scope))
        return error_set(parser->error, "%s is fixed when a sandbox starts; give it to `agentsentry run`", spelling);
    if (option->type == OPTION_SWITCH) {
        if (value && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
            return error_set(parser->error, "%s takes no value but true or false", spelling);
        value = value ? value : "true";
    } else if (!value && option->type == OPTION_OPTIONAL) {
        value = "all";
    } else if (!value) {
        if (!*parser->next || strcmp(*parser->next, "--") == 0)
            return error_set(parser->error, "%s needs a value: %s %s", spelling, spelling, option->value_name);
        value = *parser->next++;
    }

    if (parser->policy_pass != (option->set == add_policy_file) ||
        option_apply(parser->settings, option, value, parser->error) == 0)
        return 0;
    if (parser->policy_pass)
        return -1;
    return option->is_secret ? error_prefix(parser->error, "bad %s", spelling)
                             : error_prefix(parser->error, "bad %s %.200s", spelling, *value ? value : "''");
}

static int read_long_flag(struct flag_parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    bool is_net = length == 3 && after_prefix(word, "net"); /* Docker's other name for --network */
    const struct option *option = is_net ? option_find("network", strlen("network")) : option_find(word, length);
    char spelling[32];

    if (strcmp(word, "help") == 0)
        return OPTIONS_WANT_HELP;
    if (!option)
        return refuse_unknown(parser, "--", word, length);
    snprintf(spelling, sizeof(spelling), "--%s", option->name);
    return apply(parser, option, spelling, word[length] ? word + length + 1 : NULL);
}

static int read_short_flags(struct flag_parser *parser, const char *word)
{
    /* -name would otherwise be taken for -n and more. */
    if (strcspn(word, "=") > 2 && option_find(word, strcspn(word, "=")))
        return refuse_unknown(parser, "-", word, strcspn(word, "="));
    for (const char *letter = word; *letter; letter++) {
        const struct option *option = option_table;
        const char spelling[] = { '-', *letter, '\0' };

        if (*letter == 'h')
            return OPTIONS_WANT_HELP;
        while (option->name && option->letter != *letter)
            option++;
        if (!option->name)
            return refuse_unknown(parser, "-", letter, 1);
        if (letter[1] == '=' || (letter[1] && option->type != OPTION_SWITCH))
            return apply(parser, option, spelling, letter + 1 + (letter[1] == '='));
        if (apply(parser, option, spelling, NULL) < 0)
            return -1;
    }
    return 0;
}

static int read_flags(struct flag_parser *parser, char *const *arguments)
{
    for (parser->next = arguments; *parser->next && (*parser->next)[0] == '-' && (*parser->next)[1];) {
        const char *word = *parser->next++;
        if (strcmp(word, "--") == 0)
            break;

        int result = word[1] == '-' ? read_long_flag(parser, word + 2) : read_short_flags(parser, word + 1);
        if (result < 0)
            return result;
    }
    return (int)(parser->next - arguments);
}

int options_parse(struct settings *settings, enum option_scope scope, char *const *arguments, struct error *error)
{
    struct flag_parser parser = { .settings = settings, .scope = scope, .policy_pass = true, .error = error };
    int result = read_flags(&parser, arguments);

    parser.policy_pass = false;
    result = result < 0 ? result : read_flags(&parser, arguments);
    for (size_t index = 0; result >= 0 && !settings->quiet && index < settings->doubts.count; index++)
        say("%s", settings->doubts.items[index]);
    return result;
}

static void print_option(FILE *to, const struct option *option)
{
    int width = option->letter ? fprintf(to, "  -%c, ", option->letter) : fprintf(to, "      ");

    width += fprintf(to, "--%s", option->name);
    if (option->value_name)
        width += fprintf(to, option->type == OPTION_OPTIONAL ? "[=%s]" : " %s", option->value_name);
    if (width >= HELP_COLUMN) {
        fputc('\n', to);
        width = 0;
    }
    fprintf(to, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void options_print_help(FILE *to, enum option_scope scope)
{
    for (const struct option *option = option_table; option->name; option++) {
        if (!is_in_scope(option, scope))
            continue;
        if (option->heading)
            fprintf(to, "\n%s:\n", option->heading);
        print_option(to, option);
    }
}
