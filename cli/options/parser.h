/* What the files of this folder share. */
#pragma once

#include "base/buffer.h"
#include "cli/options/invocation.h"

/* Fills `rows` with every flag of a command, and ends them with NULL. */
void command_flags(const struct command_row *command, const struct flag *rows[static MOST_FLAGS]);

/* A row for what precedes the command: the program's own flags. */
struct command_row program_row(const struct command_table *table);

/* NULL, with `error` filled in, if the table has no such name or alias. */
const struct command_row *command_find(const struct command_table *table, const char *name, struct error *error);

/* Appends the usage line, without "usage:". */
void append_usage(struct buffer *text, const struct command_table *table, const struct command_row *command);

/* What the row says of the operand that would come next, or NULL if none can. */
const char *next_operand(const struct invocation *call);

/* Reads the flags and operands of `call->command` into `call`. It leaves too few operands for the caller to refuse. */
int read_words(struct invocation *call, char *const *words, struct error *error);

command_main command_help, command_manual, command_complete;
