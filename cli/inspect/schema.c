/* agentsentry schema: for editors, and for programs that write policies. */
#include "cli/commands.h"
#include "cli/inspect/output.h"
#include "settings/policy_file.h"
#include "support/say.h"

int command_schema(int argc, char **argv)
{
    return read_output_flags(argc, argv, NULL) ? json_print(policy_file_schema()) : EXIT_OUR_FAILURE;
}
