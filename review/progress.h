/* A counter on standard error, if that is a terminal, for work that turns out to be long. */
#pragma once

#include "base/macros.h"

struct progress {
    const char *doing;
    size_t done, total;
    int64_t next_time;
    bool is_shown;
};

struct progress progress_start(const char *doing, size_t total);
void progress_step(struct progress *progress);
/* Takes the counter off the screen. Call it before a message, and at the end. */
void progress_clear(struct progress *progress);
#define AUTO_PROGRESS CLEANUP(progress_clear)
