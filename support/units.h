/* Sizes, durations and counts, as people type and read them. Each parser returns 0, or -1 with `error` filled in. */
#pragma once

#include "base/error.h"

/* 4096, 512m, 512M, 1.5g, 2GiB, "2 GB". As in Docker, every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *bytes, struct error *error);
/* 90 (seconds), 500ms, 1.5s, 5m, 2h, 1d, 1m30s. */
int parse_duration(const char *text, uint64_t *nanoseconds, struct error *error);
/* 2, 0.5. */
int parse_thousandths(const char *text, uint64_t *thousandths, struct error *error);
/* Decimal digits alone, up to `most`. */
int parse_count(const char *text, uint64_t most, uint64_t *count, struct error *error);

struct amount_text {
    char text[32];
};

/* In a form that the parsers read: "512m", "1.5g", "30s". Exact for amounts with a few digits, else rounded. */
struct amount_text format_size(uint64_t bytes);
struct amount_text format_duration(uint64_t nanoseconds);
