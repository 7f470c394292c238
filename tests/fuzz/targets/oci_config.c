/* An OCI bundle's config.json. It is read whole, or refused with a reason. */
#include "cli/oci/bundle.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const uint8_t *data, size_t size)
{
    CLEANUP(invocation_free) struct invocation call = { .id = "fuzzed" };
    CLEANUP(bundle_free) struct bundle bundle = { 0 };
    struct error error = { "" };

    scratch_reset();
    scratch_write("config.json", data, size);
    scratch_write_text("rootfs/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
    scratch_write_text("volume/file", "");
    strings_add(&call.run_options, "--allow-net=*.granted.test");
    strings_add(&call.run_options, "--allow-net=192.0.2.0/24:443");
    REQUIRE(bundle_load(&bundle, &call, &error) == 0 || error.message[0]);
}
