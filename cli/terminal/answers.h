/* Tells a terminal's answers from its user's keys, in what is read from it. */
#pragma once

#include "cli/terminal/vt_parser.h"

/* Zero it. */
struct answers {
    struct vt_parser parser;
    uint64_t attributes_owed;     /* the caller adds each query for the primary device attributes that it sends */
    int64_t input_time, key_time; /* monotonic: of the latest input, and of the latest that was a key, or 0 */
};

void answers_scan(struct answers *answers, const char *bytes, size_t size);

/*
 * Reads and drops input from `fd`, which must be raw, up to the last answer that is owed. A terminal answers in order,
 * so no earlier query's answer can come later. It gives up on a terminal that stays silent for a second.
 */
void answers_discard(struct answers *answers, int fd);
