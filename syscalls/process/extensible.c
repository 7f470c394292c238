#include "syscalls/process/extensible.h"

#include <string.h>

int copy_extensible_from_guest(struct task *task, void *to, size_t size, guest_addr from, size_t guest_size)
{
    char bytes[PAGE_BYTES];

    if (guest_size > sizeof bytes)
        return -E2BIG;
    if (copy_from_guest(task, bytes, from, guest_size) < 0)
        return -EFAULT;
    for (size_t i = size; i < guest_size; i++) {
        if (bytes[i])
            return -E2BIG;
    }
    memset(to, 0, size);
    memcpy(to, bytes, MIN(size, guest_size));
    return 0;
}
