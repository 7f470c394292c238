/* What of a guest's output reaches a terminal, and how it is undone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "cli/terminal/answers.h"
#include "cli/terminal/vt_filter.h"

#define CSI "\033["
#define OSC "\033]"
#define ST "\033\\"
#define REPLACED "\xef\xbf\xbd"

static const struct vt_filter in_foreground = { .may_ask = true };

/* Wherever the input is cut. */
static void expect(struct vt_filter start, const char *input, const char *passed)
{
    for (size_t cut = 0, size = strlen(input); cut <= size; cut++) {
        AUTO_BUFFER struct buffer output = { 0 };
        struct vt_filter filter = start;

        vt_filter(&filter, input, cut, &output);
        vt_filter(&filter, input + cut, size - cut, &output);
        assert_string_equal(buffer_text(&output), passed);
    }
}

static void expect_dropped(struct vt_filter start, const char *sequence)
{
    AUTO_BUFFER struct buffer input = { 0 };

    buffer_format(&input, "<%s>", sequence);
    expect(start, input.data, "<>");
}

static void expect_undo(const char *input, const char *undo)
{
    AUTO_BUFFER struct buffer output = { 0 };
    struct vt_filter filter = in_foreground;

    vt_filter(&filter, input, strlen(input), &output);
    assert_int_equal(vt_modes_are_touched(&filter.modes), *undo != 0);
    buffer_truncate(&output, 0);
    vt_modes_undo(&filter.modes, &output);
    assert_string_equal(buffer_text(&output), undo);
}

static void text_colour_and_drawing_pass_unchanged(void **state)
{
    static const char *const cases[] = {
        "a\tb\b\a\r\n",
        "\xc3\x9d \xe2\x80\x9b \xf0\x9f\x98\x80",
        CSI "01;31m" CSI "38;2;1;2;3m" CSI "4:3m" CSI "m",
        CSI "H" CSI "2J" CSI "5;10H" CSI "K" CSI "2;20r" CSI "3L\033M\0337\0338",
        CSI "?1049h" CSI "?25l" CSI "?2004h\033=" CSI ">4;2m" CSI "2 q" CSI ">1u" CSI "<1u",
        "\033(0lqk\033(B\016x\017",
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        expect((struct vt_filter){ 0 }, cases[i], cases[i]);
}

static void what_is_not_on_the_list_is_dropped(void **state)
{
    static const char *const cases[] = {
        OSC "52;c;QQ==\a",
        OSC "52;c;?" ST,
        OSC "052;c;QQ\n==\a",
        OSC "2;title\a",
        OSC "8;;file:x" ST,
        OSC "11;#000\a",
        OSC "11;?;x\a",
        OSC "1337;Copy=:QQ==\a",
        "\033P$qm" ST,
        "\033P+q41\a42" ST,
        "\033_Gi=1;QQ==" ST,
        "\033^x" ST,
        "\033Xx" ST,
        "\033kname" ST,
        "\033Ptmux;\033" OSC "52;c;QQ==\a" ST,
        CSI "21t",
        CSI "20t",
        CSI "8;1;1t",
        CSI "18;21t",
        CSI "5i",
        CSI "3J",
        CSI "?5522h",
        CSI "?1234$p",
        CSI "1;1;1;1;1;1*y",
        CSI "1;2;3;4;5T",
        CSI "65539J",
        CSI "6:1n",
        CSI "1?h",
        CSI "1  q",
        CSI "1 1q",
        "\033Z",
        "\033%@",
        "\033 G",
        "\005\177\030",
        "\xc2\x9b",
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        expect_dropped(in_foreground, cases[i]);
    expect(in_foreground, CSI "?25;5522;1l", CSI "?25l" CSI "?1l");
    expect(in_foreground, CSI "?25l\033c", CSI "?25l" CSI "?25h" CSI "H" CSI "2J");
}

static void dropping_one_sequence_never_completes_another(void **state)
{
    expect(in_foreground, "\033" CSI "21t]52;c;?\a", "]52;c;?\a");
    expect(in_foreground, "\033\005]52;c;?\a", "");
    expect(in_foreground, CSI "2\n1t", "\n");
    expect(in_foreground, CSI "2\0301t", "1t");
    expect(in_foreground, "\xc2\005\x9d", REPLACED REPLACED);
    expect(in_foreground, OSC "52;c;" CSI "1mx", CSI "1mx");
}

static void no_c1_control_passes_in_any_encoding(void **state)
{
    expect(in_foreground, "\x9dx\xc2\x9dy", REPLACED "xy");
    expect(in_foreground, "\xc0\x9b", REPLACED REPLACED);
    expect(in_foreground, "\xe0\x82\x9b\xed\xa0\x80\xe2\x82.", REPLACED REPLACED REPLACED ".");
    expect((struct vt_filter){ .parser.is_single_byte = true }, "\xe9\xc3\x9d", "\xe9\xc3?");
}

static void a_sequence_that_is_too_long_is_dropped_whole(void **state)
{
    AUTO_BUFFER struct buffer digits = { 0 }, parameters = { 0 };

    buffer_format(&digits, CSI "%0*dm", VT_BODY_MAX + 1, 1);
    expect_dropped(in_foreground, digits.data);
    buffer_append_text(&parameters, CSI);
    for (int i = 0; i < VT_PARAMETERS_MAX; i++)
        buffer_append_text(&parameters, "1;");
    buffer_append_char(&parameters, 'm');
    expect_dropped(in_foreground, parameters.data);
}

static void the_terminal_is_made_to_speak_only_if_we_can_listen(void **state)
{
    static const char *const cases[] = {
        CSI "c", CSI ">c", CSI "6n", CSI "18t", CSI "?2026$p", CSI "?u", OSC "11;?\a", OSC "4;255;?" ST, CSI "?1003h",
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer output = { 0 };
        struct vt_filter filter = in_foreground;

        vt_filter(&filter, cases[i], strlen(cases[i]), &output);
        assert_true(filter.has_asked);
        assert_int_equal(filter.attribute_queries, i == 0);
        expect(in_foreground, cases[i], cases[i]);
        expect_dropped((struct vt_filter){ 0 }, cases[i]);
    }
}

static void only_what_was_changed_is_undone(void **state)
{
    expect_undo("text" CSI "2J" CSI "?25h" CSI "?1049h" CSI "?1049l", "");
    expect_undo(CSI "8m" CSI "?25l" CSI "?1003h", CSI "?25h" CSI "?1003l" CSI "m");
    expect_undo(CSI "2;5r\033(0", "\0337" CSI "r\0338\033(B\033)B\017");
    expect_undo("\033=" CSI "3 q" CSI ">4;2m", CSI "0 q\033>" CSI ">4m");
    expect_undo(CSI ">1u" CSI "?1049h" CSI ">3u" CSI ">7u", CSI "<2u" CSI "?1049l" CSI "<1u");
    expect_undo(CSI "=1u", CSI "=0;1u");
    expect(in_foreground, CSI "<u" CSI ">1u" CSI "<9u", CSI ">1u" CSI "<1u");
}

static void answers_are_counted_and_are_no_keys(void **state)
{
    static const char spoken[] = CSI "?62;4c" CSI ">1;2c" CSI "3;4R" CSI "?1u" OSC "11;rgb:0/0/0\a\033P>|name" ST;
    static const char *const keys[] = { "\032", "\r", CSI "122;5u", CSI "27;5;122~" };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        struct answers answers = { .attributes_owed = 2 };

        answers_scan(&answers, spoken, strlen(spoken));
        assert_int_equal(answers.attributes_owed, 1);
        assert_int_equal(answers.key_time, 0);
        answers_scan(&answers, keys[i], strlen(keys[i]));
        assert_int_not_equal(answers.key_time, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_colour_and_drawing_pass_unchanged),
        cmocka_unit_test(what_is_not_on_the_list_is_dropped),
        cmocka_unit_test(dropping_one_sequence_never_completes_another),
        cmocka_unit_test(no_c1_control_passes_in_any_encoding),
        cmocka_unit_test(a_sequence_that_is_too_long_is_dropped_whole),
        cmocka_unit_test(the_terminal_is_made_to_speak_only_if_we_can_listen),
        cmocka_unit_test(only_what_was_changed_is_undone),
        cmocka_unit_test(answers_are_counted_and_are_no_keys),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
