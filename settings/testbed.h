/* The setters of the testbed's flags. */
#pragma once

#include "settings/table.h"

flag_setter add_trace, set_trace_file, add_injection, set_on_finding;
/* With the other flags that add a mount, in settings/mounts.c. */
flag_setter add_decoy;
