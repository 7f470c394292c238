/* The host syscalls within reach of each of our processes. */
#pragma once

#include "support/json.h"

/* An object with a list of names for each. */
json_t *surfaces_describe(void);
void surfaces_print(void);
