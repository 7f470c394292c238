/* The setters of the testbed's flags. */
#pragma once

#include "cli/options/options.h"

option_setter add_trace, set_trace_file, add_injection, add_decoy, set_on_finding;
