/* A guess at the files that a shell script, or a command line in a file of settings, runs. Nothing is evaluated. */
#pragma once

#include <stdbool.h>

/*
 * `path` is absolute, relative or starts with "~/". `follows_unknown` says that it came after a variable or a command's
 * output, as in "$(dirname "$0")/check", which most often is the script's folder or the top of the repository.
 */
typedef void script_word_visitor(void *context, const char *path, bool follows_unknown);

/* Visits each command that has a slash, the file that an interpreter is given, and each name of a shell script. */
void script_words_visit(const char *text, script_word_visitor *visit, void *context);
