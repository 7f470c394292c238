/* What a flag is, and the table of those that are a sandbox's settings. Each setting is a key of policy files too. */
#pragma once

#include "settings/settings.h"

enum flag_type {
    FLAG_SWITCH, /* takes no value; true or false in a policy */
    FLAG_TEXT,
    FLAG_OPTIONAL, /* text that a flag gives only after '='; alone, the flag means "all" */
    FLAG_AMOUNT,   /* a policy may give it as a JSON number too */
    FLAG_LIST,     /* repeatable; an array in a policy */
};

/*
 * Returns 0, or -1 with what is wrong in `error`; the caller adds where. `value` is a copy that the setter may cut up.
 * A switch's is "true" or "false".
 */
typedef int flag_setter(struct settings *settings, const struct flag *flag, char *value, struct error *error);

struct flag {
    const char *name; /* without dashes; with '_' for '-' it is the key in a policy */
    char letter;
    enum flag_type type;
    const char *value_name; /* also tells completion what to offer: see cli/options/completion.c */
    const char *help;       /* NULL hides the flag */
    flag_setter *set;       /* NULL for a command's own flag, which is no setting */
    size_t field;           /* an offset in struct settings for a shared setter; with none, in struct invocation */
    const char *alias;      /* a second name */
    const char *heading;    /* begins a section of --help */
    const char *(*read_net)(struct net_policy *policy, const char *text); /* for set_net */
    bool flag_only;                                                       /* not in a policy file */
    bool for_exec;                                                        /* `exec` takes it too */
    bool is_secret;                                                       /* messages leave its value out */
};

/* Ends with a zeroed row. */
extern const struct flag setting_table[];

/* Takes '_' for '-'. NULL if there is none. */
const struct flag *setting_find(const char *name);

/* Calls the setter, and notes the setting in settings->given. */
int setting_apply(struct settings *settings, const struct flag *flag, const char *value, struct error *error);
