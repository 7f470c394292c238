#include "support/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

#define LARGEST_AMOUNT ((uint64_t)INT64_MAX)

struct unit {
    const char *spellings; /* separated by spaces; the first is the one that we write */
    uint64_t worth;
};

/* Each list is in rising order, and ends with a zeroed row. */
static const struct unit size_units[] = {
    { "b byte bytes", 1 },  { "k kb ki kib", KIB },      { "m mb mi mib", MIB },
    { "g gb gi gib", GIB }, { "t tb ti tib", GIB *KIB }, { 0 },
};

static const struct unit time_units[] = {
    { "ms msec", NS_PER_MS },
    { "s sec secs second seconds", NS_PER_SECOND },
    { "m min mins minute minutes", 60 * NS_PER_SECOND },
    { "h hr hour hours", 3600 * NS_PER_SECOND },
    { "d day days", 86400 * NS_PER_SECOND },
    { 0 },
};

static const struct unit no_units[] = { { 0 } };

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static uint64_t worth_of(const struct unit *units, const char *word, size_t length)
{
    for (; units->spellings; units++) {
        for (const char *spelling = units->spellings; *spelling; spelling = skip_blanks(spelling)) {
            size_t spelling_length = strcspn(spelling, " ");

            if (spelling_length == length && strncasecmp(spelling, word, length) == 0)
                return units->worth;
            spelling += spelling_length;
        }
    }
    return 0;
}

/* Reads a decimal number and its unit, and moves past them. A number alone is worth `bare`; 0 refuses it. */
static bool read_amount(const char **text, const struct unit *units, uint64_t bare, uint64_t *amount)
{
    const char *next = skip_blanks(*text);
    unsigned __int128 value = 0;
    uint64_t divisor = 1;
    int digits = 0;

    for (bool in_fraction = false; isdigit((unsigned char)*next) || (*next == '.' && !in_fraction); next++) {
        if (*next == '.') {
            in_fraction = true;
            continue;
        }
        if (++digits > 19)
            return false;
        value = value * 10 + (*next - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    next = skip_blanks(next);

    size_t length = 0;
    while (isalpha((unsigned char)next[length]))
        length++;
    uint64_t worth = length ? worth_of(units, next, length) : bare;

    /* Rounded up, so that a tiny limit does not become 0, which is none. */
    value = (value * worth + divisor - 1) / divisor;
    *amount = (uint64_t)value;
    *text = skip_blanks(next + length);
    return digits && worth && value <= LARGEST_AMOUNT;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    if (!read_amount(&text, size_units, 1, bytes) || *text)
        return error_set(error, "not a size; write one like 512m, 1.5g or 2GiB");
    return 0;
}

int parse_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
    uint64_t bare = NS_PER_SECOND;

    *nanoseconds = 0;
    do {
        uint64_t part;

        if (!read_amount(&text, time_units, bare, &part) || part > LARGEST_AMOUNT - *nanoseconds)
            return error_set(error, "not a duration; write one like 90, 30s, 5m or 1h30m");
        *nanoseconds += part;
        bare = 0;
    } while (*text);
    return 0;
}

int parse_thousandths(const char *text, uint64_t *thousandths, struct error *error)
{
    if (!read_amount(&text, no_units, 1000, thousandths) || *text)
        return error_set(error, "not a number; write one like 2 or 0.5");
    return 0;
}

int parse_count(const char *text, uint64_t most, uint64_t *count, struct error *error)
{
    if (strchr(text, '.') || !read_amount(&text, no_units, 1, count) || *text || *count > most)
        return error_set(error, "not a whole number from 0 to %" PRIu64, most);
    return 0;
}

/* With `is_whole`, a larger unit is taken only if it leaves no fraction. */
static struct amount_text format_amount(uint64_t amount, const struct unit *unit, bool is_whole)
{
    struct amount_text formatted;

    while (unit[1].spellings && amount >= unit[1].worth && !(is_whole && amount % unit[1].worth))
        unit++;
    snprintf(formatted.text, sizeof(formatted.text), "%.*g%.*s", is_whole ? 15 : 4,
             (double)amount / (double)unit->worth, (int)strcspn(unit->spellings, " "), unit->spellings);
    return formatted;
}

struct amount_text format_size(uint64_t bytes)
{
    return format_amount(bytes, size_units, false);
}

struct amount_text format_duration(uint64_t nanoseconds)
{
    return format_amount(nanoseconds, time_units, true);
}
