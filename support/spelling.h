/* Finds what a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

/* Set `word` and zero the rest. */
struct spelling {
    const char *word;
    const char *best; /* the nearest candidate so far, or NULL if none is near */
    size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *candidate);
