#include "review/git/hashing.h"

#include <sha1.h>
#include <sha2.h>
#include <stdio.h>
#include <unistd.h>

#include "review/git/bytes.h"

struct hasher {
    size_t size;
    SHA1_CTX sha1;
    SHA2_CTX sha256;
};

static void add(struct hasher *hasher, const void *bytes, size_t size)
{
    if (hasher->size == GIT_SHA1_BYTES)
        SHA1Update(&hasher->sha1, bytes, size);
    else
        SHA256Update(&hasher->sha256, bytes, size);
}

/* Hashes `start`, and then the file unless `fd` is negative. */
static bool hash(size_t hash_size, struct slice start, int fd, uint8_t digest[static GIT_SHA256_BYTES])
{
    struct hasher hasher = { hash_size };
    char block[64 * KIB];
    long count = 0;

    SHA1Init(&hasher.sha1);
    SHA256Init(&hasher.sha256);
    add(&hasher, start.start, slice_size(start));
    for (off_t offset = 0; fd >= 0 && (count = pread(fd, block, sizeof(block), offset)) > 0; offset += count)
        add(&hasher, block, count);
    if (hash_size == GIT_SHA1_BYTES)
        SHA1Final(digest, &hasher.sha1);
    else
        SHA256Final(digest, &hasher.sha256);
    return count == 0;
}

void git_append_digest(struct buffer *digest, size_t hash_size, struct slice content)
{
    uint8_t bytes[GIT_SHA256_BYTES];

    hash(hash_size, content, -1, bytes);
    buffer_append(digest, bytes, hash_size);
}

static struct git_value name_file(int fd, size_t hash_size, struct slice header)
{
    AUTO_BUFFER struct buffer text = { 0 };
    uint8_t digest[GIT_SHA256_BYTES];

    if (fd >= 0 && hash(hash_size, header, fd, digest))
        git_append_hex(&text, slice_of((const char *)digest, hash_size));
    return git_value_of(buffer_text(&text));
}

struct git_value git_blob_of_file(int fd, size_t hash_size)
{
    struct stat status;
    char header[32];

    if (fstat(fd, &status) < 0)
        return git_value_of("");
    return name_file(fd, hash_size, slice_of(header, snprintf(header, sizeof(header), "blob %ld", status.st_size) + 1));
}

struct git_value git_sha256_of_file(int fd)
{
    return name_file(fd, GIT_SHA256_BYTES, slice_of("", 0));
}
