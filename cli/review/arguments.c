#include "cli/review/arguments.h"

#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "support/say.h"
#include "support/spelling.h"

static int parse_switch(const struct review_syntax *syntax, const char *command, const char *word,
                        struct review_arguments *arguments, struct error *error)
{
    struct spelling spelling = { .word = word };

    for (size_t index = 0; syntax->switches[index]; index++) {
        if (strcmp(word, syntax->switches[index]) == 0) {
            arguments->switches[index] = true;
            return 0;
        }
        spelling_consider(&spelling, syntax->switches[index]);
    }
    if (spelling.best)
        return error_set(error, "%s has no flag %s; did you mean %s?", command, word, spelling.best);
    return error_set(error, "%s has no flag %s; see `agentsentry %s --help`", command, word, command);
}

static bool is_meant_as_path(const char *word)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct error ignored;

    return (strpbrk(word, "./") || access(word, F_OK) == 0) && state_open(&state, word, &ignored) < 0;
}

static int parse_word(const struct review_syntax *syntax, const char *command, char **word,
                      struct review_arguments *arguments, struct error *error)
{
    if (syntax->takes_paths && strcmp(*word, "--") == 0) {
        arguments->paths = word + 1;
        return word[1] ? 0 : error_set(error, "no path follows `--`; leave it out to mean every change");
    }
    if (**word == '-')
        return parse_switch(syntax, command, *word, arguments, error);
    if (syntax->takes_paths && is_meant_as_path(*word))
        return error_set(error, "no sandbox is named %s; a path goes after `--`, as in `agentsentry %s -- %s`", *word,
                         command, *word);
    if (!syntax->takes_name || arguments->name)
        return error_set(error, "%s does not take %s; %s", command, *word,
                         syntax->takes_paths ? "paths go after `--`" : "see --help");
    arguments->name = *word;
    return 0;
}

bool review_parse(const struct review_syntax *syntax, int argc, char **argv, struct review_arguments *arguments,
                  int *status)
{
    struct error error;

    *arguments = (struct review_arguments){ 0 };
    for (int index = 1; index < argc && !arguments->paths; index++) {
        if (strcmp(argv[index], "--help") == 0 || strcmp(argv[index], "-h") == 0) {
            *status = COMMAND_WANTS_HELP;
            return false;
        }
        if (parse_word(syntax, argv[0], argv + index, arguments, &error) < 0) {
            *status = say_failure(&error);
            return false;
        }
    }
    return true;
}
