/* The examples of passwords in a package's settings are nobody's secret. */
#pragma once

#include "secrets/text/slice.h"

/* Whether dpkg installed exactly this content as the settings file at `path`. */
bool is_as_shipped(const char *path, struct slice content);
