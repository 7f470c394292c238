/* An OCI bundle's config.json. It is read whole, or refused with a reason. */
#include "cli/oci/bundle.h"
#include "tests/fuzz/fuzz.h"

void fuzz_set_up(void)
{
    scratch_write_text("rootfs/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
    scratch_write_text("volume/file", "");
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct given_setting grants[] = { { setting_find("allow-net"), "*.granted.test" },
                                      { setting_find("allow-net"), "192.0.2.0/24:443" } };
    const struct invocation call = { .id = "fuzzed", .settings = grants, .setting_count = ARRAY_SIZE(grants) };
    CLEANUP(bundle_free) struct bundle bundle = { 0 };
    struct error error = { "" };

    scratch_write("config.json", data, size);
    REQUIRE(bundle_load(&bundle, &call, &error) == 0 || error.message[0]);
}
