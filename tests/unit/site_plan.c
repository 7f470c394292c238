/* Which instruction before a syscall gives way to a jump, and when none can. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "platform/resident.h"
#include "platform/x86_64/site.h"

#define SYSCALL "\x0f\x05"
#define RETURN "\xc3"
#define LOAD_NUMBER "\xb8\x6e\0\0\0"        /* mov $110, %eax */
#define CLEAR_NUMBER "\x31\xc0"             /* xor %eax, %eax */
#define MOVE_ARGUMENT "\x49\x89\xca"        /* mov %rcx, %r10 */
#define LOAD_ADDRESS "\x48\x8d\x3d\1\0\0\0" /* lea 1(%rip), %rdi */
#define BRANCH "\x74\x10"
#define NO_OP_8 "\x0f\x1f\x84\0\0\0\0\0"
#define NO_OP_3 "\x0f\x1f\0"
#define BREAKPOINTS "\xcc\xcc\xcc\xcc\xcc"

/* The code lies at `start` in its text, and its site is the first syscall instruction. */
#define PLAN(code, start, ...) plan(code, sizeof(code) - 1, start, (struct site){ __VA_ARGS__ })

static struct site plan(const char *code, size_t size, uint32_t start, struct site other)
{
    struct site site = { start + (uint32_t)((char *)memmem(code, size, SYSCALL, 2) - code) };

    site_plan(&site, (const uint8_t *)code, start, size, &other, 1);
    assert_memory_equal(site.code, code + (site.offset - start - site.moved), site.moved);
    return site;
}

static void the_nearest_long_instruction_is_replaced(void **state)
{
    struct site site = PLAN(LOAD_NUMBER LOAD_NUMBER SYSCALL RETURN, 0, 0);

    assert_int_equal(site.moved, 5);
    assert_int_equal(site.padding, 0);
    assert_int_equal(site.displacement_at, 0);
    assert_int_equal(PLAN(LOAD_NUMBER MOVE_ARGUMENT SYSCALL RETURN, 0, 0).moved, 8);
}

static void a_relative_address_is_noted(void **state)
{
    struct site site = PLAN(LOAD_ADDRESS CLEAR_NUMBER SYSCALL RETURN, 0, 0);

    assert_int_equal(site.moved, 9);
    assert_int_equal(site.displacement_at, 3);
}

static void a_branch_or_another_syscall_is_never_moved(void **state)
{
    static const uint8_t twice[] = LOAD_NUMBER SYSCALL SYSCALL RETURN;
    struct site second = { 7 };

    assert_int_equal(PLAN(LOAD_NUMBER BRANCH SYSCALL RETURN, 0, 0).moved, 0);
    assert_int_equal(PLAN(LOAD_NUMBER RETURN SYSCALL RETURN, 0, 0).moved, 0);
    site_plan(&second, twice, 0, sizeof twice, NULL, 0);
    assert_int_equal(second.moved, 0);
}

static void a_short_instruction_jumps_to_padding(void **state)
{
    struct site site = PLAN(CLEAR_NUMBER SYSCALL RETURN NO_OP_8 NO_OP_3 RETURN, 0, 0);

    assert_int_equal(site.moved, 2);
    assert_int_equal(site.padding, 3);
    assert_memory_equal(site.padding_code, NO_OP_8, SITE_JUMP_BYTES);
    assert_int_equal(PLAN(CLEAR_NUMBER SYSCALL RETURN BREAKPOINTS, 0, 0).padding, 3);
}

static void no_ops_that_may_run_are_no_padding(void **state)
{
    assert_int_equal(PLAN(CLEAR_NUMBER SYSCALL NO_OP_8 NO_OP_3 "\x90" RETURN, 0, 0).moved, 0);
    assert_int_equal(PLAN(CLEAR_NUMBER SYSCALL RETURN NO_OP_8 RETURN, 0, 0).moved, 0);
}

static void two_sites_never_share_padding(void **state)
{
    assert_int_equal(PLAN(CLEAR_NUMBER SYSCALL RETURN BREAKPOINTS, 0, .offset = 50, .padding = -45).moved, 0);
    assert_int_equal(PLAN(CLEAR_NUMBER SYSCALL RETURN BREAKPOINTS BREAKPOINTS, 0, .offset = 50, .padding = -45).padding,
                     8);
}

static void bytes_within_an_instruction_are_no_site(void **state)
{
    assert_int_equal(PLAN(LOAD_NUMBER "\xb8" SYSCALL "\0\0" RETURN, 0, 0).moved, 0);
}

#define TEN_PUSHES "\x50\x50\x50\x50\x50\x50\x50\x50\x50\x50"

static void a_jump_never_lies_on_two_pages(void **state)
{
    assert_int_equal(PLAN(TEN_PUSHES TEN_PUSHES LOAD_NUMBER SYSCALL RETURN, PAGE_BYTES - 25, 0).moved, 5);
    assert_int_equal(PLAN(TEN_PUSHES TEN_PUSHES LOAD_NUMBER SYSCALL RETURN, PAGE_BYTES - 22, 0).moved, 0);
}

/* In the middle of a text, the same five bytes may be the end of a longer instruction. */
static void an_uncertain_instruction_is_left_alone(void **state)
{
    assert_int_equal(PLAN(LOAD_NUMBER SYSCALL RETURN, 100, 0).moved, 0);
}

/* A guest chooses both the bytes and the offset. */
static void any_plan_stays_within_the_code(void **state)
{
    static const uint8_t likely[] = "\x31\xc0\xc3\xcc\x90\x48\x89\xb8\x50\x8d\x05";
    uint8_t code[2 * SITE_REACH];
    unsigned seed = 1, planned = 0;

    for (int round = 0; round < 5000; round++) {
        size_t size = 2 + rand_r(&seed) % (sizeof code - 1), place = rand_r(&seed) % (size - 1);
        uint32_t start = round % 2 * (rand_r(&seed) % (2 * PAGE_BYTES));
        struct site site = { start + place };
        for (size_t i = 0; i < size; i++)
            code[i] = rand_r(&seed) % 8 ? likely[rand_r(&seed) % sizeof likely] : (uint8_t)rand_r(&seed);
        code[place] = SYSCALL[0];
        code[place + 1] = SYSCALL[1];
        site_plan(&site, code, start, size, NULL, 0);
        assert_true(site.moved <= MIN(place, SITE_MOST_MOVED));
        assert_true(!site.displacement_at || site.displacement_at + sizeof(int32_t) <= site.moved);
        assert_true(!site.padding ||
                    ((long)place + site.padding >= 0 && place + site.padding + SITE_JUMP_BYTES <= size));
        planned += site.moved > 0;
    }
    assert_true(planned > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_long_instruction_is_replaced),
        cmocka_unit_test(a_relative_address_is_noted),
        cmocka_unit_test(a_branch_or_another_syscall_is_never_moved),
        cmocka_unit_test(a_short_instruction_jumps_to_padding),
        cmocka_unit_test(no_ops_that_may_run_are_no_padding),
        cmocka_unit_test(two_sites_never_share_padding),
        cmocka_unit_test(bytes_within_an_instruction_are_no_site),
        cmocka_unit_test(a_jump_never_lies_on_two_pages),
        cmocka_unit_test(an_uncertain_instruction_is_left_alone),
        cmocka_unit_test(any_plan_stays_within_the_code),
    };

    return platform_load_decoder() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
