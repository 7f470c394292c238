/* Finds the secrets in the text of a settings file. */
#pragma once

#include "base/buffer.h"
#include "secrets/text/slice.h"

/* Held changes store these numbers. Of two that can apply to one file, the lower masks more. */
enum secret_syntax {
    SYNTAX_NONE = 0,
    SYNTAX_ENV = 1,         /* KEY=value lines, in which a value is secret unless it is plainly harmless */
    SYNTAX_SECRETS = 2,     /* INI, YAML, JSON, TOML, XML or a script, with the same suspicion */
    SYNTAX_SETTINGS = 3,    /* the same formats, in which only credentials' keys, tokens and URLs hold secrets */
    SYNTAX_LOG = 4,         /* any text, in which only tokens and URLs do */
    SYNTAX_TRACKED_ENV = 5, /* KEY=value lines, judged as SYNTAX_SETTINGS are */
    SYNTAX_COUNT,
};

static inline bool syntax_is_env(enum secret_syntax syntax)
{
    return syntax == SYNTAX_ENV || syntax == SYNTAX_TRACKED_ENV;
}

/* Quotes that are more than one byte. */
#define QUOTE_TRIPLE '3'
#define QUOTE_ESCAPED '\\'

#define SECRET_TEXT_MAX MIB
#define SECRETS_MAX 16384

struct secret {
    struct slice value; /* the setting's whole value, without its quotes */
    struct slice part; /* what is secret in it. Empty for a harmless variable, which is listed as it may override one */
    char quote;        /* round the value, or 0 */
    bool is_literal;   /* a bare number or date, in whose place JSON and TOML take a placeholder only in quotes */
    uint32_t key;      /* for secret_key() */
    uint32_t ordinal;  /* how many with this key come before it */
    uint64_t key_hash;
};

/* In the order of the text, into which it points. Parts do not overlap. */
struct secret_list {
    struct slice text;
    struct secret *items;
    size_t count;
    struct buffer keys;
};

/* Returns 0, -ENOMEM, or -E2BIG past the bounds above. Call secret_list_free() either way. */
MUST_USE int secret_scan(struct secret_list *list, struct slice text, enum secret_syntax syntax);

void secret_list_free(struct secret_list *list);
#define AUTO_SECRETS CLEANUP(secret_list_free)

/*
 * The setting's name, after those of its section and parents: "remote.origin.url". It holds nothing secret. It has a
 * `#` or `;` if it is in a comment, or in the middle of a shell's line.
 */
static inline const char *secret_key(const struct secret_list *list, const struct secret *secret)
{
    return list->keys.data + secret->key;
}

/* The secret of `list` that has the key of `secret`, which is one of `others`, and this ordinal. Or NULL. */
const struct secret *secret_find(const struct secret_list *list, const struct secret_list *others,
                                 const struct secret *secret, uint32_t ordinal);
