/* Packing the memory that a call names into the mailbox, and unpacking what comes back. A bad pointer faults in here,
 * before the call is posted, and the thread then makes the real syscall. */
#pragma once

#include "platform/x86_64/mailbox.h"

#pragma GCC visibility push(hidden)

struct call_shape;

void copy_bytes(void *to, const void *from, size_t size);
const struct call_shape *shape_of(long number);
void pack_path(struct mailbox *mailbox, const struct call_shape *shape);
void pack_data(struct mailbox *mailbox, const struct call_shape *shape);
void unpack_data(const struct mailbox *mailbox);

#pragma GCC visibility pop
