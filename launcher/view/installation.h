/* What an installed toolchain looks like on the host, and which parts of its folder belong to it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Paths here are absolute host paths. A prefix is the folder that holds bin/, lib/ and the like. */

/* The prefix of a folder such as bin/, if it is one. */
bool installation_prefix_of(const char *folder, char prefix[static PATH_MAX]);

/* Whether `prefix` holds an installation and nothing else. `python -m venv .` makes one that is a project as well. */
bool installation_fills(const char *prefix);

/* The outermost node_modules folder that `path` is in. A package needs its neighbours there. */
bool installation_node_modules(const char *path, char folder[static PATH_MAX]);

/* The nearest folder above `path` that an installation fills, or else its node_modules. */
bool installation_around(const char *path, char prefix[static PATH_MAX]);
