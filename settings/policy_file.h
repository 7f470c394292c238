/* A policy file: one JSON object, whose keys are the names of the flags. */
#pragma once

#include "support/json.h"

#define POLICY_FILE_VERSION 1
#define LONGEST_POLICY_KEY 64

struct flag;

/* Writes a setting's key, and returns it. */
const char *policy_file_key(const struct flag *flag, char key[static LONGEST_POLICY_KEY]);

/* The JSON Schema of the format. NULL when out of memory. */
json_t *policy_file_schema(void);
