/* A guest's output to a terminal. What passes is read here by a second, simpler grammar. */
#include <regex.h>
#include <string.h>

#include "cli/terminal/answers.h"
#include "cli/terminal/vt_filter.h"
#include "tests/fuzz/fuzz.h"

#define DRAWING                                                                                                    \
    "\033([78DEM=>]|[()][0AB]|\\[([0-9;:]*m|[0-9;]*([@A-IKLMPSTXZ`abdefrsu]| q|!p|[$]x)|0*[012]?J|[?]?[0-9]+[hl]|" \
    ">[0-9;]*m|[<=>][0-9;]*u))"
#define QUERY \
    "\033(\\[(>?0*c|>0*q|[?]?0*(5|6|996)n|0*1[468]t|[?]0*4m|[?]u|[?][0-9]+[$]p)|](1[012]|4;[0-9]+);[?](\a|\033\\\\))"
#define LONGEST_SEQUENCE (VT_BODY_MAX + 8)

static regex_t drawing, query;

static size_t match(const regex_t *pattern, const char *text, size_t size)
{
    regmatch_t span = { 0, (regoff_t)MIN(size, LONGEST_SEQUENCE) };
    return regexec(pattern, text, 1, &span, REG_STARTEND) == 0 ? (size_t)span.rm_eo : 0;
}

static size_t harmless_length(const struct vt_filter *filter, const char *text, size_t size)
{
    uint32_t code = (uint8_t)*text;
    size_t length = filter->parser.is_single_byte ? 1 : utf8_decode(text, size, &code);

    if (code == '\033' && !(length = match(&drawing, text, size)) && filter->may_ask && filter->has_asked)
        return match(&query, text, size);
    return code == '\033' || (code >= '\a' && code <= 017) || (code >= ' ' && code < 0x7f) || code >= 0xa0 ? length : 0;
}

static void require_harmless(const struct vt_filter *filter, const struct buffer *output)
{
    for (size_t done = 0, length; done < output->size; done += length) {
        length = harmless_length(filter, output->data + done, output->size - done);
        REQUIRE(length > 0);
    }
}

void fuzz_one(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer whole = { 0 }, pieces = { 0 }, again = { 0 };

    if (size == 0)
        return;
    if (!drawing.re_nsub)
        REQUIRE(regcomp(&drawing, "^" DRAWING, REG_EXTENDED) == 0 && regcomp(&query, "^" QUERY, REG_EXTENDED) == 0);
    const struct vt_filter fresh = { .may_ask = data[0] & 1, .parser.is_single_byte = data[0] & 2 };
    struct vt_filter first = fresh, second = fresh, third = fresh;
    const char *bytes = (const char *)data + 1;
    size_t step = 1 + (data[0] >> 4);

    vt_filter(&first, bytes, --size, &whole);
    for (size_t done = 0; done < size; done += step)
        vt_filter(&second, bytes + done, MIN(step, size - done), &pieces);
    REQUIRE(strcmp(buffer_text(&whole), buffer_text(&pieces)) == 0);

    vt_modes_undo(&first.modes, &whole);
    require_harmless(&first, &whole);

    /* A terminal that has been sent all this has its defaults. */
    vt_filter(&third, buffer_text(&whole), whole.size, &again);
    REQUIRE(!third.modes.changed && !third.modes.alternate_screen && !third.modes.has_application_keypad);
    REQUIRE(!third.modes.keyboard[0].depth && !third.modes.keyboard[1].depth && third.parser.state == VT_IN_TEXT);

    answers_scan(&(struct answers){ .attributes_owed = 1 }, bytes, size);
}
