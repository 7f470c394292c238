#include "cli/inspect/output.h"

#include <string.h>

#include "support/say.h"

bool read_output_flags(int argc, char **argv, bool *json)
{
    for (int index = 1; index < argc; index++) {
        if (!json || strcmp(argv[index], "--json") != 0) {
            say("unexpected %s; `%s` takes %s", argv[index], argv[0], json ? "only --json" : "no argument");
            return false;
        }
        *json = true;
    }
    return true;
}
