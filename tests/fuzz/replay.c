/* Stands in for libFuzzer, with any compiler: gives a target each file that is named. */
#include <stdio.h>

#include "base/memory.h"
#include "support/files.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        AUTO_BUFFER struct buffer content = { 0 };

        fprintf(stderr, "replaying %s\n", argv[i]);
        REQUIRE(read_whole_file(argv[i], MIB, &content) == 0);
        /* A block of the exact size, so that a read past its end is seen. */
        AUTO_FREE uint8_t *input = mem_copy(content.data, content.size);
        LLVMFuzzerTestOneInput(input, content.size);
    }
    return 0;
}
