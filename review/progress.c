#include "review/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_DELAY (300 * NS_PER_MS)
#define INTERVAL (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

struct progress progress_start(const char *doing, size_t total)
{
    int64_t first = isatty(STDERR_FILENO) ? deadline_after(FIRST_DELAY) : NO_DEADLINE;
    return (struct progress){ .doing = doing, .total = total, .next_time = first };
}

void progress_step(struct progress *progress)
{
    progress->done++;
    if (progress->next_time == NO_DEADLINE || monotonic_now() < progress->next_time)
        return;
    fprintf(stderr, CLEAR_LINE "agentsentry: %s %zu of %zu", progress->doing, progress->done, progress->total);
    progress->is_shown = true;
    progress->next_time = deadline_after(INTERVAL);
}

void progress_clear(struct progress *progress)
{
    if (progress->is_shown)
        fputs(CLEAR_LINE, stderr);
    progress->is_shown = false;
}
