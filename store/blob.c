#include "store/blob.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/host.h"

#define BLOCK_BYTES (64 * KIB)

struct held_name held_layer_name(uint64_t layer)
{
    struct held_name name;

    snprintf(name.text, sizeof name.text, "%" PRIu32 ".%" PRIu32, held_layer_run(layer), (uint32_t)layer);
    return name;
}

struct held_name held_blob_name(uint64_t layer, uint64_t number)
{
    struct held_name name = held_layer_name(layer);
    size_t length = strlen(name.text);

    snprintf(name.text + length, sizeof name.text - length, "/%" PRIu64, number);
    return name;
}

static uint64_t add_block(uint64_t hash, const char *block, size_t size, uint64_t offset)
{
    bool is_zeros = !block[0] && memcmp(block, block + 1, size - 1) == 0;

    return is_zeros ? hash : hash_bytes(block, size, hash + offset);
}

static uint64_t finish_hash(uint64_t hash, uint64_t size)
{
    return hash_bytes(&size, sizeof size, hash) ?: 1;
}

uint64_t blob_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0;

    for (size_t offset = 0; offset < size; offset += BLOCK_BYTES)
        hash = add_block(hash, (const char *)bytes + offset, MIN(size - offset, BLOCK_BYTES), offset);
    return finish_hash(hash, size);
}

static int hash_file(int fd, uint64_t size, uint64_t *hash, char *block)
{
    uint64_t sum = 0;

    for (uint64_t offset = 0; offset < size;) {
        size_t wanted = MIN(size - offset, BLOCK_BYTES);
        long count = host_result(pread(fd, block, wanted, (off_t)offset));
        if (count < (long)wanted)
            return count < 0 ? (int)count : -EBADMSG;
        uint64_t before = sum;
        sum = add_block(sum, block, wanted, offset);
        offset += wanted;
        off_t data = sum == before && offset < size ? lseek(fd, (off_t)offset, SEEK_DATA) : (off_t)offset;
        if (data >= 0 || errno == ENXIO)
            offset = data < 0 ? size : MAX(offset, ALIGN_DOWN(data, BLOCK_BYTES));
    }
    *hash = finish_hash(sum, size);
    return 0;
}

/* Helper threads call it too, so it keeps out of the counted heap. */
int blob_hash_file(int fd, uint64_t size, uint64_t *hash)
{
    char *block = malloc(BLOCK_BYTES);
    int result = block ? hash_file(fd, size, hash, block) : -ENOMEM;

    free(block);
    return result;
}

int blob_check(int fd, const struct held_blob *blob, bool reads)
{
    struct stat status;
    uint64_t hash = blob->hash;
    int result = host_fstat(fd, &status);

    if (result == 0 && (uint64_t)status.st_size != blob->size)
        return -EBADMSG;
    if (result == 0 && reads && hash)
        result = blob_hash_file(fd, blob->size, &hash);
    return result == 0 && hash != blob->hash ? -EBADMSG : result;
}

static int copy_range(int from, int to, off_t start, off_t end)
{
    for (off_t written = start; start < end; written = start) {
        long count = copy_file_range(from, &start, to, &written, (size_t)(end - start), 0);
        if (count < 0 && errno != ENOSPC && lseek(to, start, SEEK_SET) >= 0)
            count = sendfile(to, from, &start, (size_t)(end - start));
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
    }
    return 0;
}

int blob_copy(int from, int to)
{
    struct stat status;
    off_t end = 0;

    if (fstat(from, &status) < 0)
        return -errno;
    if (status.st_blocks * S_BLKSIZE >= status.st_size)
        return copy_range(from, to, 0, status.st_size);
    for (off_t start; (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        end = lseek(from, start, SEEK_HOLE);
        int result = end < 0 ? -errno : copy_range(from, to, start, end);
        if (result < 0)
            return result;
    }
    return errno != ENXIO ? -errno : (int)host_result(ftruncate(to, status.st_size));
}
