/* Sizes and durations as people type them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "support/units.h"

struct spelt {
    const char *text;
    uint64_t amount;
};

static void sizes_are_powers_of_1024_however_spelt(void **state)
{
    static const struct spelt cases[] = {
        { "0", 0 },          { "4096", 4096 },    { "512m", 512 * MIB }, { "512M", 512 * MIB }, { "1.5g", 1536 * MIB },
        { "2GiB", 2 * GIB }, { "2 GB", 2 * GIB }, { " 64Ki ", 65536 },   { ".5k", 512 },        { "0.0001", 1 },
    };
    struct error error;
    uint64_t bytes;

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        assert_int_equal(parse_size(cases[index].text, &bytes, &error), 0);
        assert_int_equal(bytes, cases[index].amount);
    }
}

static void durations_are_seconds_unless_told(void **state)
{
    static const struct spelt cases[] = {
        { "90", 90000 }, { "0.25", 250 }, { "500ms", 500 }, { "5m", 300000 }, { "1h30m", 5400000 }, { "2 min", 120000 },
    };
    struct error error;
    uint64_t nanoseconds;

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        assert_int_equal(parse_duration(cases[index].text, &nanoseconds, &error), 0);
        assert_int_equal(nanoseconds, cases[index].amount * NS_PER_MS);
    }
}

static void what_is_ambiguous_or_too_large_is_refused(void **state)
{
    static const char *const cases[] = {
        "",
        "m",
        "-1",
        "1,5m",
        "1.2.3",
        "1e9",
        "0x10",
        "5 5",
        "1m30",
        "12x",
        "99999999999999999999",
        "9999999999999999m",
    };
    struct error error;
    uint64_t amount;

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        assert_int_equal(parse_size(cases[index], &amount, &error), -1);
        assert_int_equal(parse_duration(cases[index], &amount, &error), -1);
    }
    assert_int_equal(parse_count("11", 10, &amount, &error), -1);
    assert_int_equal(parse_count("1.0", 10, &amount, &error), -1);
}

static void amounts_are_shown_as_they_would_be_typed(void **state)
{
    assert_string_equal(format_size(512 * MIB).text, "512m");
    assert_string_equal(format_size(1536 * MIB).text, "1.5g");
    assert_string_equal(format_size(1000).text, "1000b");
    assert_string_equal(format_duration(90 * NS_PER_SECOND).text, "90s");
    assert_string_equal(format_duration(300 * NS_PER_SECOND).text, "5m");
    assert_string_equal(format_duration(NS_PER_SECOND).text, "1s");
    assert_string_equal(format_duration(250 * NS_PER_MS).text, "250ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024_however_spelt),
        cmocka_unit_test(durations_are_seconds_unless_told),
        cmocka_unit_test(what_is_ambiguous_or_too_large_is_refused),
        cmocka_unit_test(amounts_are_shown_as_they_would_be_typed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
