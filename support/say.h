/* Our own messages: one line each on standard error, beginning with "agentsentry:". */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The exit statuses that are ours rather than a command's. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_OUR_FAILURE = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* The exit status by which a shell tells of this wait() status. */
int exit_code_of(int status);

/* Whatever the arguments hold is shown as text: control characters cannot reach the terminal. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* The same care, for a line of standard output. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* Says what went wrong and returns EXIT_OUR_FAILURE. */
int say_failure(const struct error *error);

/* Flushes standard output. Returns `status`, or says so and returns EXIT_OUR_FAILURE if some of it was lost. */
int finish_output(int status);

/* Appends a word so that a shell reads it back unchanged. */
void append_shell_word(struct buffer *buffer, const char *word);
/* Appends a path as a glob that matches it alone. */
void append_literal_glob(struct buffer *glob, const char *path);

/* The ending of an English plural. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
