/* Deciding what one held change means for the host as it is now. */
#pragma once

#include "review/changes.h"

/* Fills in `host`, `kind`, `conflict` and `is_unreachable`. The change's parent must have had its turn. Returns 0 or
 * -ENOMEM. */
int compare_with_host(const struct change_set *set, struct change *change);

/* Whether two open files of this size have the same content. */
bool same_bytes(int left, int right, off_t size);

/* The host's side as a guest would see it, which is masked if it has secrets. Each returns 0 or a negative errno. */
int change_read_host_text(const struct change *change, struct buffer *text);
/* Fills in `size` and `hash`, of a file or of a link's text. */
int change_hash_host(const struct change *change, struct held_blob *blob);

/* As merge_texts(), for the held file and the host's. With no base they conflict. -ENODATA unless both are text. */
int change_merge(const struct change *change, struct buffer *merged);
