/* The numbers of git's binary files. */
#pragma once

#include "secrets/text/slice.h"

#define GIT_SHA1_BYTES 20
#define GIT_SHA256_BYTES 32

/* Failure sticks: read freely, then check `failed`. */
struct git_reader {
    struct slice rest;
    bool failed;
};

/* Empty if there are not so many. */
struct slice git_take(struct git_reader *reader, size_t size);
/* Big-endian, of up to 8 bytes. */
uint64_t git_take_number(struct git_reader *reader, size_t size);
uint64_t git_take_varint(struct git_reader *reader);

void git_append_number(struct buffer *buffer, uint64_t value, size_t size);
void git_append_varint(struct buffer *buffer, uint64_t value);
void git_append_hex(struct buffer *text, struct slice bytes);
/* The reverse, for an object's name. */
void git_append_unhexed(struct buffer *bytes, const char *hex);
