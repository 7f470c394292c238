/*
 * A structure, all that it points to and the descriptors that it names, packed for a process that we start.
 *
 * Only the packing is described: copy the structure, then follow each pointer of the copy. The receiver uses the bytes
 * in place. Follow or clear every pointer, so that no address of the sender's goes with them. Padding is copied too.
 */
#pragma once

#include "base/buffer.h"
#include "base/wire.h"

struct parcel {
    struct wire_writer bytes;
    struct buffer fds; /* of int */
};

/* Begins with PARCEL_COPY of `config`, which fits. If a later copy does not, it is called again with more room. */
typedef void parcel_packer(struct parcel *parcel, const void *config);

/* Returns 0 or -ENOMEM. Call parcel_free() either way. */
MUST_USE int parcel_pack(struct parcel *parcel, parcel_packer *pack, const void *config);
void parcel_free(struct parcel *parcel);
/* Gives the structure. The bytes are trusted, and must be aligned as malloc's are. */
void *parcel_open(void *bytes);

/* Gives the copy, or NULL if there are no items or no room. The comma drops `const` from the type. */
#define PARCEL_COPY(parcel, items, count) \
    ((__typeof__(((void)0, *(items))) *)parcel_copy(parcel, items, (count) * sizeof *(items)))

/* The same for what a pointer in the parcel leads to. Afterwards only the receiver can use that pointer. */
#define PARCEL_FOLLOW(parcel, pointer, count) parcel_link(parcel, &(pointer), PARCEL_COPY(parcel, pointer, count))

void parcel_follow_text(struct parcel *parcel, char **text);
/* The receiver has it under the same number. Skips one that is negative. */
void parcel_add_fd(struct parcel *parcel, int fd);

void *parcel_copy(struct parcel *parcel, const void *bytes, size_t size);
/* Makes a pointer in the parcel lead to a copy, or to NULL. Returns `copy`. */
void *parcel_link(struct parcel *parcel, void *pointer, void *copy);
