/* --help and the manual page: one walk of the table, in two styles. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/options/parser.h"
#include "support/say.h"

#define COMMAND_COLUMN 12
#define FLAG_COLUMN 32

void append_usage(struct buffer *text, const struct command_table *table, const struct command_row *command)
{
    buffer_format(text, "%s %s%s", table->name, command->name, command->flags || command->settings ? " [FLAGS]" : "");
    for (const char *const *operand = command->operands; *operand; operand++)
        buffer_format(text, " %s", *operand);
}

/* Prints a line of roff: a request, and then text that roff must not interpret. */
static void print_roff(const char *request, const char *text)
{
    fputs(request, stdout);
    for (const char *next = text; *next; next++) {
        if (next == text || next[-1] == '\n')
            fputs(*next == '\n' ? ".PP" : *next == ' ' ? "" : "\\&", stdout);
        if (strchr("\\-'`", *next))
            fputs(*next == '\\' ? "\\e" : *next == '-' ? "\\-" : *next == '`' ? "\\(ga" : "\\(aq", stdout);
        else
            putchar(*next);
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag, bool as_roff)
{
    AUTO_BUFFER struct buffer term = { 0 };

    if (flag->letter)
        buffer_format(&term, "-%c, ", flag->letter);
    buffer_format(&term, "%s--%s", flag->letter || as_roff ? "" : "    ", flag->name);
    if (flag->value_name)
        buffer_format(&term, flag->type == FLAG_OPTIONAL ? "[=%s]" : " %s", flag->value_name);
    if (as_roff) {
        print_roff(".TP\n.B ", buffer_text(&term));
        print_roff("", flag->help);
        return;
    }

    int width = printf("  %s", buffer_text(&term));
    printf("%s%*s%s\n", width < FLAG_COLUMN ? "" : "\n", FLAG_COLUMN - (width < FLAG_COLUMN ? width : 0), "",
           flag->help);
}

static void print_flags(const struct command_row *command, bool as_roff)
{
    const struct flag *rows[MOST_FLAGS];

    command_flags(command, rows);
    for (const struct flag **row = rows; *row; row++) {
        const char *heading = command->settings == SETTINGS_ALL ? (*row)->heading : NULL;

        if (!(*row)->help)
            continue;
        if (heading && as_roff)
            print_roff(".PP\n.I ", heading);
        else if (!as_roff && (heading || row == rows))
            printf("\n%s:\n", heading ?: "Flags");
        print_flag(*row, as_roff);
    }
}

static void append_description(struct buffer *text, const struct command_row *command)
{
    if (command->summary)
        buffer_format(text, "%c%s.", toupper((unsigned char)*command->summary), command->summary + 1);
    if (command->alias)
        buffer_format(text, " Also called `%s`.", command->alias);
    if (command->details)
        buffer_format(text, "\n\n%s", command->details);
}

static void print_overview(const struct command_table *table)
{
    const struct command_row program = program_row(table);

    printf("usage: %s [FLAGS] COMMAND [ARG...]\n\n%s\n", table->name, table->details);
    for (const struct command_row *command = table->commands; command->name; command++) {
        if (command->heading)
            printf("\n%s:\n", command->heading);
        if (command->summary)
            printf("  %-*s%s\n", COMMAND_COLUMN - 2, command->name, command->summary);
    }
    print_flags(&program, false);
    printf("\n`%s help COMMAND` tells more.\n", table->name);
}

int command_help(const struct invocation *call, struct error *error)
{
    const struct command_row *command = call->topic;
    AUTO_BUFFER struct buffer text = { 0 };

    if (!command && call->id && !(command = command_find(call->table, call->id, error)))
        return -1;
    if (!command || !command->summary) {
        print_overview(call->table);
        return finish_output(0);
    }
    append_usage(&text, call->table, command);
    buffer_append_text(&text, "\n\n");
    append_description(&text, command);
    printf("usage: %s\n", buffer_text(&text));
    print_flags(command, false);
    return finish_output(0);
}

int command_manual(const struct invocation *call, struct error *error)
{
    const struct command_table *table = call->table;
    const struct command_row program = program_row(table), *first_with_settings = NULL;

    printf(".TH %s 1 \"\" \"agentsentry %s\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", table->name, AGENTSENTRY_VERSION,
           table->name, table->summary);
    print_roff(".SH SYNOPSIS\n.B ", table->name);
    print_roff("[FLAGS] COMMAND [ARG...]\n.SH DESCRIPTION\n", table->details);
    print_flags(&program, true);
    for (const struct command_row *command = table->commands; command->name; command++) {
        AUTO_BUFFER struct buffer usage = { 0 }, description = { 0 };
        struct command_row shown = *command;

        if (command->heading)
            print_roff(".SH ", command->heading);
        if (!command->summary)
            continue;
        append_usage(&usage, table, command);
        append_description(&description, command);
        if (command->settings == SETTINGS_ALL && first_with_settings) {
            buffer_format(&description, "\n\nIt takes the settings of `%s`.", first_with_settings->name);
            shown.settings = SETTINGS_NONE;
        } else if (command->settings == SETTINGS_ALL) {
            first_with_settings = command;
        }
        print_roff(".SS ", buffer_text(&usage));
        print_roff("", buffer_text(&description));
        print_flags(&shown, true);
    }
    printf(".SH SEE ALSO\nThe manual, in share/doc/agentsentry/docs.\n");
    return finish_output(0);
}
