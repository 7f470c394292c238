/* Reading a host folder. A listing may be NULL, as when opendir() fails, and is then empty. */
#pragma once

#include <dirent.h>
#include <string.h>

#include "base/macros.h"

static inline void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}
#define AUTO_LISTING CLEANUP(close_listing)

/* readdir(), without "." and "..". */
static inline const struct dirent *listing_next(DIR *listing)
{
    const struct dirent *entry = NULL;

    while (listing && (entry = readdir(listing)) && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")))
        continue;
    return entry;
}
