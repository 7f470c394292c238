/* A policy file: one JSON object, whose keys are the names of the flags. */
#pragma once

#include "cli/support/json.h"

#define POLICY_FILE_VERSION 1

/* The JSON Schema of the format. NULL when out of memory. */
json_t *policy_file_schema(void);
