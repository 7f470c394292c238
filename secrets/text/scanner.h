/* What the scanners of this folder share. Each takes time in proportion to its text. A failure sticks in `result`. */
#pragma once

#include "secrets/text/judge.h"
#include "secrets/text/scan.h"

struct scanner {
    struct secret_list *list;
    enum secret_syntax syntax;
    const char *end;
    struct buffer context; /* the section and the parents of this line */
    struct buffer key;     /* this line so far, without blanks, quotes and secrets */
    const char *keyed;     /* how far `key` reaches */
    int result;
};

struct setting {
    struct slice key, value;
    char quote;
};

/* scan.c */

/* Starts a new key at this place. */
void scanner_restart_key(struct scanner *scanner, const char *at);
void scanner_extend_key(struct scanner *scanner, const char *to);
void scanner_add(struct scanner *scanner, const struct setting *setting, struct slice part);
/* Adds a value unless it is plainly harmless, or only the secret parts of its URLs. */
void scanner_add_unless_harmless(struct scanner *scanner, const struct setting *setting);
/* The quote that closes the one at `opening`, or NULL. */
const char *find_closing_quote(const char *opening, const char *end);

/* scan_url.c */

/* Scans the URL whose "://" is at `mark`, and returns its end. `setting` is the one around it, or NULL. */
const char *scan_url(struct scanner *scanner, const struct setting *setting, struct slice line, const char *mark);

/* scan_line.c */

/* Scans a line, or the rest of one. Returns where it stopped: at its end, or past it for a value of several lines. */
const char *scan_line(struct scanner *scanner, struct slice text);

/* scan_env.c and scan_settings.c */
void scan_env(struct scanner *scanner, struct slice text);
void scan_settings(struct scanner *scanner, struct slice text);
