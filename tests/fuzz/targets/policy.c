/* A policy file, and through it the value of every flag; and the same text as a seccomp profile. */
#include <string.h>

#include "cli/options/invocation.h"
#include "settings/seccomp_profile.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const uint8_t *data, size_t size)
{
    struct error error = { "" };
    struct settings settings;

    scratch_reset();
    scratch_write("policy", data, size);
    scratch_write_text("folder/variables", "A=1\n");
    settings_init(&settings);
    if (settings_parse(&settings, (char *[]){ "--policy=policy", NULL }, &error) < 0)
        REQUIRE(strstr(error.message, "policy"));

    error.message[0] = '\0';
    REQUIRE(seccomp_profile_compile(&settings.policy, "policy", &error) == 0 || error.message[0]);
    settings_free(&settings);
}
