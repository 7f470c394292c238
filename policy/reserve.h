/* The part of a disk that no sandbox may fill, so that the user's other programs can still save their work. */
#pragma once

#include <stdint.h>

/* The bytes to leave free on a filesystem of this size: 5% of it, and at most 1 GiB. */
static inline uint64_t disk_reserve(uint64_t total_bytes)
{
    const uint64_t most = UINT64_C(1) << 30;

    return total_bytes / 20 < most ? total_bytes / 20 : most;
}
