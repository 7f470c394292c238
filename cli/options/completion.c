/*
 * `__complete -- WORD... PARTIAL` tells packaging/completion.* what may stand where PARTIAL is. The first line is
 * "files", "folders", "command N" (a command line begins N words before PARTIAL), or "words". After that last come the
 * choices, one a line, each with an optional tab and description. The shell picks those that match.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "cli/options/parser.h"
#include "support/say.h"

static void offer_commands(const struct command_table *table)
{
    puts("words");
    for (const struct command_row *command = table->commands; command->name; command++) {
        if (command->summary)
            printf("%s\t%s\n", command->name, command->summary);
        if (command->alias)
            printf("%s\t%s\n", command->alias, command->summary);
    }
}

static void offer_flags(const struct command_row *command)
{
    const struct flag *rows[MOST_FLAGS];

    puts("words\n--help\tshow help");
    command_flags(command, rows);
    for (const struct flag **row = rows; *row; row++)
        if ((*row)->help)
            printf("--%s\t%s\n", (*row)->name, (*row)->help);
}

/* `name` is what the table calls a value or an operand. Its first word decides. */
static void offer_values(struct invocation *call, const char *name)
{
    static const char *const folders[] = { "DIR", "FOLDER", NULL }, *const sandboxes[] = { "NAME", "ID", NULL };
    static const char *const files[] = { "FILE", "PATH", "AUDIT", "SRC", "DST", "SOCKET", "GLOB", "HOST:GUEST", NULL };
    struct error ignored;
    char word[128];

    name += strspn(name, "[- ");
    snprintf(word, sizeof(word), "%.*s", (int)strcspn(name, "[]. "), name);
    if (strcmp(word, "TOPIC") == 0) {
        offer_commands(call->table);
        return;
    }
    puts(is_one_of(word, folders) ? "folders" : is_one_of(word, files) ? "files" : "words");
    if (is_one_of(word, sandboxes) && !strchr(name, '='))
        call->table->print_names(call, &ignored);
    for (char *rest = word, *choice; islower((unsigned char)*word) && (choice = strsep(&rest, "|"));)
        puts(choice);
}

static void offer(const struct command_table *table, char *const *words, const char *partial)
{
    CLEANUP(invocation_free) struct invocation call;
    const struct command_row program = program_row(table);
    struct error ignored;
    size_t rest_count = 0;

    /* Too few operands are no matter here, and after any other error the offer is a best guess. */
    invocation_parse(&call, table, words, &ignored);
    bool has_command = call.command && call.is_named;
    const char *operand = has_command ? next_operand(&call) : NULL;

    for (size_t index = 0; has_command && call.rest && call.command->operands[index]; index++)
        operand = call.command->operands[index];
    while (call.rest && call.rest[rest_count])
        rest_count++;
    if (call.lacks_value)
        offer_values(&call, call.lacks_value->value_name);
    else if (*partial == '-' && !call.rest)
        offer_flags(has_command ? call.command : &program);
    else if (!has_command)
        offer_commands(table);
    else if (operand && strstr(operand, "COMMAND"))
        printf("command %zu\n", rest_count);
    else if (operand && (call.rest || !strstr(operand, "--")))
        offer_values(&call, operand);
    else
        puts(operand ? "words\n--" : "words");
}

int command_complete(const struct invocation *call, struct error *error)
{
    AUTO_STRINGS struct strings words = { 0 };
    char *const *partial = call->rest;

    for (; partial[1]; partial++)
        strings_add(&words, *partial);
    /* The shell completes what follows the '=' of --flag=value. */
    if (after_prefix(*partial, "--") && strchr(*partial, '='))
        strings_adopt(&words, mem_format("%.*s", (int)strcspn(*partial, "="), *partial));
    if (words.failed)
        return error_set(error, "out of memory");
    offer(call->table, (char *const *)strings_list(&words), *partial);
    return finish_output(0);
}
