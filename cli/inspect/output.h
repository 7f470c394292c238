/* What the commands that only print have in common. */
#pragma once

#include <stdbool.h>

/* Accepts no argument but, if `json` is not NULL, --json. Returns false after saying what is wrong. */
bool read_output_flags(int argc, char **argv, bool *json);
