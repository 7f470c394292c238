#include "secrets/text/judge.h"

#include <ctype.h>
#include <strings.h>

#define WORD_MAX 24
#define RANDOM_WORD_MIN 20
#define TOKEN_RUN_MIN 16
/* Terabytes, but no card's number. */
#define QUANTITY_DIGITS_MAX 13

/* Each list has its words between spaces, in lower case. */

static const char credential_words[] = " pass pwd pw passphrase passcode auth authorization extraheader cookie pat psk "
                                       "requirepass masterauth bindpw rootpw "
                                       "sshpass authident creds credential credentials ";
/* These count at the end of a longer word too, as in PGPASSWORD. */
static const char *const credential_endings[] = {
    "password", "passwd", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "authkey", "accountkey",
};
static const char suspect_words[] =
    " key keys secrets passwords salt pepper pin otp totp seed mnemonic private signature cvv ";
static const char public_key_kinds[] =
    " public primary foreign sort cache gpg signing host hot short meta prefix partition ";

/* As a key's last word, these say that a plain value describes something and unlocks nothing. */
static const char describing_words[] =
    " adapter addr address age algorithm app arch args backend base branch browser bucket build cache channel charset "
    "class client cluster collation color command concurrency config connection count country currency database days "
    "db "
    "dbname debug delay dialect dir directory disabled disk domain domains driver duration editor email enabled "
    "encoding encryption endpoint engine env environment expiration expires expiry ext features file filename flags "
    "folder format from header home host hostname hosts hours image in index interval jobs label lang language length "
    "level lifetime limit locale location log logger mailer max method min minutes mode model module ms name namespace "
    "network options opts origin origins path pgdatabase pghost pgport pguser platform policy port ports prefix "
    "profile "
    "project protocol provider pythonpath queue region retries role root rounds schema scheme scope scopes seconds "
    "sender server service shell size sslmode stack stage store strategy suffix table tag target theme threads timeout "
    "timezone title topic transport ttl type tz uri url urls user username version with without workers zone ";

/* As a key's first or last word, these make a long number a quantity, unless the last word makes it somebody's. */
static const char quantity_words[] =
    " batch budget buffer bytes capacity chunk depth height iterations limit max maximum "
    "memory millis min minimum period quota rate secs steps threshold width window ";
static const char identity_words[] = " account card code id ids login number phone ssn ";
/* As a key's last word, these make NAME:1234 a host and its port, not a user and a PIN. */
static const char server_words[] = " addresses addrs bind bootstrap broker brokers collector connect endpoints etcd "
                                   "gateway kafka listen listeners memcached node nodes peers proxy redis replicas "
                                   "sentinels servers upstream upstreams zookeeper ";
/* Whole names. */
static const char tool_variables[] =
    " ar as cc cflags cpp cppflags cxx cxxflags fc fflags goarch goflags goos goprivate gotoolchain lc_all ld ldflags "
    "ldlibs libs make makeflags malloc_conf nm objcopy pager pythonioencoding pythonwarnings ranlib rubyopt "
    "rust_backtrace rustc_wrapper rustdocflags rustflags rustup_toolchain strip term visual cmake_generator ";
static const char seed_variables[] = " seed random_seed rng_seed test_seed faker_seed pythonhashseed ";
static const char top_folders[] = " app certs config data dev etc home keys mnt nix opt private proc root run secrets "
                                  "srv tmp users usr var vault ";

static const char switches[] = " true false yes no on off null nil none 0 1 ";
static const char common_values[] =
    " all always auto ci critical debug default dev development direct disable disabled en enable enabled error fatal "
    "file http https info json local localhost memory mysql never notice pgsql postgres postgresql preview prod "
    "production qa redis require required sandbox silent smtp sqlite ssl staging stderr stdout strict sync tcp test "
    "testing text tls trace udp utc utf utf8 verbose warn warning ";
static const char units[] = " b k kb m mb g gb ms s min h d px ";

static const char *const token_prefixes[] = {
    "ghp_",     "gho_",     "ghu_",   "ghs_",  "ghr_",    "github_pat_", "glpat-", "sk-",  "sk_live_",
    "sk_test_", "rk_live_", "whsec_", "xoxb-", "xoxp-",   "xoxa-",       "xapp-",  "npm_", "pypi-",
    "AKIA",     "ASIA",     "AIza",   "hf_",   "dop_v1_", "dckr_pat_",   "SG.",    "eyJ",  "AGE-SECRET-KEY-",
};

static bool is_listed(struct slice word, const char *list)
{
    char padded[WORD_MAX + 3] = " ";
    size_t size = slice_size(word);

    if (size == 0 || size > WORD_MAX || memchr(word.start, ' ', size) || memchr(word.start, '\0', size))
        return false;
    for (size_t index = 0; index < size; index++)
        padded[index + 1] = (char)tolower((uint8_t)word.start[index]);
    padded[size + 1] = ' ';
    return strstr(list, padded) != NULL;
}

/* Takes the last word off a key in snake, kebab or camel case. Digits part words. Empty once there is none. */
static struct slice take_last_word(struct slice *key)
{
    while (key->end > key->start && !isalpha((uint8_t)key->end[-1]))
        key->end--;
    struct slice word = { key->end, key->end };
    bool is_lower = false;
    while (word.start > key->start && isalpha((uint8_t)word.start[-1])) {
        bool is_capital = isupper((uint8_t)word.start[-1]);
        if (!is_capital && !is_lower && word.start < word.end)
            break;
        word.start--;
        if (is_capital && is_lower)
            break;
        is_lower = !is_capital;
    }
    key->end = word.start;
    return word;
}

static bool is_credential_word(struct slice word)
{
    for (size_t index = 0; index < ARRAY_SIZE(credential_endings); index++) {
        size_t size = strlen(credential_endings[index]);
        if (slice_size(word) >= size && strncasecmp(word.end - size, credential_endings[index], size) == 0)
            return true;
    }
    return is_listed(word, credential_words);
}

bool key_is_credential(struct slice key)
{
    if (slice_size(key) == strlen("PWD") && slice_starts_with(key, "PWD"))
        return false;
    struct slice last = take_last_word(&key);
    if (is_listed(last, " data base id "))
        last = take_last_word(&key);
    if (!slice_is_word(last, "key"))
        return is_credential_word(last);
    struct slice kind = take_last_word(&key);
    return slice_size(kind) && !is_listed(kind, public_key_kinds);
}

/* `transparentAuth` and `HandlePowerKey` choose among words, unlike `_auth`, `api_key` and a variable in capitals. */
static bool is_vague(struct slice key)
{
    bool is_variable = skip_until(key.start, key.end, "abcdefghijklmnopqrstuvwxyz") == key.end;
    struct slice last = take_last_word(&key), kind = take_last_word(&key);

    return !is_variable && slice_size(kind) && is_listed(last, " auth credential cookie key ") &&
           !is_listed(kind, " api access secret private license encryption master shared auth app basic ");
}

static bool has_word(struct slice key, const char *list)
{
    for (struct slice word; slice_size(word = take_last_word(&key));)
        if (is_listed(word, list))
            return true;
    return false;
}

static bool is_described(struct slice key)
{
    return is_listed(take_last_word(&key), describing_words);
}

bool key_may_be_credential(struct slice key)
{
    struct slice rest = key;

    if (is_described(key))
        return false;
    for (struct slice word; slice_size(word = take_last_word(&rest));)
        if (is_credential_word(word))
            return true;
    return has_word(key, suspect_words);
}

bool key_hides_its_url(struct slice key)
{
    return has_word(key, " webhook webhooks hook secret signed presigned ");
}

static const char *skip_alphanumeric(const char *at, const char *end)
{
    while (at < end && isalnum((uint8_t)*at))
        at++;
    return at;
}

/* Takes the next run of letters and digits off a text. Empty once there is none. */
static struct slice take_run(struct slice *text)
{
    while (text->start < text->end && !isalnum((uint8_t)*text->start))
        text->start++;
    struct slice run = { text->start, skip_alphanumeric(text->start, text->end) };
    text->start = run.end;
    return run;
}

static bool run_is_plain(struct slice run, bool may_shout)
{
    size_t size = slice_size(run), digits = 0, capitals = 0, turns = 0;

    for (const uint8_t *at = (const uint8_t *)run.start; at < (const uint8_t *)run.end; at++) {
        digits += isdigit(*at) != 0;
        capitals += isupper(*at) != 0;
        if (at > (const uint8_t *)run.start)
            turns += !isdigit(at[-1]) != !isdigit(*at) || (islower(at[-1]) && isupper(*at));
    }
    if (digits == size)
        return size <= 10;
    return size < RANDOM_WORD_MIN && digits <= 4 && turns <= 3 && (capitals <= 4 || (may_shout && turns <= 1));
}

bool text_is_plain(struct slice text, bool may_shout)
{
    if (slice_find(text, PLACEHOLDER_PREFIX))
        return false;
    for (struct slice run; slice_size(run = take_run(&text));)
        if (!run_is_plain(run, may_shout))
            return false;
    return true;
}

bool text_is_literal(struct slice text)
{
    text.start += slice_size(text) && is_among(*text.start, "+-");
    if (slice_starts_with(text, "0x") || slice_starts_with(text, "0o") || slice_starts_with(text, "0b"))
        return skip_among(text.start + 2, text.end, DIGITS "abcdefABCDEF_") == text.end;
    if (slice_size(text) && isdigit((uint8_t)*text.start))
        return skip_among(text.start, text.end, DIGITS "_.:+- eEtTzZ") == text.end;
    return is_listed(text, " true false null inf infinity nan ");
}

bool word_is_token(struct slice word)
{
    bool has_prefix = false;

    if (slice_size(word) < TOKEN_RUN_MIN)
        return false;
    if (slice_starts_with(word, PLACEHOLDER_PREFIX))
        return true;
    for (size_t index = 0; index < ARRAY_SIZE(token_prefixes); index++)
        has_prefix |= slice_starts_with(word, token_prefixes[index]);
    for (struct slice run; has_prefix && slice_size(run = take_run(&word));)
        if (slice_size(run) >= TOKEN_RUN_MIN && !run_is_plain(run, false))
            return true;
    return false;
}

bool word_looks_random(struct slice word)
{
    return slice_size(word) >= RANDOM_WORD_MIN && !text_is_plain(word, true);
}

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_BYTES CAPITALS "abcdefghijklmnopqrstuvwxyz_." DIGITS

/* Past a reference to a variable or a command at the start of a text, or NULL. A password may start with `$` too. */
static const char *skip_reference(struct slice text)
{
    static const struct {
        const char *opening, *inside, *closing;
    } forms[] = {
        { "${", NAME_BYTES "?@", "}" },
        { "$(", NAME_BYTES BLANKS "-/:~$'\"|<", ")" },
        { "{{", NAME_BYTES BLANKS "|", "}}" },
        { "%(", NAME_BYTES, ")s" },
        { "${env:", NAME_BYTES, "}" },
        { "${input:", NAME_BYTES "-", "}" },
        { "$", "abcdefghijklmnopqrstuvwxyz_", "/" },
        { "$", CAPITALS "_" DIGITS, "" },
    };

    for (size_t index = 0; index < ARRAY_SIZE(forms); index++) {
        if (!slice_starts_with(text, forms[index].opening))
            continue;
        struct slice inside = { text.start + strlen(forms[index].opening), NULL };
        inside.end = skip_among(inside.start, text.end, forms[index].inside);
        if (slice_size(inside) && text_is_plain(inside, true) && !slice_starts_with(inside, "echo") &&
            slice_starts_with((struct slice){ inside.end, text.end }, forms[index].closing))
            return inside.end + strcspn(forms[index].closing, "/");
    }
    return NULL;
}

/* A path, or a list of them, perhaps with variables. */
static bool is_path(struct slice value)
{
    const char *rest = skip_reference(value);

    if (rest ? rest < value.end && !is_among(*rest, "/:") : !is_among(*value.start, "/.~") || !slice_find(value, "/"))
        return false;
    for (const char *at = value.start; at < value.end;) {
        const char *end = skip_reference((struct slice){ at, value.end });
        if (!end) {
            end = skip_among(at, value.end, NAME_BYTES "/:~-");
            if (end == at || !text_is_plain((struct slice){ at, end }, false))
                return false;
        }
        at = end;
    }
    return true;
}

/* A password may start with a slash too. This needs a usual start, or a folder and an extension. */
static bool is_surely_a_path(struct slice value)
{
    if (!is_path(value))
        return false;
    if (skip_reference(value) || slice_starts_with(value, "./") || slice_starts_with(value, "../") ||
        slice_starts_with(value, "~/"))
        return true;
    struct slice top = { value.start + 1, skip_until(value.start + 1, value.end, "/") };
    return top.end < value.end &&
           (is_listed(top, top_folders) || slice_find((struct slice){ top.end, value.end }, "."));
}

bool value_is_no_credential(struct slice value)
{
    return !slice_size(value) || is_listed(value, switches) || is_surely_a_path(value);
}

bool value_is_credential(struct slice key, struct slice value)
{
    bool is_a_choice =
        is_vague(key) && skip_until(value.start, value.end, DIGITS ":") == value.end && text_is_plain(value, false);

    return !is_a_choice && !value_is_no_credential(value);
}

/* Small numbers with their units and common words, alone or in a list: "3000", "1.5", "30s", "development,test". */
static bool is_common_value(struct slice value)
{
    size_t runs = 0;

    if (skip_among(value.start, value.end, NAME_BYTES "-,:%* ") < value.end)
        return false;
    for (struct slice run; slice_size(run = take_run(&value)); runs++) {
        struct slice number = { run.start, skip_among(run.start, run.end, DIGITS) }, unit = { number.end, run.end };
        /* Past the first, only a port may be long: a card's number comes in groups of four. */
        bool is_small = slice_size(number) && slice_size(number) <= (!runs || run.start[-1] == ':' ? 5U : 3U);
        if (!(is_small && (!slice_size(unit) || is_listed(unit, units))) && !is_listed(run, common_values))
            return false;
    }
    return runs <= 6;
}

/* "user:password@host", or a connection string or command line with a credential in it. */
static bool holds_credential(struct slice value)
{
    const char *at_sign = slice_find(value, "@");

    if (at_sign && slice_find((struct slice){ value.start, at_sign }, ":"))
        return true;
    for (struct slice rest = value, run; slice_size(run = take_run(&rest));)
        if (run.end < value.end && is_among(*run.end, "=: ") &&
            key_is_credential((struct slice){ run.start - MIN(run.start - value.start, WORD_MAX), run.end }))
            return true;
    return false;
}

static bool is_number(struct slice value, size_t most_digits)
{
    struct slice digits = { value.start, skip_among(value.start, value.end, DIGITS "_") };
    struct slice unit = { digits.end, value.end };

    return slice_size(digits) && slice_size(digits) <= most_digits && (!slice_size(unit) || is_listed(unit, units));
}

static bool is_quantity(struct slice key, struct slice value)
{
    struct slice last = take_last_word(&key), first = last;

    for (struct slice word; slice_size(word = take_last_word(&key));)
        first = word;
    return is_number(value, QUANTITY_DIGITS_MAX) && !is_listed(last, identity_words) &&
           (is_listed(first, quantity_words) || is_listed(last, quantity_words));
}

/* "kafka:9092,kafka-2:9092" */
static bool is_server_list(struct slice key, struct slice value)
{
    if (!is_listed(take_last_word(&key), server_words) || !text_is_plain(value, false))
        return false;
    while (slice_size(value)) {
        const char *colon = skip_among(value.start, value.end, NAME_BYTES "-");
        const char *end = skip_until(colon, value.end, ", ");
        if (colon == end || *colon != ':' || !is_number((struct slice){ colon + 1, end }, strlen("65535")))
            return false;
        value.start = skip_among(end, value.end, ", ");
    }
    return true;
}

bool value_is_harmless(struct slice key, struct slice value)
{
    if (value_is_no_credential(value) || (is_listed(key, seed_variables) && is_number(value, strlen("4294967295"))))
        return true;
    if (key_may_be_credential(key))
        return false;
    if (is_path(value) || is_common_value(value) || is_quantity(key, value) || is_server_list(key, value))
        return true;
    /* CC may be a card, too. */
    bool is_described_by_key = is_described(key) || has_word(key, " public ") ||
                               (is_listed(key, tool_variables) && !isdigit((uint8_t)*value.start));
    return is_described_by_key && text_is_plain(value, true) && !holds_credential(value);
}
