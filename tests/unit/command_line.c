/* The parser of command lines, on a table of its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cli/options/invocation.h"

// clang-format off
#define SOME_FLAGS FLAGS(FLAG(all, "all", 'a', NULL, ""), FLAG(force, "force", 'f', NULL, ""), \
                         FLAG(root, "root", 'r', "DIR", ""))

static const struct command_row commands[] = {
    { "one", NULL, { "NAME", "[PORT]" }, "", SOME_FLAGS, .alias = "uno" },
    { "many", NULL, { "NAME..." }, "", SOME_FLAGS },
    { "paths", NULL, { "[NAME]", "[-- PATH...]" }, "", SOME_FLAGS },
    { "pick", NULL, { "left|right" }, "" },
    { "exec", NULL, { "NAME", "-- COMMAND [ARG...]" }, "", SOME_FLAGS, SETTINGS_OF_EXEC },
    { "spawn", NULL, { "ID", "[COMMAND [ARG...]]" }, "", SOME_FLAGS },
    { "run", NULL, { "-- COMMAND [ARG...]" }, "", .settings = SETTINGS_ALL },
    { 0 },
};
// clang-format on

static const struct command_table like_docker = { "p", .commands = commands };
static const struct command_table like_runc = { "p", .commands = commands, .is_like_runc = true };

static void describe(const struct invocation *call, struct buffer *text)
{
    buffer_format(text, "%s%s%s", call->command->name, call->all ? " all" : "", call->force ? " force" : "");
    if (call->root)
        buffer_format(text, " root=%s", call->root);
    for (size_t index = 0; index < call->setting_count; index++)
        buffer_format(text, " %s=%s", call->settings[index].flag->name, call->settings[index].value);
    for (size_t index = 0; index < call->operands.count; index++)
        buffer_format(text, " <%s>", call->operands.items[index]);
    for (char *const *word = call->rest; word && *word; word++)
        buffer_format(text, " [%s]", *word);
}

/* `expected` is what describe() makes of the line, or "!" and a part of the error. */
static void check(const struct command_table *table, const char *line, const char *expected)
{
    CLEANUP(invocation_free) struct invocation call = { 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_FREE char *copy = mem_strdup(line);
    char *words[16] = { 0 }, *rest = copy;
    struct error error;

    for (size_t count = 0; rest; count++)
        words[count] = strsep(&rest, " ");
    if (invocation_parse(&call, table, words, &error) == 0)
        describe(&call, &text);
    else if (*expected == '!' && strstr(error.message, expected + 1))
        return;
    else
        fail_msg("%s: %s", line, error.message);
    assert_string_equal(buffer_text(&text), expected);
}

static void flags_are_spelt_as_for_docker(void **state)
{
    check(&like_docker, "one -afr/x n", "one all force root=/x <n>");
    check(&like_docker, "one -af=false -r==x n", "one all root==x <n>");
    check(&like_docker, "one --all --all=0 -r =x n", "one root==x <n>");
    check(&like_docker, "one --root -a n --force=true", "one force root=-a <n>");
    check(&like_docker, "one --root=-- n", "one root=-- <n>");
    check(&like_docker, "run --net none --read_only --trace x", "run network=none read-only=true trace=all [x]");
    check(&like_docker, "one --root -- n", "!--root needs a value");
    check(&like_docker, "one n -r", "!-r needs a value");
    check(&like_docker, "one -a= n", "!true or false");
    check(&like_docker, "one -=x n", "!unknown flag -=");
    check(&like_docker, "one -ax n", "!unknown flag -x");
    check(&like_docker, "one -root x n", "!did you mean --root?");
}

static void flags_are_spelt_as_for_runc(void **state)
{
    check(&like_runc, "one -root x -all n", "one all root=x <n>");
    check(&like_runc, "one -r=x --a n -f", "one all force root=x <n>");
    check(&like_runc, "one -af n", "!unknown flag -af");
}

static void a_prefix_is_no_flag(void **state)
{
    check(&like_docker, "one --r x n", "!unknown flag --r;");
    check(&like_docker, "one --forc n", "!did you mean --force?");
    check(&like_docker, "one n --roo", "!did you mean --root?");
    check(&like_runc, "one -roo=x n", "!did you mean --root?");
}

static void operands_are_those_of_the_row(void **state)
{
    check(&like_docker, "uno n 80", "one <n> <80>");
    check(&like_docker, "one", "!write `p one [FLAGS] NAME [PORT]`");
    check(&like_docker, "one n 80 81", "!does not take 81");
    check(&like_docker, "many a -f - -- -a --", "many force <a> <-> <-a> <-->");
    check(&like_docker, "many -f", "!write `p many");
    check(&like_docker, "paths n -f -- -a -- b", "paths force <n> [-a] [--] [b]");
    check(&like_docker, "paths n b", "!does not take b");
    check(&like_docker, "pick right", "pick <right>");
    check(&like_docker, "pick righ", "!does not take righ");
}

static void a_commands_words_are_its_own(void **state)
{
    check(&like_docker, "exec -a n -eA=1 ls -f --help", "exec all env=A=1 <n> [ls] [-f] [--help]");
    check(&like_docker, "exec n -- -- -a", "exec <n> [--] [-a]");
    check(&like_docker, "exec -- n ls", "!write `p exec");
    check(&like_docker, "exec -m 1g n ls", "!fixed when a sandbox starts");
    check(&like_runc, "spawn -a n -f x", "spawn all <n> [-f] [x]");
    check(&like_runc, "spawn -- n -- x", "spawn <n> [x]");
}

static void help_needs_no_operands(void **state)
{
    check(&like_docker, "one -ah --nonsense", "help all");
    check(&like_docker, "--help one", "help");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_are_spelt_as_for_docker), cmocka_unit_test(flags_are_spelt_as_for_runc),
        cmocka_unit_test(a_prefix_is_no_flag),           cmocka_unit_test(operands_are_those_of_the_row),
        cmocka_unit_test(a_commands_words_are_its_own),  cmocka_unit_test(help_needs_no_operands),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
