/* The one table of settings. Flags, policy files, the JSON Schema and --help all come from it. */
#pragma once

#include <stdio.h>

#include "settings/settings.h"

enum option_type {
    OPTION_SWITCH, /* takes no value; true or false in a policy */
    OPTION_TEXT,
    OPTION_OPTIONAL, /* text that a flag gives only after '='; alone, the flag means "all" */
    OPTION_AMOUNT,   /* a policy may give it as a JSON number too */
    OPTION_LIST,     /* repeatable; an array in a policy */
};

struct option;

/* Returns 0, or -1 with what is wrong in `error`; the caller adds where. A switch's value is "true" or "false". */
typedef int option_setter(struct settings *settings, const struct option *option, const char *value,
                          struct error *error);

struct option {
    const char *name; /* without dashes; with '_' for '-' it is the key in a policy */
    char letter;
    enum option_type type;
    const char *value_name;
    const char *help;
    option_setter *set;
    size_t field;        /* for the setters that several options share: an offset in struct settings */
    const char *heading; /* begins a section of --help */
    bool flag_only;      /* not in a policy file */
    bool for_exec;       /* `exec` takes it too */
    bool is_secret;      /* messages leave its value out */
};

/* Ends with a zeroed row. */
extern const struct option option_table[];

/* Takes '_' for '-'. NULL if there is none. */
const struct option *option_find(const char *name, size_t length);
/* The option that a mistyped name was meant for, or NULL. */
const struct option *option_suggest(const char *name);

/* Calls the setter, and notes the setting in settings->given. */
option_setter option_apply;

enum option_scope {
    OPTIONS_OF_RUN,
    OPTIONS_OF_EXEC,
};

#define OPTIONS_WANT_HELP (-2)

/*
 * Applies the flags that begin `arguments`, which ends with NULL: any --policy first, so that the others add to it.
 * Returns how many words they and a final "--" took, OPTIONS_WANT_HELP, or -1 with `error` filled in.
 */
int options_parse(struct settings *settings, enum option_scope scope, char *const *arguments, struct error *error);

void options_print_help(FILE *to, enum option_scope scope);
