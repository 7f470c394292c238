/* Paths, globs and the policy's questions about them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "policy/policy.h"

static void joining_drops_dots_and_never_leaves_the_root(void **state)
{
    static const char *const cases[][3] = {
        { "/a/b", "c", "/a/b/c" }, { "/a/b", "../c/./d//", "/a/c/d" },
        { "/a", "/x/../y", "/y" }, { "/a", "../../..", "/" },
        { "/", "", "/" },          { "/a", "..b/...", "/a/..b/..." },
    };
    char result[PATH_MAX];

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        assert_true(path_text_join(result, cases[index][0], cases[index][1]));
        assert_string_equal(result, cases[index][2]);
    }
}

static void joining_refuses_what_does_not_fit(void **state)
{
    char name[PATH_MAX], result[PATH_MAX];

    memset(name, 'x', PATH_MAX - 2);
    name[PATH_MAX - 2] = '\0';
    assert_true(path_text_join(result, "/", name));
    assert_false(path_text_join(result, "/a", name));
}

static void beneath_compares_whole_names(void **state)
{
    assert_string_equal(path_text_beneath("/home/ann/x", "/home/ann"), "x");
    assert_string_equal(path_text_beneath("/home/ann", "/home/ann"), "");
    assert_string_equal(path_text_beneath("/home", "/"), "home");
    assert_null(path_text_beneath("/home/anna", "/home/ann"));
    assert_null(path_text_beneath("/home", "/home/ann"));
}

static void globs_match_by_name_and_depth(void **state)
{
    static const struct {
        const char *glob, *path;
        bool matches;
    } cases[] = {
        { "/w/**/.env", "/w/.env", true },      { "/w/**/.env", "/w/a/b/.env", true },
        { "/w/**/.env", "/w/a/.envrc", false }, { "/w/*.pem", "/w/.k.pem", true },
        { "/w/*.pem", "/w/a/k.pem", false },    { "/w/keys/**", "/w/keys/a/b", true },
        { "/w/keys/**", "/w/keys", false },     { "/w/**/a/**/b", "/w/a/x/a/y/b", true },
        { "/w\\[1]/?", "/w[1]/x", true },       { "/w/[ab]", "/w/c", false },
    };

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        char folder[PATH_MAX];

        assert_int_equal(path_text_matches(cases[index].glob, cases[index].path), cases[index].matches);
        path_text_join(folder, cases[index].path, "..");
        assert_true(!cases[index].matches || path_text_may_match_in(cases[index].glob, folder));
    }
    assert_false(path_text_may_match_in("/w/**/.env", "/usr/lib"));
    assert_false(path_text_may_match_in("/w/a/*.pem", "/w"));
}

static void a_hide_covers_one_path_and_its_folder_knows(void **state)
{
    struct policy policy = { 0 };

    assert_int_equal(policy_add_hide(&policy, POLICY_HIDE_CREDENTIAL, false, "/h/.ssh"), 0);
    assert_non_null(policy_hide_of(&policy, "/h/.ssh"));
    assert_null(policy_hide_of(&policy, "/h/.ssh/key"));
    assert_non_null(policy_hide_above(&policy, "/h/.ssh/key"));
    assert_true(policy_may_hide_in(&policy, "/h"));
    assert_false(policy_may_hide_in(&policy, "/"));
    policy_destroy(&policy);
    assert_int_equal(mem_live_blocks(), 0);
}

static void the_deepest_and_latest_mount_serves_a_path(void **state)
{
    static char *const paths[] = { "/a/b", "/", "/a-b", "/a", "/a/b" };
    struct policy policy = { 0 };

    for (size_t index = 0; index < ARRAY_SIZE(paths); index++)
        assert_int_equal(policy_add_mount(&policy, &(struct policy_mount){ .guest_path = paths[index], .size = index }),
                         0);
    policy_sort_mounts(&policy);
    assert_int_equal(policy.mount_count, 4);
    assert_int_equal(policy_mount_of(&policy, "/a/b/c")->size, 4);
    assert_string_equal(policy_mount_of(&policy, "/a/bc")->guest_path, "/a");
    assert_string_equal(policy_mount_of(&policy, "/ab")->guest_path, "/");
    policy_destroy(&policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joining_drops_dots_and_never_leaves_the_root),
        cmocka_unit_test(joining_refuses_what_does_not_fit),
        cmocka_unit_test(beneath_compares_whole_names),
        cmocka_unit_test(globs_match_by_name_and_depth),
        cmocka_unit_test(a_hide_covers_one_path_and_its_folder_knows),
        cmocka_unit_test(the_deepest_and_latest_mount_serves_a_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
