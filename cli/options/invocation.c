/* From a program's words to a command with the right operands, and from its flags to settings. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "cli/options/parser.h"
#include "settings/setters.h"
#include "support/say.h"
#include "support/spelling.h"

static int command_version(const struct invocation *call, struct error *error)
{
    puts(call->table->version);
    return finish_output(0);
}

/* Both programs have these. The last two serve the build and the shells. */
static const struct command_row built_in[] = {
    { "help", command_help, { "[TOPIC]" } },
    { "version", command_version },
    { "__manual", command_manual },
    { "__complete", command_complete, { "-- WORD..." } },
    { 0 },
};

void command_flags(const struct command_row *command, const struct flag *rows[static MOST_FLAGS])
{
    static const struct flag help = FLAG(help, "help", 'h', NULL, NULL);
    const struct flag *lists[] = { command->flags, command->settings ? setting_table : NULL };
    size_t count = 0;

    for (size_t index = 0; index < ARRAY_SIZE(lists); index++) {
        for (const struct flag *flag = lists[index]; flag && flag->name; flag++) {
            INVARIANT(count + 2 < MOST_FLAGS);
            if (!flag->set || command->settings != SETTINGS_OF_EXEC || flag->for_exec)
                rows[count++] = flag;
        }
    }
    rows[count++] = &help;
    rows[count] = NULL;
}

struct command_row program_row(const struct command_table *table)
{
    return (struct command_row){ .operands = { "[-- COMMAND [ARG...]]" }, .flags = table->flags };
}

const struct command_row *command_find(const struct command_table *table, const char *name, struct error *error)
{
    const struct command_row *lists[] = { table->commands, built_in };
    struct spelling spelling = { .word = name };

    for (size_t index = 0; index < ARRAY_SIZE(lists); index++) {
        for (const struct command_row *row = lists[index]; row->name; row++) {
            if (strcmp(name, row->name) == 0 || (row->alias && strcmp(name, row->alias) == 0))
                return row;
            if (row->summary)
                spelling_consider(&spelling, row->name);
        }
    }
    const struct command_habit *habit = table->habits;
    while (habit && habit->name && strcmp(name, habit->name) != 0)
        habit++;
    if (habit && habit->name)
        error_set(error, "unknown command %s; for Docker's, type `%s %s`", name, table->name, habit->ours);
    else if (spelling.best)
        error_set(error, "unknown command %s; did you mean %s?", name, spelling.best);
    else if (table->is_like_runc)
        error_set(error, "unknown command %s; `%s --help` lists those that we have", name, table->name);
    else
        error_set(error, "unknown command %s; to run it in a sandbox, type `%s run -- %s`", name, table->name, name);
    return NULL;
}

static int check_operands(const struct invocation *call, struct error *error)
{
    const struct command_row *command = call->command;
    const char **word = strings_list(&call->operands);
    AUTO_BUFFER struct buffer cure = { 0 };
    bool is_short = false;

    for (const char *const *operand = command->operands; *operand; operand++) {
        bool is_rest = strstr(*operand, "--") || strstr(*operand, "COMMAND");

        is_short |= **operand != '[' && !(is_rest ? call->rest && *call->rest : *word != NULL);
        if (is_rest || !*word || (islower((unsigned char)**operand) && choice_index(*operand, *word) < 0))
            continue;
        word = strstr(*operand, "...") ? strings_list(&call->operands) + call->operands.count : word + 1;
    }
    if (!is_short && !*word)
        return 0;
    if (!command->advice) {
        buffer_append_text(&cure, "write `");
        append_usage(&cure, call->table, command);
        buffer_append_char(&cure, '`');
    }
    error_set(error, "%s", command->advice ?: buffer_text(&cure));
    return *word ? error_prefix(error, "%s does not take %.200s", command->name, *word) : -1;
}

int invocation_parse(struct invocation *call, const struct command_table *table, char *const *words,
                     struct error *error)
{
    const struct command_row program = program_row(table);

    *call = (struct invocation){ .table = table, .command = &program };
    int result = read_words(call, words, error);
    call->command = NULL;
    if (result < 0)
        return -1;

    char *const *rest = TAKE(call->rest);
    if (call->version || !rest || !*rest) {
        call->command = command_find(table, call->version ? "version" : "help", error);
        return 0;
    }
    call->is_named = true;
    if (!(call->command = command_find(table, *rest, error)) || read_words(call, rest + 1, error) < 0)
        return -1;
    if (!call->help)
        return check_operands(call, error);
    call->topic = call->command;
    call->command = command_find(table, "help", error);
    return 0;
}

void invocation_free(struct invocation *call)
{
    mem_free(call->settings);
    strings_free(&call->operands);
    strings_free(&call->variables);
    strings_free(&call->groups);
    strings_free(&call->capabilities);
}

static int apply(const struct given_setting *given, struct settings *settings, struct error *error)
{
    const struct flag *flag = given->flag;
    const char letter[] = { flag->letter, '\0' };

    if (setting_apply(settings, flag, given->value, error) == 0)
        return 0;
    if (flag->set == add_policy_file)
        return -1;
    return error_prefix(error, "bad %s%s%s%.200s", given->by_letter ? "-" : "--",
                        given->by_letter ? letter : flag->name,
                        flag->is_secret ? ""
                        : *given->value ? " "
                                        : " ''",
                        flag->is_secret ? "" : given->value);
}

int invocation_apply(const struct invocation *call, struct settings *settings, struct error *error)
{
    for (int pass = 0; pass < 2; pass++)
        for (size_t index = 0; index < call->setting_count; index++)
            if ((call->settings[index].flag->set == add_policy_file) == (pass == 0) &&
                apply(&call->settings[index], settings, error) < 0)
                return -1;
    for (size_t index = 0; !settings->quiet && index < settings->doubts.count; index++)
        say("%s", settings->doubts.items[index]);
    return 0;
}

int settings_parse(struct settings *settings, char *const *words, struct error *error)
{
    static const struct command_table table = { "agentsentry" };
    static const struct command_row run = { "run", .settings = SETTINGS_ALL };
    CLEANUP(invocation_free) struct invocation call = { .table = &table, .command = &run };

    if (read_words(&call, words, error) < 0)
        return -1;
    if (call.id || call.help)
        return error_set(error, "here come only flags of `agentsentry run`, not %s", call.id ?: "--help");
    return invocation_apply(&call, settings, error);
}
