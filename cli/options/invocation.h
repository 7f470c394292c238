/* The command lines of both programs. Each has a table of commands, from which come its parser, its help, its manual
 * page and its completion. A command gets a `struct invocation`, and never sees argv. */
#pragma once

#include "settings/table.h"

#define MOST_OPERANDS 3
#define MOST_FLAGS 128 /* of one command */

/* A parsed command line. Its text is borrowed from the words that were parsed. What was not given is zero. */
struct invocation {
    const struct command_table *table;
    const struct command_row *command;
    const char *id;          /* the first operand: for most commands, the name of a sandbox or container */
    struct strings operands; /* all of them, up to `rest` */
    char *const *rest;       /* the row's "-- ..." or COMMAND, NULL-terminated; empty after any other "--" */

    /* The flags that are settings, in order, for invocation_apply(). */
    struct given_setting {
        const struct flag *flag;
        const char *value;
        bool by_letter;
    } * settings;
    size_t setting_count;

    bool is_named;                   /* `command` is one that the line names */
    const struct command_row *topic; /* what --help was asked of */
    const struct flag *lacks_value;  /* after a failure: the flag that ended the line */

    /* The commands' own flags. Commands share a member where they share a flag's name. */
    bool help, version, all, force, json, stat, quiet, detach, follow, as_prober, undo, patch, no_pager;
    const char *config, *html, *runner, *tail, *time, *step, *branch;
    /* Those that only agentsentry-oci has. */
    bool systemd_cgroup, keep, tty, no_new_privs, stats;
    const char *root, *log, *log_format, *audit_dir, *bundle, *pid_file, *console_socket, *preserve_fds, *format;
    const char *process, *cwd, *user, *interval, *resources, *memory, *memory_swap, *memory_reservation;
    const char *cpu_share, *cpuset_cpus, *cpuset_mems, *cpu_quota, *cpu_period, *pids_limit;
    struct strings variables, groups, capabilities;
};

/* Returns the exit status, or -1 with `error` filled in. */
typedef int command_main(const struct invocation *call, struct error *error);

// clang-format off
/* The row of a flag that is stored in `member` of struct invocation, and whose type follows from the member's. */
#define FLAG(member, name, letter, ...) { name, letter, \
    _Generic((struct invocation){ 0 }.member, bool: FLAG_SWITCH, const char *: FLAG_TEXT, struct strings: FLAG_LIST), \
    __VA_ARGS__, .field = offsetof(struct invocation, member) }
#define FLAGS(...) (const struct flag[]){ __VA_ARGS__, { 0 } }
// clang-format on

enum setting_scope {
    SETTINGS_NONE,
    SETTINGS_OF_EXEC,
    SETTINGS_ALL,
};

struct command_row {
    const char *name;
    command_main *main;
    /*
     * The usage line shows these, and the parser obeys them. Flags may stand anywhere before `rest`.
     *   "NAME", "[NAME]"        one word, which brackets make optional; "a|b" and "a" are the only words allowed
     *   "NAME..."               one or more
     *   "[-- PATH...]"          what follows "--" is `rest`
     *   "-- COMMAND [ARG...]"   the same, but the first word that is no flag begins it too
     *   "[COMMAND [ARG...]]"    all that follows the operand before it is `rest`, flags too
     */
    const char *operands[MOST_OPERANDS + 1];
    const char *summary; /* NULL hides the command */
    const struct flag *flags;
    enum setting_scope settings;
    const char *details;
    const char *advice;  /* for too few or too many operands, in place of the usage line */
    const char *alias;   /* a second name */
    const char *heading; /* begins a group in the overview */
};

/* A command that users know from Docker, and what to type for it. */
struct command_habit {
    const char *name, *ours;
};

struct command_table {
    const char *name, *summary, *details, *version;
    const struct command_row *commands; /* ends with a zeroed row */
    const struct flag *flags;           /* those before the command */
    command_main *print_names;          /* one a line, to complete NAME and ID */
    bool is_like_runc;                  /* one dash does as well as two, and letters do not run together */
    const struct command_habit *habits; /* ends with a zeroed row; may be NULL */
};

/* Parses the words after the program's name. On success `call->command` is what to run, which may be `help`. */
int invocation_parse(struct invocation *call, const struct command_table *table, char *const *words,
                     struct error *error);
void invocation_free(struct invocation *call);

/* Applies the flags that are settings: any --policy first, so that the others add to it. */
int invocation_apply(const struct invocation *call, struct settings *settings, struct error *error);

/* Both steps, for a list that may hold only the settings of `run`. */
int settings_parse(struct settings *settings, char *const *words, struct error *error);
