/* A posted call brings the memory that it names, and takes its output back, so serving it needs no host call. The
 * parcels only stand for the guest's own memory: one that lies is like a guest that changes its buffer meanwhile. */
#include <string.h>

#include "platform/internal.h"

static struct parcel bounded(const volatile struct parcel *offered, size_t room)
{
    struct parcel parcel = { offered->address, offered->size };

    return parcel.size <= room ? parcel : (struct parcel){ 0 };
}

void parcels_receive(struct fast_thread *fast)
{
    const struct mailbox *mailbox = fast->mailbox;

    fast->path = bounded(&mailbox->path, MAILBOX_PATH_BYTES);
    fast->input = bounded(&mailbox->input, MAILBOX_DATA_BYTES);
    fast->output = bounded(&mailbox->output, MAILBOX_DATA_BYTES - fast->input.size);
    fast->output_written = 0;
    if (fast->path.size)
        *(char *)mempcpy(fast->path_text, mailbox->path_text, fast->path.size - 1) = '\0';
}

static bool has_parcels(const struct platform_thread *thread)
{
    return thread->fast.is_posted && thread->fast.server == fiber_current(thread->platform->loop);
}

const char *platform_posted_string(const struct platform_thread *thread, guest_addr address)
{
    const struct fast_thread *fast = &thread->fast;

    return has_parcels(thread) && fast->path.size && fast->path.address == address.value ? fast->path_text : NULL;
}

static bool covers(struct parcel parcel, const struct iovec *local, size_t count, const struct iovec *remote)
{
    uint64_t offset = (uintptr_t)remote->iov_base - parcel.address;
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += local[i].iov_len;
    return size == remote->iov_len && offset < parcel.size && size <= parcel.size - offset;
}

bool parcels_read(struct platform_thread *thread, const struct iovec *local, size_t count, const struct iovec *remote)
{
    const struct fast_thread *fast = &thread->fast;

    if (!has_parcels(thread) || !covers(fast->input, local, count, remote))
        return false;
    const char *from = fast->mailbox->data + ((uintptr_t)remote->iov_base - fast->input.address);
    for (size_t i = 0; i < count; from += local[i++].iov_len)
        memcpy(local[i].iov_base, from, local[i].iov_len);
    return true;
}

bool parcels_write(struct platform_thread *thread, const struct iovec *local, size_t count, const struct iovec *remote)
{
    struct fast_thread *fast = &thread->fast;

    if (!has_parcels(thread))
        return false;
    if ((uintptr_t)remote->iov_base != fast->output.address + fast->output_written ||
        !covers(fast->output, local, count, remote)) {
        /* Writes must land in their order. */
        parcels_deliver(thread);
        return false;
    }
    char *to = fast->mailbox->data + fast->input.size + fast->output_written;
    for (size_t i = 0; i < count; i++)
        to = mempcpy(to, local[i].iov_base, local[i].iov_len);
    fast->output_written += remote->iov_len;
    return true;
}

int parcels_deliver(struct platform_thread *thread)
{
    struct fast_thread *fast = &thread->fast;
    size_t size = fast->output_written;

    fast->output.size = fast->output_written = 0;
    return size ? guest_put(thread, fast->output.address, fast->mailbox->data + fast->input.size, size) : 0;
}
