/* process_vm_readv and process_vm_writev, through the sentry's own memory. */
#include "base/memory.h"
#include "sentry/ptrace/request.h"

#define CHUNK_BYTES (256 * KIB)

long copy_between_guests(struct guest_io *to, struct guest_io *from)
{
    size_t wanted = MIN(guest_io_left(to), guest_io_left(from));
    size_t total = 0;

    if (wanted == 0)
        return 0;
    AUTO_FREE char *chunk = mem_alloc_raw(MIN(wanted, CHUNK_BYTES));
    if (!chunk)
        return -ENOMEM;
    while (total < wanted) {
        size_t size = MIN(wanted - total, CHUNK_BYTES);
        long moved = guest_io_get(from, chunk, size);
        if (moved > 0)
            moved = guest_io_put(to, chunk, moved);
        if (moved < 0)
            return total ? (long)total : moved;
        total += moved;
        if ((size_t)moved < size)
            break;
    }
    return (long)total;
}
