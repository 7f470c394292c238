#include "base/parcel.h"

#include <string.h>

#include "base/memory.h"

/* What a pointer holds on its way: offsets in the parcel. One more, at offset 0, begins their chain. */
struct link {
    uint32_t target, next;
};

void *parcel_copy(struct parcel *parcel, const void *bytes, size_t size)
{
    struct wire_writer *writer = &parcel->bytes;
    uint8_t *copy = writer->data + writer->size;

    if (!bytes || size == 0)
        return NULL;
    write_fixed(writer, bytes, size);
    write_fixed(writer, &(uint64_t){ 0 }, -size % sizeof(uint64_t));
    return writer->failed ? NULL : copy;
}

void *parcel_link(struct parcel *parcel, void *pointer, void *copy)
{
    uint8_t *start = parcel->bytes.data;
    struct link *first = (struct link *)start, *link = pointer;

    *link = copy ? (struct link){ (uint8_t *)copy - start, first->next } : (struct link){ 0 };
    if (copy)
        first->next = (uint8_t *)pointer - start;
    return copy;
}

void parcel_follow_text(struct parcel *parcel, char **text)
{
    parcel_link(parcel, text, parcel_copy(parcel, *text, *text ? strlen(*text) + 1 : 0));
}

void parcel_add_fd(struct parcel *parcel, int fd)
{
    if (fd >= 0)
        buffer_append(&parcel->fds, &fd, sizeof fd);
}

int parcel_pack(struct parcel *parcel, parcel_packer *pack, const void *config)
{
    *parcel = (struct parcel){ 0 };
    for (size_t room = 64 * KIB; room <= UINT32_MAX; room *= 4) {
        parcel_free(parcel);
        parcel->bytes = wire_writer_on(mem_alloc_raw(room), room);
        if (!parcel->bytes.data)
            break;
        write_fixed(&parcel->bytes, &(struct link){ 0 }, sizeof(struct link));
        pack(parcel, config);
        if (!parcel->bytes.failed)
            return parcel->fds.failed ? -ENOMEM : 0;
    }
    return -ENOMEM;
}

void parcel_free(struct parcel *parcel)
{
    mem_free(TAKE(parcel->bytes.data));
    buffer_free(&parcel->fds);
}

void *parcel_open(void *bytes)
{
    struct link *first = bytes;
    uint8_t *start = bytes;

    for (struct link link = *first; link.next;) {
        void *pointer = start + link.next;
        link = *(struct link *)pointer;
        *(void **)pointer = start + link.target;
    }
    return first + 1;
}
