#include "cli/review/arguments.h"

#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/review/changes.h"
#include "cli/state/workspace.h"
#include "cli/support/say.h"
#include "cli/support/spelling.h"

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

/* A store that cannot be read counts, so that the command says what is wrong with it. */
static bool holds_changes(const struct sandbox_state *state)
{
    bool holds = false;

    for (int area = 0; area < REVIEWED_AREAS && !holds; area++) {
        CLEANUP(held_close) struct held_store store;
        char folder[PATH_MAX];

        state_store_path(state, area, folder);
        int result = held_load(&store, folder);
        holds = result < 0 && result != -ENOENT;
        for (size_t index = 0; index < store.count; index++)
            holds |= store.changes[index].kind != HELD_UNCHANGED;
    }
    return holds;
}

static int find_latest(struct sandbox_state *state, const char *workspace, struct error *error)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };

    if (state_list(&list, workspace, error) < 0)
        return -1;
    for (struct sandbox_state *item = list.items; item < list.items + list.count; item++) {
        if ((list.count == 1 && !item->named) || holds_changes(item)) {
            *state = *item;
            *item = STATE_CLOSED;
            return 1;
        }
    }
    return 0;
}

int review_find_sandbox(struct sandbox_state *state, const char *name, struct error *error)
{
    struct workspace workspace;
    char current[PATH_MAX];

    if (name)
        return state_open(state, name, error) < 0 ? -1 : 1;
    if (workspace_find(&workspace, NULL, error) < 0)
        return -1;
    int found = find_latest(state, workspace.path, error);
    /* A run with --workspace may have had just this part of the repository. */
    if (found == 0 && getcwd(current, sizeof(current)) && strcmp(current, workspace.path) != 0)
        found = find_latest(state, current, error);
    return found;
}

void review_say_nothing_is_held(void)
{
    say("no changes are held here; `agentsentry ls` lists every sandbox");
}
