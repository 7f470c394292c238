/* What the scanners of this folder share. Each takes time in proportion to its text. A failure sticks in `result`. */
#pragma once

#include "secrets/text/judge.h"
#include "secrets/text/scan.h"

#define NESTING_MAX 32

struct scanner {
    struct secret_list *list;
    enum secret_syntax syntax;
    const char *end;
    struct buffer context;     /* the names of the section and the parents, each with a dot */
    struct buffer key;         /* the text since the key was restarted, without quotes and secrets */
    const char *keyed;         /* how far `key` reaches */
    const char *malformed_end; /* a collection was read up to here in vain, so none before it is tried again */
    struct slice option;       /* the last item of a list, if it was like "--token" */
    bool is_in_value, has_escapes;
    int result;
};

struct setting {
    struct slice key, value;
    char quote;
    bool is_literal; /* as in struct secret */
};

/* scan.c */

/* Starts a new key at this place. */
void scanner_restart_key(struct scanner *scanner, const char *at);
void scanner_extend_key(struct scanner *scanner, const char *to);
/* Makes the key the parent of what follows. Returns the size to which the context is cut to undo that. */
size_t scanner_enter_key(struct scanner *scanner);
void scanner_add(struct scanner *scanner, const struct setting *setting, struct slice part);
/* Adds what its key makes secret in a value. False if the value must still be searched for tokens and the like. */
bool scanner_judge(struct scanner *scanner, const struct setting *setting);
/* Whether this part of a value looks like a variable, but its quotes say that it is none. */
bool is_quoted_dollar(const struct setting *setting, struct slice part);
/* The quote that closes the one at `opening`, or NULL. */
const char *find_closing_quote(const char *opening, const char *end);
/* The blank before the `#` that starts a comment, or the end. */
const char *find_comment(struct slice rest);

/* scan_url.c */

/* Scans the URL whose "://" is at `mark`, and returns its end. `setting` is the one around it, or NULL. */
const char *scan_url(struct scanner *scanner, const struct setting *setting, struct slice line, const char *mark);

/* scan_line.c */

/* Scans a line, or the rest of one. Returns where it stopped: at its end, or past it for a value of several lines. */
const char *scan_line(struct scanner *scanner, struct slice text);
/* Scans the inside of a string or a comment. No secret reaches past it, or splits an escape. */
void scan_within(struct scanner *scanner, struct slice text, char quote);

/* scan_data.c: what JSON, YAML and TOML share. `sign` is the ':' or '=' that came before the value. */

/* Reads a key and its sign. Returns the sign's place, or NULL. */
const char *read_data_key(struct slice text, struct slice *key);
/* Reads the string that starts `text`. Returns the place after it, or NULL. */
const char *read_data_string(struct slice text, char sign, struct setting *setting);
/* As scanner_enter_key(), for a key from read_data_key(). */
size_t scan_key(struct scanner *scanner, struct slice key);
/* These take a scalar: the value of the key that was entered last, and an item of a list. */
void scan_value(struct scanner *scanner, const struct setting *setting);
void scan_item(struct scanner *scanner, struct setting setting);
/* The place after the well-formed {...} or [...] that starts here and ends a line, or NULL. */
const char *find_collection_end(struct scanner *scanner, const char *at, char sign);
void scan_collection(struct scanner *scanner, const char *at, char sign, struct slice key);

/* scan_env.c */
void scan_env(struct scanner *scanner, struct slice text);
/* Scans NAME=value in the middle of a shell's line. Returns its end, or NULL if `name` starts no such thing. */
const char *scan_assignment(struct scanner *scanner, struct slice line, struct slice name);

/* scan_settings.c */
void scan_settings(struct scanner *scanner, struct slice text);
