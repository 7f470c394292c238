/* Reads one command's words with getopt_long(), as Docker spells them: --name value, --name=value, -v value, -vvalue,
 * -v=value, and switches run together, as -it. */
#include "cli/options/parser.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "support/spelling.h"

#define GETOPT_OPERAND 1
#define GETOPT_FIRST_ROW 256 /* above every letter */

/* A command's flags, in getopt's terms. */
struct grammar {
    const struct flag *rows[MOST_FLAGS];
    struct option names[3 * MOST_FLAGS];
    struct buffer letters;
    struct strings made_names;
};

/* Flags of `docker run` that we lack, and what to do instead. */
static const char *const docker_advice[][2] = {
    { "device", "a sandbox reaches no device of the host" },
    { "entrypoint", "there is no image; give the command after --" },
    { "gpus", "a sandbox reaches no device of the host" },
    { "init", "leave it out: process 1 always reaps orphans" },
    { "memory-swap", "leave it out: --memory counts swapped pages too" },
    { "mount", "use -v HOST:GUEST[:ro] or --tmpfs PATH" },
    { "privileged", "-u 0 --cap-add ALL gives every right within the sandbox" },
    { "shm-size", "use --tmpfs /dev/shm:size=SIZE" },
};

static void grammar_free(struct grammar *grammar)
{
    buffer_free(&grammar->letters);
    strings_free(&grammar->made_names);
}

static const char *make_name(struct grammar *grammar, const char *text, size_t length)
{
    char *name = mem_strndup(text, length);

    for (char *dash = name ? strchr(name, '-') : NULL; dash; dash = strchr(dash, '-'))
        *dash = '_';
    strings_adopt(&grammar->made_names, name);
    return name;
}

static bool grammar_init(struct grammar *grammar, const struct invocation *call)
{
    struct option *next = grammar->names;

    /* '-' keeps the words in order, and so the time linear. ':' leaves errors to us. "=::" is the end of -t=false. */
    buffer_append_text(&grammar->letters, call->table->is_like_runc ? "-:" : "-:=::");
    command_flags(call->command, grammar->rows);
    for (int index = 0; grammar->rows[index]; index++) {
        const struct flag *flag = grammar->rows[index];
        bool needs_value = flag->type != FLAG_SWITCH && flag->type != FLAG_OPTIONAL;
        const char *names[3] = { flag->name, flag->alias };

        if (call->table->is_like_runc && flag->letter)
            names[2] = make_name(grammar, &flag->letter, 1);
        else if (flag->letter)
            buffer_format(&grammar->letters, "%c%s", flag->letter, needs_value ? ":" : "");
        if (flag->set && !names[2] && strchr(flag->name, '-'))
            names[2] = make_name(grammar, flag->name, strlen(flag->name));
        for (size_t name = 0; name < ARRAY_SIZE(names); name++)
            if (names[name])
                *next++ = (struct option){ names[name], needs_value ? required_argument : optional_argument, NULL,
                                           GETOPT_FIRST_ROW + index };
    }
    return !grammar->letters.failed && !grammar->made_names.failed;
}

static int refuse_unknown(const struct invocation *call, const struct grammar *grammar, const char *dashes,
                          const char *name, struct error *error)
{
    const struct command_row *command = call->command;
    struct spelling spelling = { .word = name };

    for (const struct flag *flag = setting_table; command->settings == SETTINGS_OF_EXEC && flag->name; flag++)
        if (!flag->for_exec && (name[1] ? flag == setting_find(name) : flag->letter == name[0]))
            return error_set(error, "%s%s is fixed when a sandbox starts; give it to `agentsentry run`", dashes, name);
    for (size_t index = 0; command->settings && index < ARRAY_SIZE(docker_advice); index++)
        if (strcmp(name, docker_advice[index][0]) == 0)
            return error_set(error, "unknown flag %s%s; %s", dashes, name, docker_advice[index][1]);
    for (size_t index = 0; name[1] && grammar->rows[index]; index++)
        if (grammar->rows[index]->help)
            spelling_consider(&spelling, grammar->rows[index]->name);
    if (spelling.best)
        return error_set(error, "unknown flag %s%s; did you mean --%s?", dashes, name, spelling.best);
    if (!command->name && !call->table->is_like_runc)
        return error_set(error, "flags follow a command, as in `%s run %s%s`; `%s --help` lists the commands",
                         call->table->name, dashes, name, call->table->name);
    return error_set(error, "unknown flag %s%s; `%s help%s%s` lists them%s", dashes, name, call->table->name,
                     command->name ? " " : "", command->name ?: "",
                     command->settings ? ", and a command goes after --" : "");
}

/* getopt would take a prefix for a whole name, which a later flag could change the meaning of, and -name for -n. */
static int check_name(const struct invocation *call, const struct grammar *grammar, const char *word,
                      struct error *error)
{
    if (word[0] != '-' || !word[1] || strcmp(word, "--") == 0 || strcmp(word, "-help") == 0)
        return 0;

    const char *dashes = word[1] == '-' ? "--" : "-";
    char name[64] = "";
    bool is_known = false;

    word += strlen(dashes);
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    for (const struct option *option = grammar->names; option->name; option++)
        is_known |= strcmp(name, option->name) == 0;
    if (dashes[1] || call->table->is_like_runc ? is_known : !is_known && *name)
        return 0;
    return refuse_unknown(call, grammar, dashes, *name ? name : "=", error);
}

static const struct flag *flag_of(const struct grammar *grammar, int code)
{
    const struct flag *const *row = grammar->rows;

    if (code >= GETOPT_FIRST_ROW)
        return row[code - GETOPT_FIRST_ROW];
    while ((*row)->letter != code)
        row++;
    return *row;
}

static int store(struct invocation *call, struct given_setting given, struct error *error)
{
    static const char *const truths[] = { "true", "True", "TRUE", "t", "T", "1", NULL };
    static const char *const untruths[] = { "false", "False", "FALSE", "f", "F", "0", NULL };
    const struct flag *flag = given.flag;
    void *field = (char *)call + flag->field;
    bool is_on = !given.value || is_one_of(given.value, truths);

    if (flag->type == FLAG_SWITCH && !is_on && !is_one_of(given.value, untruths))
        return error_set(error, "--%s takes no value but true or false", flag->name);
    if (flag->type == FLAG_SWITCH)
        given.value = is_on ? "true" : "false";
    given.value = given.value ?: "all";
    if (flag->set) {
        if (!MAKE_ROOM(call->settings, call->setting_count))
            return error_set(error, "out of memory");
        call->settings[call->setting_count++] = given;
    } else if (flag->field && flag->type == FLAG_SWITCH) {
        *(bool *)field = is_on;
    } else if (flag->field && flag->type == FLAG_LIST) {
        strings_add(field, given.value);
        return ((struct strings *)field)->failed ? error_set(error, "out of memory") : 0;
    } else if (flag->field) {
        *(const char **)field = given.value;
    }
    return 0;
}

/* Takes the flag that getopt has just returned. `word` is where it began. */
static int take_flag(struct invocation *call, const struct grammar *grammar, int code, const char *word,
                     char *const *argv, struct error *error)
{
    if (code == '?')
        return refuse_unknown(call, grammar, "-", (char[]){ (char)optopt, '\0' }, error);

    bool is_letter = (code == ':' ? optopt : code) < GETOPT_FIRST_ROW;
    const struct flag *flag = flag_of(grammar, code == ':' ? optopt : code == '=' ? strchr(word, '=')[-1] : code);
    bool is_own_word = optarg && optarg == argv[optind - 1];

    call->lacks_value = code == ':' ? flag : NULL;
    if (code == ':' || (is_own_word && strcmp(optarg, "--") == 0))
        return error_set(error, "%s needs a value: --%s %s", word, flag->name, flag->value_name);

    const char *value = code == '=' ? optarg ?: "" : optarg;
    if (is_letter && code != '=' && value && !is_own_word)
        value += *value == '=';
    return store(call, (struct given_setting){ flag, value, is_letter }, error);
}

const char *next_operand(const struct invocation *call)
{
    const char *const *operand = call->command->operands;

    for (size_t taken = 0; *operand && !strstr(*operand, "...") && taken < call->operands.count; taken++)
        operand++;
    return *operand;
}

static bool operands_mention(const struct command_row *command, const char *text)
{
    for (const char *const *operand = command->operands; *operand; operand++)
        if (strstr(*operand, text))
            return true;
    return false;
}

static int take_operand(struct invocation *call, const char *word, struct error *error)
{
    strings_add(&call->operands, word);
    call->id = call->id ?: word;
    return call->operands.failed ? error_set(error, "out of memory") : 0;
}

int read_words(struct invocation *call, char *const *words, struct error *error)
{
    CLEANUP(grammar_free) struct grammar grammar = { 0 };
    bool has_separator = operands_mention(call->command, "--");
    int argc = 1, code = 0;

    while (words[argc - 1])
        argc++;

    AUTO_FREE char **argv = mem_alloc_array(argc + 1, sizeof(*argv));
    if (!argv || !grammar_init(&grammar, call))
        return error_set(error, "out of memory");
    memcpy(argv + 1, words, argc * sizeof(*argv));
    optind = 0;
    for (int at = 1, checked = 0; at < argc && !(call->help && call->is_named); at = MAX(optind, at + (code < 0))) {
        bool is_at_command = next_operand(call) && strstr(next_operand(call), "COMMAND");

        if (is_at_command && !has_separator) {
            call->rest = words + at - 1 + (strcmp(argv[at], "--") == 0);
            break;
        }
        if (code >= 0 && at != checked && check_name(call, &grammar, argv[at], error) < 0)
            return -1;
        checked = at;
        if (code >= 0)
            code = (call->table->is_like_runc ? getopt_long_only : getopt_long)(argc, argv, grammar.letters.data,
                                                                                grammar.names, NULL);
        if (code < 0 ? has_separator : code == GETOPT_OPERAND && is_at_command) {
            call->rest = words + at - 1 + (code < 0);
            break;
        }
        if (code < 0 && at < optind) {
            call->rest = words + argc - 1; /* at the "--" itself, after which all are operands */
            continue;
        }
        if ((code <= GETOPT_OPERAND ? take_operand(call, argv[at], error)
                                    : take_flag(call, &grammar, code, argv[at], argv, error)) < 0)
            return -1;
    }
    return 0;
}
